#!/usr/bin/env python3
"""Measure memrep beside perf on mkbench's synthetic recordings, and print Markdown tables."""

import csv
import io
import struct
import subprocess
import sys

from measure import ROOT, measure, parse_options, positive, print_head, print_row, program, run

MILLION = 1_000_000
WIDE = "--sort=mem,sym,dso,symbol_daddr,dso_daddr"
REAL_TRACE = ROOT.parent / "shared/traces/cml-c2c-perf6.15.data"


def zstd_size(path):
    return len(subprocess.run(["zstd", "-1", "-c", path], capture_output=True, check=True).stdout)


def repeat(source, times, folder):
    """The records of mkbench's recording in `source`, again and again, with the truth about them."""
    folder.mkdir(parents=True, exist_ok=True)
    whole = memoryview((source / "bench.data").read_bytes())
    start, size = struct.unpack_from("<QQ", whole, 40)
    head, tail = bytearray(whole[:start]), bytearray(whole[start + size:])
    struct.pack_into("<Q", head, 48, size * times)
    for feature in range(bin(int.from_bytes(head[72:104], "little")).count("1")):
        struct.pack_into("<Q", tail, 16 * feature, struct.unpack_from("<Q", tail, 16 * feature)[0] + size * (times - 1))
    with open(folder / "bench.data", "wb") as out:
        out.writelines([head, *[whole[start:start + size]] * times, tail])
    title, *rows = (line.split("\t") for line in (source / "truth.tsv").read_text().splitlines())
    rows = [[*row[:2], *(str(int(number) * times) for number in row[2:])] for row in rows]
    (folder / "truth.tsv").write_text("".join("\t".join(row) + "\n" for row in [title, *rows]))


class Bench:
    def __init__(self, options):
        self.options, self.memrep = options, options.build / "memrep"
        self.folder = options.build / "bench"

    def perf_data(self, millions):
        """Made once, since a million samples take several seconds."""
        folder = self.folder / f"{millions}M"
        if (folder / "truth.tsv").exists():
            pass
        elif millions > 10 and millions % 10 == 0:
            repeat(self.perf_data(10).parent, millions // 10, folder)
        else:
            run(ROOT / "tests/tools/mkbench", folder, millions * MILLION)
        return folder / "bench.data"

    def export(self, source, name):
        run(self.memrep, "export", "--to=memrec", "-i", source, "-o", self.folder / name)
        return self.folder / name

    def check(self, trace, truth):
        """A fast wrong answer is of no interest."""
        report = run(self.memrep, "-i", trace, "--sort=mem,sym", "--format=csv").stdout
        with open(truth, encoding="ascii") as table:
            ours, true = (sorted((row[name], row["samples"], row["weight"]) for row in rows) for name, rows in (
                ("sym", csv.DictReader(io.StringIO(report))), ("symbol", csv.DictReader(table, delimiter="\t"))))
        if ours != true:
            sys.exit(f"the report of {trace} differs from {truth}")

    def ours(self, trace, *argv):
        run(self.memrep, "info", "-i", trace)  # into the page cache
        return measure(self.memrep, *argv, "-i", trace, runs=self.options.runs)

    def speed(self):
        small, large = self.perf_data(1), self.perf_data(10)
        own = self.export(large, "own.data")
        for trace in (large, own):
            self.check(trace, large.with_name("truth.tsv"))
        print_head(f"Reports: wall time and peak memory (perf once, memrep the median of {self.options.runs})",
                   "Work", "perf", "memrep", "Times faster", "Share of perf's memory")
        perf = self.options.perf
        for theirs, cases in [
            (["report", "--stdio", "--mem-mode", "--sort=mem,sym", "-i", large],
             [("mem,sym, 10M samples, perf.data", large, "--sort=mem,sym"),
              ("the same from memrec's format", own, "--sort=mem,sym")]),
            (["report", "--stdio", "--mem-mode", WIDE, "-i", small],
             [("five keys, 1M samples, all rows", small, WIDE)]),
            (["c2c", "report", "--stdio", "-i", small], [("c2c, 1M samples", small, "c2c")]),
        ]:
            peer = measure(perf, *theirs)
            for title, trace, *argv in cases:
                cost = self.ours(trace, *argv)
                print_row(title, f"{peer.wall:.1f} s, {peer.memory:.0f} MB", f"{cost.wall:.2f} s, {cost.memory:.0f} MB",
                          f"{peer.wall / cost.wall:.0f}", f"{cost.memory / peer.memory:.1%}")

    def size(self):
        print_head("Trace size", "Input", "zstd -1 of perf.data", "memrec's format", "Times smaller")
        source = self.perf_data(1)
        theirs, ours = zstd_size(source), self.export(source, "size.data").stat().st_size
        print_row("1M samples", f"{theirs / MILLION:.1f} bytes a sample", f"{ours / MILLION:.1f} bytes a sample",
                  f"{theirs / ours:.2f}")
        if not REAL_TRACE.exists():
            print(f"\n{REAL_TRACE.name} is left out: it is not in ../shared/traces.")
            return
        theirs, ours = zstd_size(REAL_TRACE), self.export(REAL_TRACE, "size.data").stat().st_size
        print_row(f"{REAL_TRACE.name} (real)", f"{theirs:,} bytes", f"{ours:,} bytes", f"{theirs / ours:.2f}")

    def growth(self):
        print_head("mem,sym as the samples grow", "Samples", "perf.data", "memrec's format")
        for millions in self.options.millions:
            source = self.perf_data(millions)
            traces = source, self.export(source, "own.data")
            for trace in traces:
                self.check(trace, source.with_name("truth.tsv"))
            costs = [self.ours(trace, "--sort=mem,sym") for trace in traces]
            print_row(f"{millions}M", *(f"{cost.wall:.2f} s, {cost.memory:.0f} MB" for cost in costs))


def add_options(parser):
    parser.add_argument("--perf", type=program, default="perf", help="the peer (default: perf)")
    parser.add_argument("--runs", type=positive(int), default=7, help="of each memrep command (default: 7)")
    parser.add_argument("--millions", type=positive(int), nargs="+", default=[1, 10], metavar="N",
                        help="the sizes for `growth`; 100 takes 9 GB of disk (default: 1 10)")


def main():
    options = parse_options(__doc__, (Bench.speed, Bench.size, Bench.growth), add_options)
    for section in options.sections:
        section(Bench(options))


if __name__ == "__main__":
    main()
