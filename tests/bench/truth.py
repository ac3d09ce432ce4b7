#!/usr/bin/env python3
"""Compare what memrep predicts and advises for examples/patterns with the measured speed-ups of their fixes."""

import argparse
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import findings
import patterns
import predictions
from measure import ROOT, positive, program, run

BUILDS = "gcc -O2", "gcc -O3", "clang -O2", "clang -O3"


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME",
                        help="a program, a kind, `seen` or `unseen` (default: all)")
    parser.add_argument("--only", choices=("predictions", "advice"), help="default: both")
    parser.add_argument("--build", type=lambda path: Path(path).resolve(), default=ROOT / "build")
    parser.add_argument("--programs", type=Path, default=patterns.FOLDER, help="default: examples/patterns")
    parser.add_argument("--with", dest="builds", action="append", metavar="'COMPILER FLAGS'",
                        help=f"gcc or clang; predictions take only the first (default: {', '.join(BUILDS)})")
    parser.add_argument("--perf", type=program, default="perf", help="default: perf")
    parser.add_argument("--cache", help="the calibrated model (default: what memrec --calibrate prints)")
    parser.add_argument("--rounds", type=positive(int), default=7, help="of native runs (default: 7)")
    parser.add_argument("--measure", action="store_true", help="measure anew, even binaries that have not changed")
    parser.add_argument("--keep-traces", action="store_true", help="advise on the traces of the last run")
    parser.add_argument("--jobs", type=positive(int), default=2, help="simulations at once (default: 2)")
    options = parser.parse_args()
    options.builds = (options.builds or BUILDS)[:1 if options.only == "predictions" else None]
    return options


def measure(options, pool, chosen, build):
    """The binaries and native figures of the programs that could be measured. Nothing else runs while they are."""
    print(f"Measuring with {build}", file=sys.stderr)
    folder = options.build / "truth" / options.programs.name / "".join(build.split())
    built = list(pool.map(lambda pattern: patterns.build(pattern, folder, *shlex.split(build)), chosen))
    natives = [patterns.native(pattern, binaries, options.rounds, options.measure)
               for pattern, binaries in zip(chosen, built)]
    return [subject for subject in map(patterns.Subject, chosen, built, natives) if subject.native]


def advise(options, pool, measured):
    cases = {source: [] for source in findings.SOURCES}
    for build, subjects in measured.items():
        print(f"Advising with {build}", file=sys.stderr)
        binaries = [subject.binaries[0] for subject in subjects]
        for binary in binaries:
            findings.record(options.build, binary, "timer", options.keep_traces)
        list(pool.map(lambda binary: findings.record(options.build, binary, "sim", options.keep_traces), binaries))
        for source in findings.SOURCES:
            found = pool.map(lambda binary: findings.advise(options.build, binary, source), binaries)
            cases[source] += [findings.Case(subject.pattern, build, subject.native, rows)
                              for subject, rows in zip(subjects, found)]
    for group in sorted({case.pattern.group for case in cases["sim"]}):
        findings.print_cases(cases, group)
    findings.print_summary(cases)


def main():
    options = parse_options()
    chosen = patterns.select(options.programs, options.names)
    with ThreadPoolExecutor(options.jobs) as pool:
        measured = {}
        for build in options.builds:
            measured[build] = measure(options, pool, chosen, build)
            if build == options.builds[0] and options.only != "advice":
                cache = options.cache or run(options.build / "memrec", "--calibrate").stdout.strip()
                predictions.compare(options, pool, measured[build], build, cache)
        if options.only != "predictions":
            advise(options, pool, measured)
    left_out = [f"{pattern.name} ({build})" for build, subjects in measured.items() for pattern in chosen
                if pattern not in (subject.pattern for subject in subjects)]
    if left_out:
        sys.exit("Left out, as their threads did not run at once (is the machine busy?): " + ", ".join(left_out))


if __name__ == "__main__":
    main()
