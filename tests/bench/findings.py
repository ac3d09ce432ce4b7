"""How well `memrep advise` names the faults of examples/patterns, and what mending them gains."""

import collections
import json
import statistics

from measure import print_head, print_row, run

SOURCES = "sim", "timer,sim", "timer"
# A fix that gains less has nothing to mend in that build: the compiler has done it.
LEAST_SPEED_UP = 1.1


class Case(collections.namedtuple("Case", "pattern build native findings")):
    @property
    def is_fault(self):
        return self.pattern.kind != "none" and self.native.speed_up >= LEAST_SPEED_UP

    @property
    def right(self):
        return [row for row in self.findings if self.is_fault and row["kind"] == self.pattern.kind]

    @property
    def right_first(self):
        return bool(self.right) and self.right[0] is self.findings[0]

    @property
    def error(self):
        """Of the speed-up that the findings of the right kind promise together."""
        ratio = 100 / max(100 - sum(row["gain"] for row in self.right), 1) / self.native.speed_up
        return max(ratio, 1 / ratio)


def record(build, binary, source, keep):
    """The trace stays beside the binary, for a closer look."""
    trace = binary.with_suffix(f".{source}.data")
    if not (keep and trace.exists()):
        run(build / "memrec", f"--source={source}", "-o", trace, binary)
    return trace


def advise(build, binary, source):
    """Two traces are joined just as the two runs of `--source timer,sim` are."""
    inputs = (f"--input={binary.with_suffix(f'.{part}.data')}" for part in source.split(","))
    return json.loads(run(build / "memrep", "advise", *inputs, "--format=json").stdout)["rows"]


def share(part, whole):
    return f"{part} of {whole} ({part / whole:.0%})" if whole else "none"


def print_summary(cases):
    """`cases` has a list for each source."""
    print_head("Advice", "Source", "Programs", "Right kind first", "Findings that are right", "Controls with a finding",
               "Median error of the gain")
    for source in SOURCES:
        for group in "all", "seen", "unseen":
            members = [case for case in cases[source] if group in ("all", case.pattern.group)]
            faults = [case for case in members if case.is_fault]
            controls = [case for case in members if case.pattern.kind == "none"]
            errors = [case.error for case in faults if case.right]
            if members:
                print_row(f"`{source}`", group, share(sum(case.right_first for case in faults), len(faults)),
                          share(sum(len(case.right) for case in members), sum(len(case.findings) for case in members)),
                          f"{sum(bool(case.findings) for case in controls)} of {len(controls)}",
                          f"{statistics.median(errors):.2f}" if errors else "none")
    mended = [f"{case.pattern.name} ({case.build}, {case.native.speed_up:.2f})" for case in cases["sim"]
              if case.pattern.kind != "none" and not case.is_fault]
    print(f"\nFixes that gain less than {LEAST_SPEED_UP}, where any finding is wrong: {', '.join(mended) or 'none'}")


def print_cases(cases, group):
    """Each finding with the speed-up that it promises."""
    print_head(f"Findings in the {group} programs", "Program", "Build", "Kind", "Measured", *SOURCES)
    for alike in sorted(zip(*(cases[source] for source in SOURCES)), key=lambda alike: alike[0].pattern.kind):
        first = alike[0]
        if first.pattern.group == group:
            print_row(first.pattern.name, first.build, first.pattern.kind, f"{first.native.speed_up:.2f}",
                      *(", ".join(f"{row['kind']} {100 / (100 - row['gain']):.2f}" for row in case.findings) or "none"
                        for case in alike))
