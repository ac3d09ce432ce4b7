#!/usr/bin/env python3
"""Measure memrep on synthetic recordings, beside perf and release 0.1, and print Markdown tables."""

import csv
import io
import subprocess
import sys
from pathlib import Path

from inputs import MILLION, Inputs
from measure import ROOT, measure, parse_options, positive, print_head, print_row, program, run

RELEASE = "ba76039"
WIDE = "--sort=mem,sym,dso,symbol_daddr,dso_daddr"
REAL_TRACE = ROOT.parent / "shared/traces/cml-c2c-perf6.15.data"


def zstd_size(path):
    return len(subprocess.run(["zstd", "-1", "-c", path], capture_output=True, check=True).stdout)


def build_release(build):
    """Its memrep, or None."""
    folder = build / "release-0.1"
    if not (folder / "build/memrep").exists():
        archive = subprocess.run(["sh", "-c", 'git -C "$0" archive "$1"', ROOT, RELEASE], capture_output=True,
                                 check=False)
        if archive.returncode:
            print(f"\nRelease 0.1 is left out: this is no git checkout with its commit, {RELEASE}. See --release.")
            return None
        folder.mkdir(exist_ok=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        run("env", "-u", "MAKEFLAGS", "-u", "BUILD", "make", "-C", folder, "-j2", "build/memrep")
    return folder / "build/memrep"


def wall(cost):
    return f"{cost.wall:.3g} s, {cost.memory:.0f} MB" if cost else "-"


def cpu(cost):
    return f"{cost.cpu:.3g} s of CPU, {cost.memory:.0f} MB" if cost else "-"


def verdict(conditions):
    """A condition is None where it cannot be judged."""
    return "NO" if False in conditions else "not known" if None in conditions else "yes"


class Bench:
    def __init__(self, options):
        self.options, self.memrep = options, options.build / "memrep"
        self.inputs = Inputs(options.inputs or options.build / "bench", options.build)
        self.release = options.release

    def check(self, trace, truth):
        """A fast wrong answer is of no interest."""
        report = run(self.memrep, "-i", trace, "--sort=mem,sym", "--format=csv").stdout
        with open(truth, encoding="ascii") as table:
            ours, true = (sorted((row[name], row["samples"], row["weight"]) for row in rows) for name, rows in (
                ("sym", csv.DictReader(io.StringIO(report))), ("symbol", csv.DictReader(table, delimiter="\t"))))
        if ours != true:
            sys.exit(f"the report of {trace} differs from {truth}")

    def beside_perf(self, title, peer, times, *argv):
        old = self.release and measure(self.release, *argv, runs=self.options.runs)
        new = measure(self.memrep, *argv, runs=self.options.runs)
        cells = (f"{wall(cost)}: {peer.wall / cost.wall:.0f} times" if cost else "-" for cost in (old, new))
        print_row(title, wall(peer), *cells, *((f"{times} times", verdict([new.wall * times <= peer.wall]))
                                               if times else ("-", "-")))

    def beside_release(self, title, argv, time=None, memory=None, megabytes=None, is_new=False):
        """`time` and `memory` say by how many times release 0.1's must have shrunk."""
        old = measure(self.release, *argv) if self.release and not is_new else None
        new = measure(self.memrep, *argv)
        bounds = {}
        if time:
            bounds[f"1/{time} of the time"] = old and new.cpu * time <= old.cpu
        if memory:
            bounds[f"1/{memory} of the memory"] = old and new.memory * memory <= old.memory
        if megabytes:
            bounds[f"{megabytes} MB"] = new.memory <= megabytes
        print_row(title, "-", cpu(old), cpu(new), ", ".join(bounds) or "-", verdict(bounds.values()) if bounds else "-")

    def histograms(self):
        small, large = self.inputs.perf_data(1), self.inputs.perf_data(10)
        own = self.inputs.export(large)
        for trace in (large, own):
            self.check(trace, large.with_name("truth.tsv"))
        perf = [self.options.perf, "report", "--stdio", "--mem-mode"]
        peer = measure(*perf, "--sort=mem,sym", "-i", large)
        self.beside_perf("mem,sym, 10M samples, perf.data", peer, 70, "--sort=mem,sym", "-i", large)
        self.beside_perf("the same from memrec's format", peer, 200, "--sort=mem,sym", "-i", own)
        self.check(small, small.with_name("truth.tsv"))
        self.beside_perf("five keys, 1M samples, all rows", measure(*perf, WIDE, "-i", small), 45, WIDE, "-i", small)
        self.beside_release("--format=json, 10M samples; now with phases", ["--format=json", "-i", own])

    def addresses(self):
        trace, html = ["-i", self.inputs.scattered()], ["html", "-o", self.inputs.folder / "page.html"]
        self.beside_release("html, 10M samples at random over 8 GB", html + trace, time=3, memory=3)
        for view in ("advise", "c2c"):
            self.beside_release(f"{view}, the same", [view, *trace], time=2, megabytes=150)
        self.beside_release("annotate of one function, the same", ["annotate", "work_0", *trace], megabytes=40)

    def simulated(self):
        trace = self.inputs.simulated()
        for view in (["advise"], ["html", "-o", self.inputs.folder / "page.html"]):
            title = f"{view[0]}, 10M simulated loads at random over 8 GB"
            if trace:
                self.beside_release(title, [*view, "-i", trace], time=5, megabytes=150)
            else:
                print_row(title, "-", "-", "the simulator was not built", "-", "not known")

    def chains(self):
        trace = ["-i", self.inputs.chains()]
        self.beside_release("-g, 100,000 chains 120 deep", ["--sort=sym", "-g", *trace], memory=5)
        self.beside_release("folded, the same", ["export", "--to=folded", "-o", "-", *trace], memory=5)
        self.beside_release("--children, the same", ["--children", *trace], is_new=True)

    def allocations(self):
        self.beside_release("--sort=alloc, 10M allocations, 10,000 at once",
                            ["--sort=alloc", "-i", self.inputs.allocations(10_000)], time=2, memory=2)
        self.beside_release("the same, none freed", ["--sort=alloc", "-i", self.inputs.allocations(10 * MILLION)])

    def metrics(self):
        def growth(memrep, runs):
            quarter, whole = (measure(memrep, *self.inputs.metrics(count), runs=runs) for count in (4_000, 16_000))
            return f"{cpu(whole)}: {whole.cpu / quarter.cpu:.1f} times that of 4,000", whole.cpu / quarter.cpu
        text, times = growth(self.memrep, self.options.runs)
        print_row("-M all, 16,000 metrics", "-", growth(self.release, 1)[0] if self.release else "-", text,
                  "linear: under 6 times", verdict([times < 6]))

    def bounds(self):
        self.release = self.release or build_release(self.options.build)
        print_head(f"Reports. Beside perf, which runs once, times are wall times and medians of {self.options.runs}",
                   "Work", "perf", "Release 0.1", "Now", "Must reach", "Holds")
        for rows in self.options.rows:
            ROWS[rows](self)

    def c2c(self):
        trace = self.inputs.perf_data(1)
        print_head("Contended lines", "Work", "perf", "memrep", "Times faster")
        peer = measure(self.options.perf, "c2c", "report", "--stdio", "-i", trace)
        cost = measure(self.memrep, "c2c", "-i", trace, runs=self.options.runs)
        print_row("c2c, 1M samples", wall(peer), wall(cost), f"{peer.wall / cost.wall:.0f}")

    def size(self):
        print_head("Trace size", "Input", "zstd -1 of perf.data", "memrec's format", "Times smaller")
        source = self.inputs.perf_data(1)
        theirs, ours = zstd_size(source), self.inputs.export(source).stat().st_size
        print_row("1M samples", f"{theirs / MILLION:.1f} bytes a sample", f"{ours / MILLION:.1f} bytes a sample",
                  f"{theirs / ours:.2f}")
        if not REAL_TRACE.exists():
            print(f"\n{REAL_TRACE.name} is left out: it is not in ../shared/traces.")
            return
        theirs, ours = zstd_size(REAL_TRACE), self.inputs.export(REAL_TRACE).stat().st_size
        print_row(f"{REAL_TRACE.name} (real)", f"{theirs:,} bytes", f"{ours:,} bytes", f"{theirs / ours:.2f}")

    def growth(self):
        print_head("mem,sym as the samples grow", "Samples", "perf.data", "memrec's format")
        for millions in self.options.millions:
            source = self.inputs.perf_data(millions)
            traces = source, self.inputs.export(source)
            for trace in traces:
                self.check(trace, source.with_name("truth.tsv"))
            print_row(f"{millions}M", *(wall(measure(self.memrep, "--sort=mem,sym", "-i", trace,
                                                     runs=self.options.runs)) for trace in traces))


ROWS = {rows.__name__: rows for rows in (Bench.histograms, Bench.addresses, Bench.chains, Bench.allocations,
                                         Bench.metrics, Bench.simulated)}


def add_options(parser):
    parser.add_argument("--perf", type=program, default="perf", help="the peer (default: perf)")
    parser.add_argument("--release", type=program, metavar="MEMREP",
                        help="that of release 0.1 (default: build it once, in the build folder)")
    parser.add_argument("--inputs", type=lambda path: Path(path).resolve(), metavar="DIR",
                        help="where the inputs are kept (default: bench in the build folder)")
    parser.add_argument("--runs", type=positive(int), default=7, help="of each short memrep command (default: 7)")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="of `bounds` (default: all)")
    parser.add_argument("--millions", type=positive(int), nargs="+", default=[1, 10], metavar="N",
                        help="the sizes for `growth`; 100 takes 9 GB of disk (default: 1 10)")


def main():
    options = parse_options(__doc__, (Bench.bounds, Bench.c2c, Bench.size, Bench.growth), add_options)
    for section in options.sections:
        section(Bench(options))


if __name__ == "__main__":
    main()
