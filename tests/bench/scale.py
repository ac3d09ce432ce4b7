#!/usr/bin/env python3
"""Measure how time and memory grow from a job to one ten times as large, and print Markdown tables.

Time is CPU time. Growth of about 10, or less, is in step with the job."""

import random
import shutil
import sys
from pathlib import Path

from measure import ROOT, measure, print_head, print_row, run
from recorders import FAULTS, main

sys.path.insert(0, str(ROOT / "tests/tools"))
import perfdata  # noqa: E402

SORT = "--sort=sym,dso,dso_daddr"
PAGE, CODE, DATA, PID = 4096, 0x400000, 1 << 40, 100
MAPPINGS, PROCESSES, FILES = 100_000, 10_000, 1_000
LOAD = perfdata.data_src("L1")
COLUMNS = ("Job", "Size", "Program", "Time at a tenth", "Time", "Growth", "Over ours",
           "Memory at a tenth", "Memory")


def print_growth(job, size, program, small, large, ours=None):
    """`small`, `large` and `ours` are (seconds, MB). The last is our program's on the large job."""
    print_row(job, f"{size:,}", program, f"{small[0]:.3f} s", f"{large[0]:.3f} s", f"{large[0] / small[0]:.1f}",
              f"{large[0] / (ours or large)[0]:.1f}", f"{small[1]:.0f} MB", f"{large[1]:.0f} MB")


def sizes(options, full):
    tenth = max(int(full * options.scale) // 10, 1)
    return tenth, 10 * tenth


def report(recorder, *traces):
    return measure(*recorder.report, SORT, *(word for trace in traces for word in ("-i", trace)))[1:]


def contenders(options, with_perf=True):
    return [options.memrec, *(options.perfs if with_perf and not options.alone else ())]


def reporter(recorder):
    return "memrep" if recorder.name == "memrec" else recorder.name.replace("perf", "perf report", 1)


def live(options):
    print_head("Recording page faults (the recorder's own time; its memory, or the job's if that is more), "
               "and reporting them", *COLUMNS)
    for job, title, full in (("adjacent", "adjacent mappings", MAPPINGS),
                             ("overlapping", "overlapping mappings", MAPPINGS),
                             ("files", "mappings of distinct files", MAPPINGS),
                             ("processes", "short processes", PROCESSES)):
        our_record = our_report = None
        for recorder in contenders(options):
            recorded, reported = [], []
            for size in sizes(options, full):
                got = recorder.run_job(job, size)
                recorded.append((got.own, got.memory))
                reported.append(report(recorder, recorder.trace))
            our_record, our_report = our_record or recorded[1], our_report or reported[1]
            name = recorder.name + (f", {got.lost:,} lost" if got.lost else "")
            print_growth(title, size, name, *recorded, our_record)
            print_growth(title, size, reporter(recorder), *reported, our_report)


class Story:
    """Writes a synthetic trace whose time advances with each record."""

    def __init__(self, writer):
        self.writer, self.time, self.random = writer, 1, random.Random(1)
        writer.comm(1, PID, PID, "job", exec_=True)
        self.map(PID, CODE, 1, "/absent/job", prot=5)

    def tick(self):
        self.time += 1
        if self.time % 1000 == 0:
            self.writer.round()
        return self.time

    def map(self, pid, start, pages, name, prot=3):
        self.writer.mmap(self.tick(), pid, start, pages * PAGE, 0, name, prot)

    def touch(self, pid, pages, times=4):
        for _ in range(times):
            self.writer.sample(self.tick(), pid, pid, CODE, DATA + self.random.randrange(pages) * PAGE, LOAD)

    def adjacent(self, count):
        for i in range(count):
            self.map(PID, DATA + i * PAGE, 1, f"/absent/{i % 16}")
            self.touch(PID, i + 1)

    def replaced(self, count):
        for i in range(count):
            self.map(PID, DATA, 16, f"/absent/{i % 16}")
            self.touch(PID, 16)

    def nested(self, count):
        for i in range(count):
            self.map(PID, DATA + i * PAGE, 2 * (count - i), f"/absent/{i % 16}")
            self.touch(PID, 2 * count)

    def libraries(self, count):
        for i in range(count):
            self.map(PID, DATA + i * PAGE, 1, f"/absent/lib{i}.so", prot=5)
            self.writer.sample(self.tick(), PID, PID, DATA + i * PAGE, DATA + i * PAGE, LOAD)

    def forks(self, count, ancestors=0):
        """The parent has as many mappings as children."""
        parent = PID + ancestors
        for pid in range(PID, parent):
            self.writer.fork(self.tick(), pid + 1, pid + 1, pid)
        for i in range(count):
            self.map(parent, DATA + i * PAGE, 1, f"/absent/{i % 16}")
        for child in range(parent + 1, parent + 1 + count):
            self.writer.fork(self.tick(), child, child, parent)
            self.touch(child, count)

    def deep_forks(self, count):
        self.forks(count, ancestors=15)

    def line(self, count):
        for i in range(count):
            self.writer.fork(self.tick(), PID + i + 1, PID + i + 1, PID + i)
            self.map(PID + i + 1, DATA + i * PAGE, 1, f"/absent/{i % 16}")
            self.touch(PID + i + 1, i + 1)


# perf copies a parent's mappings at each fork, so it is spared the stories that would take gigabytes.
STORIES = (("adjacent mappings", Story.adjacent, MAPPINGS, True),
           ("one mapping, replaced", Story.replaced, MAPPINGS, True),
           ("nested mappings", Story.nested, MAPPINGS, True),
           ("distinct libraries", Story.libraries, MAPPINGS, True),
           ("forks of a parent with as many mappings", Story.forks, PROCESSES, False),
           ("the same, 15 forks deep", Story.deep_forks, PROCESSES, False),
           ("a line of forks, each with a mapping", Story.line, PROCESSES, False))


def synthetic(options):
    print_head("Reporting synthetic perf.data files", *COLUMNS)
    for title, tell, full, with_perf in STORIES:
        for size in sizes(options, full):
            with perfdata.Writer(f"{size}.data", [("loads", 0x1cd)]) as writer:
                tell(Story(writer), size)
        ours = None
        for recorder in contenders(options, with_perf):
            reported = [report(recorder, f"{size}.data") for size in sizes(options, full)]
            ours = ours or reported[1]
            print_growth(title, size, reporter(recorder), *reported, ours)


def merged(options):
    print_head("Merging copies of a recording of 1,000 page faults, in both modes; perf cannot merge", *COLUMNS)
    for recorder in (options.memrec, *options.perfs[:1]):
        run(*recorder.plain, *recorder.compact, *(word for word in FAULTS if word != "--all-user"),
            "./jobs", "random", 1000)
        tenth, size = sizes(options, FILES)
        copies = [shutil.copy(recorder.trace, f"copy-{i}.data") for i in range(size)]
        print_growth(f"files of {recorder.name}", size, "memrep",
                     report(options.memrec, *copies[:tenth]), report(options.memrec, *copies))
        for copy in copies:
            Path(copy).unlink()


def add_options(parser):
    parser.add_argument("--scale", type=float, default=1, help="of the jobs' sizes (default: 1)")
    parser.add_argument("--alone", action="store_true", help="leave out perf")


if __name__ == "__main__":
    main(__doc__, (live, synthetic, merged), add_options)
