"""Running memrec and perf record on the jobs of jobs.c, and the options of the benchmarks that do."""

import collections
import os
import re
import shutil
from pathlib import Path

from measure import ROOT, measure, parse_options, program, run, scratch_folder

# `own` is the CPU time that is not the job's. `lost` counts records of any kind.
Recording = collections.namedtuple("Recording", "wall cpu memory own bytes samples lost")
FAULTS = ("-e", "page-faults", "-c", "1", "--all-user")


class Recorder:
    """`plain` and `report` are the starts of commands. `compact` is added to the former for jobs."""

    def __init__(self, name, trace, plain, compact, report, build):
        self.name, self.trace, self.plain, self.compact = name, trace, (*plain, "-o", trace), compact
        self.report, self.memrep = report, build / "memrep"

    def run_job(self, job, count):
        Path(self.trace).unlink(missing_ok=True)
        cost = measure(*self.plain, *self.compact, *FAULTS, "--", "./jobs", job, count)
        own = cost.cpu - float(Path("job-seconds").read_text())
        return Recording(*cost, own, os.path.getsize(self.trace), *count_samples(self.memrep, self.trace))


def memrec(build):
    return Recorder("memrec", "memrec.data", [build / "memrec"], [], [build / "memrep"], build)


def perf(path, build):
    version = run(path, "version").stdout.replace("perf version", "").strip() or f"({path})"
    # Without -N it would copy the binaries into ~/.debug.
    return Recorder(f"perf {version}", "perf.data", [path, "record", "-N"], ["-z", "-d", "-W"],
                    [path, "report", "--stdio", "--mem-mode"], build)


def count_samples(memrep, trace):
    """(samples, lost records)"""
    done = run(memrep, "-i", trace, "--sort=event", "--format=csv")
    head, row = (line.split(",") for line in done.stdout.splitlines()[:2])
    lost = re.search(r"([\d,]+) lost sample", done.stderr)
    return int(row[head.index("samples")]), int(lost[1].replace(",", "")) if lost else 0


def main(description, sections, add_options):
    """Calls the chosen sections, in a folder that has ./jobs, with the options. These have `memrec` and `perfs`."""
    def add_all(parser):
        parser.add_argument("--perf", action="append", type=program, metavar="PATH",
                            help="repeatable (default: the one in PATH, if any)")
        add_options(parser)

    options = parse_options(description, sections, add_all)
    options.memrec = memrec(options.build)
    options.perfs = [perf(path, options.build) for path in options.perf or [shutil.which("perf")] if path]
    with scratch_folder():
        run("cc", "-O2", "-g", ROOT / "tests/bench/jobs.c", "-o", "jobs")
        for section in options.sections:
            section(options)
