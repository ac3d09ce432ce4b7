"""Compare the callers that `memrep -D` and `perf script` find in the same samples of user code.

perf prints an address from the start of its file, so only the part within a page can be compared. Its two unwinders
differ in whether they step back from a return address into the call.
"""

import collections
import re

SCRIPT_FIELDS = ["--ns", "-F", "tid,time,ip"]
Chain = collections.namedtuple("Chain", "callers is_cut")


def of_dump(text):
    """{(thread, time): Chain}"""
    return {(thread, time): Chain([int(word, 16) for word in chain.split()[1:] if word != "[truncated]"],
                                  chain.endswith("[truncated]"))
            for time, thread, chain in re.findall(r" time: (\S+) .*? tid: (\d+) .* callchain: (.*)", text)}


def of_script(text):
    """{(thread, time): callers}. Where perf's unwinder fails, it adds a frame at -1."""
    samples = (sample.split() for sample in text.split("\n\n") if sample.strip())
    return {(thread, time.rstrip(":")): [int(word, 16) for word in frames[1:] if word != "f" * 16]
            for thread, time, *frames in samples}


def verdict(ours, theirs):
    if len(ours) < len(theirs) or any((own - other) % 4096 > 2 for own, other in zip(ours, theirs)):
        return "other"
    return "same" if len(ours) == len(theirs) else "longer"


def compare(ours, theirs):
    """How many of perf's chains are the "same" in memrep, "longer" there, or "other"."""
    return collections.Counter(verdict(ours[sample].callers, callers) if sample in ours else "other"
                               for sample, callers in theirs.items())
