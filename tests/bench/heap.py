#!/usr/bin/env python3
"""Compare what `memrec --heap` and heaptrack cost on a program that does little but allocate."""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# Allocations a thread, live blocks a thread, threads.
CASES = [(2_000_000, 1_000, 1), (2_000_000, 500_000, 1), (500_000, 1_000, 4)]


def cpu_seconds(argv):
    """Of the command and all the processes that it waits for."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([str(word) for word in argv], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--runs", type=int, default=3, help="the fastest counts")
    args = parser.parse_args()
    if not shutil.which("heaptrack"):
        sys.exit("heap.py: install heaptrack")
    with tempfile.TemporaryDirectory() as folder:
        program, trace = Path(folder, "heap_churn"), Path(folder, "trace")
        subprocess.run(["cc", "-O2", "-g", "-pthread", Path(__file__).with_name("heap_churn.c"), "-o", program],
                       check=True)
        tools = [[], [args.build / "memrec", "--source=software", "--heap", "-o", trace], ["heaptrack", "-o", trace]]
        print("| Allocations | Live blocks | Threads | Alone | memrec --heap | heaptrack |\n" + "|---:" * 6 + "|")
        for count, live, threads in CASES:
            times = [min(cpu_seconds([*tool, program, count, live, threads]) for _ in range(args.runs))
                     for tool in tools]
            cells = [f"{count * threads:,}", f"{live * threads:,}", str(threads), *(f"{time:.2f} s" for time in times)]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
