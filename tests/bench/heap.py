#!/usr/bin/env python3
"""Compare what `memrec --heap` and heaptrack cost on a program that does little but allocate."""

from measure import ROOT, measure, parse_options, positive, print_head, print_row, program, run, scratch_folder

# Allocations a thread, live blocks a thread, threads.
CASES = [(2_000_000, 1_000, 1), (2_000_000, 500_000, 1), (500_000, 1_000, 4)]


def churn(options):
    run("cc", "-O2", "-g", "-pthread", ROOT / "tests/bench/heap_churn.c", "-o", "heap_churn")
    tools = [[], [options.build / "memrec", "--source=software", "--heap", "-o", "trace"],
             [options.heaptrack, "-o", "trace"]]
    print_head("CPU time of the program and the recorder together",
               "Allocations", "Live blocks", "Threads", "Alone", "memrec --heap", "heaptrack")
    for count, live, threads in CASES:
        costs = (measure(*tool, "./heap_churn", count, live, threads, runs=options.runs) for tool in tools)
        print_row(f"{count * threads:,}", f"{live * threads:,}", str(threads), *(f"{cost.cpu:.2f} s" for cost in costs))


def add_options(parser):
    parser.add_argument("--heaptrack", type=program, default="heaptrack", help="default: the one in PATH")
    parser.add_argument("--runs", type=positive(int), default=3, help="of which the median counts (default: 3)")


def main():
    options = parse_options(__doc__, (churn,), add_options)
    with scratch_folder():
        for section in options.sections:
            section(options)


if __name__ == "__main__":
    main()
