"""The programs of examples/patterns: finding them, building them, and what their fixes gain natively."""

import collections
import hashlib
import json
import re
import resource
import statistics
import sys
import time

from measure import ROOT, run

FOLDER = ROOT / "examples/patterns"
KINDS = ("large-stride", "sparse-line", "pointer-chase", "set-conflict", "random-access", "fat-struct", "page-churn",
         "split-line", "repeated-pass", "tlb", "false-sharing", "true-sharing", "none")
# On a busy machine two threads take turns, and then do not contend. So a run of a sharing fault counts only if it
# kept this many CPUs busy.
LEAST_CPUS, TRIES = 1.5, 10

Pattern = collections.namedtuple("Pattern", "name group kind function source")
# Median CPU seconds without and with the fix, and the median of the rounds' ratios.
Native = collections.namedtuple("Native", "old new speed_up")
Subject = collections.namedtuple("Subject", "pattern binaries native")


def read(source, group):
    line = re.search(r"^ \* Pattern: (\S+) in (\S+)", source.read_text(), re.M)
    if not line or line[1] not in KINDS:
        sys.exit(f"{source} needs a line ' * Pattern: KIND in FUNCTION', with one of {', '.join(KINDS)}")
    return Pattern(source.stem, group, line[1], line[2], source)


def select(top, names):
    """The patterns whose name, kind or group is among the names, or all without any, ordered by kind."""
    found = [read(source, group) for group, folder in (("seen", top), ("unseen", top / "unseen"))
             for source in folder.glob("*.*") if source.suffix in (".c", ".cc", ".F90")]
    for name in names:
        if not any(name in (p.name, p.kind, p.group) for p in found):
            sys.exit(f"no program in {top} has the name, kind or group '{name}'")
    return sorted((p for p in found if not names or {p.name, p.kind, p.group} & set(names)),
                  key=lambda p: (KINDS.index(p.kind), p.name))


def build(pattern, folder, cc, *flags):
    """The binaries without and with the fix. Their paths are equally long, so that their stacks lie alike."""
    folder = folder / pattern.group
    folder.mkdir(parents=True, exist_ok=True)
    compiler = {".c": [cc], ".cc": [cc.replace("clang", "clang++").replace("gcc", "g++"), "-std=c++17"],
                ".F90": ["gfortran", "-fopenmp", f"-J{folder}"]}[pattern.source.suffix]
    binaries = folder / f"{pattern.name}.old", folder / f"{pattern.name}.new"
    for binary, fix in zip(binaries, ("-UFIXED", "-DFIXED")):
        run(*compiler, *flags, "-g", "-D_GNU_SOURCE", "-pthread", fix, pattern.source, "-o", binary, "-lm")
    return binaries


def plain_name(symbol):
    """Without a C++ function's parameters, which perf leaves out."""
    return re.sub(r"(?<=\w)\(.*", "", symbol)


class NotParallel(Exception):
    pass


def cpu_seconds(binary, least_cpus):
    for _ in range(TRIES):
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
        run(binary)
        after, wall = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic() - start
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        if cpu >= least_cpus * wall:
            return cpu
    raise NotParallel


def top_function(perf, binary):
    data = f"{binary}.perf.data"
    run(perf, "record", "-q", "--no-buildid", "--no-bpf-event", "-e", "cpu-clock:u", "-o", data, binary)
    report = run(perf, "report", "-i", data, "--stdio", "-q", "--sort=sym").stdout
    top = re.search(r"\[\.\] (.*?)(  |$)", report, re.M)
    if not top:
        sys.exit(f"perf took no samples of {binary}")
    return plain_name(top[1])


def measure(pattern, binaries, rounds):
    old, new = binaries
    if run(old).stdout != run(new).stdout:
        sys.exit(f"{old} and {new} print different results")
    least_cpus = {old: LEAST_CPUS if pattern.kind.endswith("-sharing") else 0, new: 0}
    # A machine's speed drifts, so each ratio is of two runs in a row, and the two take turns to go first.
    times = [{binary: cpu_seconds(binary, least_cpus[binary]) for binary in ((new, old) if i % 2 else (old, new))}
             for i in range(rounds)]
    return Native(statistics.median(t[old] for t in times), statistics.median(t[new] for t in times),
                  statistics.median(t[old] / t[new] for t in times))


def native(pattern, binaries, rounds, anew):
    """None if the threads never ran at once. Results are kept beside the binaries, by their hash and the rounds."""
    digest = hashlib.sha256(b"".join(binary.read_bytes() for binary in binaries)).hexdigest()
    kept = binaries[0].with_suffix(f".{digest[:16]}.{rounds}.json")
    if anew or not kept.exists():
        try:
            kept.write_text(json.dumps(measure(pattern, binaries, rounds)._asdict()))
        except NotParallel:
            return None
    return Native(**json.loads(kept.read_text()))
