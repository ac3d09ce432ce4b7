#!/usr/bin/env python3
"""Measure the timer: what it costs, how right its addresses and seconds are, and what it finds. Prints Markdown."""

import collections
import contextlib
import csv
import io
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import time
from pathlib import Path

from measure import (ROOT, on_cpu, parse_options, positive, print_head, print_row, program, run, scratch_folder,
                     side_by_side, spread)
from workloads import WORKLOADS

TRACE = "bench.data"
KEYS, REQUESTS = 2_000_000, 2_000_000
RING_SIZES = {"chase_l1": 16 << 10, "chase_l2": 256 << 10, "chase_l3": 8 << 20, "chase_ram": 256 << 20}


def gets(socket, *flags):
    return [*on_cpu(-1), "redis-benchmark", "-s", socket, "-q", "-t", "get", "-r", KEYS, "-P", 64, "-c", 2, *flags]


def cpu_so_far(pid):
    return sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


@contextlib.contextmanager
def background(*argv, stop=signal.SIGINT, **options):
    with subprocess.Popen(list(map(str, argv)), stdout=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(stop)


class Bench:
    def __init__(self, options, stack):
        self.options, self.stack, self.servers = options, stack, {}
        self.memrec, self.memrep = options.build / "memrec", options.build / "memrep"
        self.record = [self.memrec, "--source=timer", "-o", TRACE]
        self.commands = {}

    def view(self, *argv):
        return list(csv.DictReader(io.StringIO(run(self.memrep, *argv, "-i", TRACE, "--format=csv").stdout)))

    def workloads(self):
        self.commands = self.commands or {name: make(self.options.scale) for name, make in WORKLOADS.items()}
        return self.commands.items()

    def redis(self, socket="a"):
        """The process ID of a server that has its keys, and listens only on that socket in this folder."""
        if not self.servers:
            # Debian's redis-tools has the server under another name, and starts no service.
            Path("redis-server").symlink_to(self.options.redis)
        if socket not in self.servers:
            server = self.servers[socket] = self.stack.enter_context(background(
                *on_cpu(0), "./redis-server", "--port", 0, "--unixsocket", socket, "--save", "", stop=signal.SIGKILL))
            while not Path(socket).exists() and server.poll() is None:
                time.sleep(0.01)
            subprocess.run(["redis-cli", "-s", socket, "--pipe"], stdout=subprocess.DEVNULL, check=True,
                           input="".join(f"SET key:{i:012} value:{i}\r\n" for i in range(KEYS)).encode())
        return self.servers[socket].pid

    def record_redis(self, seconds):
        pid = self.redis()
        with background(*gets("a", "-l")):
            run(*self.record, "-p", pid, "--", "sleep", seconds)

    def serve_pair(self, plain, recorded):
        """The CPU time of one server, and of the other with memrec's from when that has attached."""
        pids = [self.redis(plain), self.redis(recorded)]
        with background(*self.record, "-p", pids[1], stderr=subprocess.PIPE, text=True) as recorder:
            next(line for line in recorder.stderr if "recording until" in line)
            before = [cpu_so_far(pid) for pid in (*pids, recorder.pid)]
            side_by_side(gets(plain, "-n", REQUESTS), gets(recorded, "-n", REQUESTS))
            native, server, own = (cpu_so_far(pid) - start for pid, start in zip((*pids, recorder.pid), before))
            recorder.send_signal(signal.SIGINT)
            recorder.communicate()
        return native, server + own

    def serve_pairs(self):
        """Each server takes each part, since no two have their memory laid out alike."""
        return [a + b for a, b in zip(self.serve_pair("a", "b"), self.serve_pair("b", "a"))]

    def overhead(self):
        """A virtual machine's speed varies by more than the overhead, so both runs take turns on one CPU."""
        print_head(f"CPU time that recording adds, memrec's own included: median and range of {self.options.runs}",
                   "Workload", "Native", "Added, %")
        cases = [(name, lambda argv=argv: side_by_side([*on_cpu(0), *argv], [*on_cpu(0), *self.record, *argv]))
                 for name, argv in self.workloads()] + [("redis-server, attached", self.serve_pairs)]
        for name, run_pair in cases:
            pairs = [run_pair() for _ in range(self.options.runs)]
            print_row(name, f"{statistics.median(native for native, _ in pairs):.1f} s",
                      spread([100 * (recorded / native - 1) for native, recorded in pairs], 1))

    def address_kinds(self):
        kinds = collections.Counter()
        for row in self.view("--sort=op,addr_kind", "--where=activity=user"):
            kinds[row["addr_kind"] if row["op"] != "N/A" else None] += int(row["samples"])
        memory = kinds.total() - kinds[None]
        return [f"{memory:,} of {kinds.total():,}",
                *(f"{kinds[kind] / memory:.1%}" for kind in ("exact", "next node", "base only", "none"))]

    def addresses(self):
        print_head("How the samples on memory instructions got their addresses",
                   "Workload", "Samples", "Exact", "Next node", "Base only", "None")
        for name, argv in self.workloads():
            run(*self.record, *argv)
            print_row(name, *self.address_kinds())
        self.record_redis(3)
        print_row("redis-server, attached", *self.address_kinds())

    def steps(self):
        print_head("Addresses from the registers after each step, against the access that the step made",
                   "Workload", "Steps", "Wrong instruction", "Called exact", "Of those, right")
        steps = [self.options.build / "steps", "-w", 20, "-b", 25, "-n", 2000]
        results = {name: run(*steps, *argv) for name, argv in self.workloads()}
        pid = self.redis()
        with background(*gets("a", "-l")):
            results["redis-server, attached"] = run(*steps, "-p", pid)
        for name, done in results.items():
            counts = json.loads(done.stdout)
            print_row(name, *(f"{counts[key]:,}" for key in ("steps", "wrong_instruction", "exact")),
                      f"{counts['exact_agree'] / counts['exact']:.3%}")

    def functions(self):
        """perf records the very same run, from outside, so that only sampling sets the two apart."""
        print_head("Shares of the time in user mode, beside `perf record -e cpu-clock:u` on the same run",
                   "Workload", "Functions", "Largest difference", "In")
        perf = [self.options.perf, "record", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-F", 997, "-o", "perf.data"]
        for name, argv in [*self.workloads(), ("faults.c", [self.build("examples/faults.c")])]:
            run(*perf, *self.record, *argv)
            rows = self.view("--sort=comm,sym", "-F", "seconds", "--where=activity=user")
            ours = collections.Counter()
            for row in rows:
                ours[row["sym"]] += float(row["seconds"])
            report = run(self.options.perf, "report", "--stdio", "-n", "--sort=sym", "--comms",
                         ",".join({row["comm"] for row in rows})).stdout
            theirs = collections.Counter()
            for samples, sym in re.findall(r"^ +[\d.]+% +(\d+) +\[\.\] (\S+)", report, re.M):
                theirs[sym if sym in ours else ""] += int(samples)
            named = theirs.keys() - {""} or {""}
            gap, sym = max((abs(ours[sym] / ours.total() - theirs[sym] / theirs.total()), sym) for sym in named)
            print_row(name, str(len(named)), f"{100 * gap:.1f} points", sym or "unnamed code")

    @staticmethod
    def build(source, *flags):
        run("cc", "-O1", "-g", "-pthread", *flags, ROOT / source, "-o", Path(source).stem, "-lm")
        return f"./{Path(source).stem}"

    def footprints(self):
        print_head("examples/levels.c, with --heap", "Flags", "Function", "Samples", "Object", "Footprint / true size")
        for flags in (["-O1"], ["-O3", "-march=native"]):
            run(*self.record, "--heap", self.build("examples/levels.c", *flags))
            for row in self.view("--sort=sym,object", "-F", "footprint"):
                if row["sym"] in RING_SIZES and row["object"]:
                    ratio = row["footprint"] and f"{int(row['footprint']) / RING_SIZES[row['sym']]:.2f}"
                    print_row(" ".join(flags), row["sym"], row["samples"], row["object"], ratio or "unknown")

    def findings(self):
        print_head("Findings", "Program", "Kind, function and object")
        for source, *flags in (["examples/faults.c"], ["examples/faults.c", "-DFIXED"],
                               ["tests/bench/no_stalls.c", "-O2"], ["tests/bench/no_stalls.c", "-O3", "-march=native"]):
            run(*self.record, self.build(source, *flags))
            found = [f"{row['kind']} in {row['sym']} on {row['object']}" for row in self.view("advise")]
            print_row(" ".join([Path(source).name, *flags]), "; ".join(found) or "none")

    def service(self):
        self.record_redis(10)
        print(f"\nTen seconds of GET on {KEYS:,} keys\n")
        for line in run(self.memrep, "-i", TRACE).stdout.splitlines():
            print(f"    {line}".rstrip())


def add_options(parser):
    parser.add_argument("--scale", type=positive(float), default=8, help="of the workloads' sizes (default: 8)")
    parser.add_argument("--runs", type=positive(int), default=5, help="pairs of runs for `overhead` (default: 5)")
    parser.add_argument("--perf", type=program, default="perf", help="the peer (default: perf)")
    parser.add_argument("--redis", type=program, default=shutil.which("redis-server") or "redis-check-rdb",
                        help="the server, such as one with debug information")


def main():
    sections = (Bench.overhead, Bench.addresses, Bench.steps, Bench.functions, Bench.footprints, Bench.findings,
                Bench.service)
    options = parse_options(__doc__, sections, add_options)
    os.environ["PYTHONHASHSEED"] = "0"
    with scratch_folder(), contextlib.ExitStack() as stack:
        bench = Bench(options, stack)
        for section in options.sections:
            section(bench)


if __name__ == "__main__":
    main()
