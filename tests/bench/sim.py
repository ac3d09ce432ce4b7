#!/usr/bin/env python3
"""Measure the cache simulator against native runs and cachegrind, and print Markdown tables."""

import csv
import io
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from measure import (ROOT, on_cpu, parse_options, positive, print_head, print_row, run, scratch_folder, side_by_side,
                     spread)
from workloads import WORKLOADS, python3, redis

CACHE = "--cache=l1=32K:8,l2=512K:8,l3=32M:16,line=64"
# Debian's `valgrind` is a script that adds to the environment, which moves the program's data.
VALGRIND = shutil.which("valgrind.bin") or "valgrind"
CACHEGRIND = [VALGRIND, "--tool=cachegrind", "--cache-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64",
              "--LL=33554432,16,64", "--cachegrind-out-file=/dev/null"]
TRACE = "bench.data"
MISS_PERIOD = 50
LEAST_SECONDS = 3
STEADY_SCALE = 4  # a run that is worth skipping takes a second or more, so that translating its code counts for little


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cpu_time(*argv):
    """The mean over as many runs as fill a few seconds, so that a short command meets the same noise as a long one."""
    before, runs = children_cpu(), 0
    while children_cpu() - before < LEAST_SECONDS:
        run(*argv)
        runs += 1
    return (children_cpu() - before) / runs


def peak_memory(argv):
    """The peak resident MiB of a process and of its child, which getrusage() cannot tell apart."""
    peaks = {}
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as parent:
        while parent.poll() is None:
            try:
                children = Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().split()
                for pid in [parent.pid, *map(int, children)]:
                    for size in re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
                        peaks[pid] = int(size) / 1024
            except (FileNotFoundError, ProcessLookupError):
                pass  # it has just ended
            time.sleep(0.01)
    if parent.returncode:
        sys.exit(f"{argv[0]} failed with status {parent.returncode}")
    return peaks.pop(parent.pid), max(peaks.values())


class Bench:
    def __init__(self, options):
        self.options = options
        self.memrec, self.memrep = options.build / "memrec", options.build / "memrep"
        no_heap = ["--no-heap"] * ("no-heap" in run(self.memrec, "--help").stdout)
        self.simulate = [self.memrec, "--source=sim", "-o", TRACE, *no_heap]

    def workloads(self):
        return ((name, WORKLOADS[name](self.options.scale)) for name in self.options.workload or WORKLOADS)

    def rows(self, sort, *argv):
        report = run(self.memrep, "-i", TRACE, "--sort", sort, "--fields=period", "--format=csv", *argv)
        return list(csv.DictReader(io.StringIO(report.stdout)))

    def speed(self):
        """A virtual machine's speed varies, so memrec and cachegrind take turns on one CPU."""
        print_head(f"CPU time, memrec's own included: the median and range of {self.options.runs} rounds",
                   "Workload", "Native", "memrec", "cachegrind", "memrec / native", "memrec / cachegrind")
        for name, argv in self.workloads():
            pair = [[*on_cpu(0), *prefix, *argv] for prefix in ([*self.simulate, CACHE], CACHEGRIND)]
            rounds = [[cpu_time(*argv), *side_by_side(*pair)] for _ in range(self.options.runs)]
            print_row(name, *(f"{statistics.median(times):.2f} s" for times in zip(*rounds)),
                      spread([ours / native for native, ours, _ in rounds], 1),
                      spread([ours / theirs for _, ours, theirs in rounds], 2))

    def outside(self):
        """The window never opens. Allocations are tracked, as by default."""
        print_head(f"CPU time outside the window, memrec's own included: the median and range of {self.options.runs} "
                   "rounds", "Workload", "Native", "memrec -D -1", "memrec / native", "With --no-heap")
        skip = [self.memrec, "--source=sim", "-o", TRACE, "-D", "-1"]
        for name in self.options.workload or [*WORKLOADS, *["redis"] * bool(shutil.which("redis-server"))]:
            argv = {**WORKLOADS, "redis": redis}[name](STEADY_SCALE * self.options.scale)
            rounds = [[cpu_time(*prefix, *argv) for prefix in ([], skip, [*skip, "--no-heap"])]
                      for _ in range(self.options.runs)]
            print_row(name, *(f"{statistics.median(times):.2f} s" for times in list(zip(*rounds))[:2]),
                      *(spread([times[i] / times[0] for times in rounds], 1) for i in (1, 2)))

    def misses(self):
        print_head(f"L1 data misses, with --no-prefetch -c {MISS_PERIOD}",
                   "Workload", "memrec", "cachegrind", "Difference", "Sampling error (1 sigma)")
        for name, argv in self.workloads():
            run(*self.simulate, CACHE, "--no-prefetch", f"-c{MISS_PERIOD}", *argv)
            missed = [row for row in self.rows("mem") if row["mem"] != "L1 hit"]
            ours, samples = (sum(int(row[column]) for row in missed) for column in ("period", "samples"))
            theirs = int(re.search(r"D1 +misses: +([\d,]+)", run(*CACHEGRIND, *argv).stderr)[1].replace(",", ""))
            print_row(name, f"{ours:,}", f"{theirs:,}", f"{ours / theirs - 1:+.2%}", f"{samples ** -0.5:.2%}")

    def fma(self):
        if not {"fma", "avx2"} <= set(Path("/proc/cpuinfo").read_text().split()):
            print("\nNo figures for fused multiply-add: this CPU is not x86-64-v3.")
            return
        for program, flag in ("fused", "-mfma"), ("plain", "-mno-fma"):
            run("cc", "-O3", "-march=x86-64-v3", flag, ROOT / "tests/bench/arithmetic.c", "-o", program, "-lm")
        print_head(f"CPU time with and without fused multiply-add: the median and range of {self.options.runs} rounds",
                   "Loop", "Native", "memrec", "memrec, -mno-fma", "With / without")
        for kernel in "matrix", "dot", "nbody", "polynomial", "libm":
            argv = kernel, str(max(1, round(100 * self.options.scale)))
            # libm picks its functions by the CPU, however the program was built.
            commands = (["./fused"], [*self.simulate, "./fused"],
                        ["env", "GLIBC_TUNABLES=glibc.cpu.hwcaps=-FMA", *self.simulate, "./plain"])
            rounds = [[cpu_time(*command, *argv) for command in commands] for _ in range(self.options.runs)]
            print_row(kernel, *(f"{statistics.median(times):.3f} s" for times in zip(*rounds)),
                      spread([fused / plain for _, fused, plain in rounds], 2))

    def startup(self):
        print_head("Start-up", "Command", "CPU time")
        print_row("`true`", f"{cpu_time(*self.simulate, 'true'):.2f} s")

    def memory(self):
        print_head("Peak resident memory, for the python3 workload, whose own data does not grow",
                   "Length of run", "memrec", "Command with simulator")
        for length in (1, 10):
            peaks = peak_memory([*self.simulate, CACHE, *python3(self.options.scale * length)])
            print_row(f"{length}x", *(f"{peak:.1f} MiB" for peak in peaks))


def add_options(parser):
    parser.add_argument("--workload", action="append", choices=WORKLOADS, help="default: all")
    parser.add_argument("--scale", type=positive(float), default=1, help="of the workloads' sizes (default: 1)")
    parser.add_argument("--runs", type=positive(int), default=5, help="rounds of each timing (default: 5)")


def main():
    sections = Bench.speed, Bench.outside, Bench.misses, Bench.fma, Bench.startup, Bench.memory
    options = parse_options(__doc__, sections, add_options)
    os.environ["PYTHONHASHSEED"] = "0"
    with scratch_folder():
        for section in options.sections:
            section(Bench(options))


if __name__ == "__main__":
    main()
