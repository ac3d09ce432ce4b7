#!/usr/bin/env python3
"""Measure what recording page faults costs, beside perf record, and print Markdown tables."""

import statistics

from measure import measure, print_head, print_row
from recorders import Recording, main


def medians(recorders, runs, work):
    """The recorders take turns, so that a change in the machine's load meets them all."""
    rounds = [[work(recorder) for recorder in recorders] for _ in range(runs)]
    return [list(map(statistics.median, zip(*results))) for results in zip(*rounds)]


def beside(value, ours, text):
    return text if value is ours else f"{text} ({value / ours:.2f} x)"


def faults(options):
    recorders = [options.memrec, *options.perfs]
    print_head(f"Recording {options.samples:,} page faults at -c 1 (perf with -z -d -W); in brackets, over memrec's",
               "Order of pages", "Recorder", "Its own CPU time", "Whole run's", "Bytes a sample", "Lost")
    for order in ("regular", "random"):
        results = [Recording(*figures) for figures in
                   medians(recorders, options.runs, lambda recorder: recorder.run_job(order, options.samples))]
        ours = results[0]
        for recorder, got in zip(recorders, results):
            print_row(order, recorder.name, beside(got.own, ours.own, f"{got.own * 1000:.0f} ms"),
                      beside(got.cpu, ours.cpu, f"{got.cpu:.2f} s"),
                      beside(got.bytes, ours.bytes, f"{got.bytes / got.samples:.2f}"), f"{got.lost:,.0f}")


def startup(options):
    recorders = [options.memrec, *options.perfs]
    print_head("Recording `true` with -e page-faults; in brackets, over memrec's",
               "Modes", "Recorder", "Wall time", "CPU time")
    for modes, flags in (("user", ["--all-user"]), ("user and kernel", [])):
        results = medians(recorders, options.runs,
                          lambda recorder: measure(*recorder.plain, "-e", "page-faults", *flags, "true"))
        for recorder, (wall, cpu, _) in zip(recorders, results):
            print_row(modes, recorder.name, beside(wall, results[0][0], f"{wall * 1000:.0f} ms"),
                      beside(cpu, results[0][1], f"{cpu * 1000:.0f} ms"))


def add_options(parser):
    parser.add_argument("--samples", type=int, default=650_000, help="default: 650000")
    parser.add_argument("--runs", type=int, default=5, help="of which the median counts (default: 5)")


if __name__ == "__main__":
    main(__doc__, (faults, startup), add_options)
