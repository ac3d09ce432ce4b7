#!/usr/bin/env python3
"""Measure memrep on a large C++ library, and print a Markdown table."""

import re
import shutil
import subprocess
from pathlib import Path

from measure import measure, parse_options, positive, print_head, print_row, program, run, scratch_folder

TRACE = "bench.data"
# Debian's Ceph has its DWARF in the ordinary archive. The packages are unpacked, not installed.
LIBRARY = ["librados2", "librados2-dbg"]
PROGRAM = "ceph-base"
CRUSHTOOL = "usr/bin/crushtool --build --num_osds 20000 host straw2 10 rack straw2 10 root straw2 0 -o map".split()
# Ours and perf's.
KEYS = {"sym": "sym", "srcline": "srcline", "field": "typeoff"}


def cells(cost):
    return f"{cost.wall:.2f} s", f"{cost.cpu:.2f} s", f"{cost.memory:.0f} MB"


def unpack_ceph():
    """Returns a directory that serves as --symfs."""
    plan = run("apt-get", "--simulate", "--no-install-recommends", "install", *LIBRARY).stdout
    missing = re.findall(r"^Inst (\S+)", plan, re.M)
    run("apt-get", "download", *{*missing, *LIBRARY, PROGRAM})
    root = Path("root").resolve()
    for package in Path().glob("*.deb"):
        run("dpkg", "-x", package, root)
    inside = root / root.relative_to("/")
    inside.parent.mkdir(parents=True)
    inside.symlink_to(root)
    return root


class Bench:
    def __init__(self, options):
        self.options = options

    def memrep(self, *argv):
        return cells(measure(self.options.build / "memrep", *argv, "-i", TRACE, runs=self.options.runs))

    def perf_report(self, *argv):
        """Its cost, which is a lower bound if it had to be stopped."""
        limit = self.options.timeout
        cost = measure("sh", "-c", 'timeout "$@" || test $? = 124', "sh", limit,
                       self.options.perf, "report", "--stdio", "-i", TRACE, *argv)
        return cells(cost) if cost.wall < limit else (f"stopped after {limit} s", "", "")

    def dwarf(self):
        if not shutil.which(self.options.perf) or not shutil.which("apt-get"):
            print("\nThe C++ library was not measured: that needs perf and apt-get.")
            return
        root = unpack_ceph()
        libraries = ":".join({str(library.parent) for library in root.glob("**/lib*.so.*")})
        run(self.options.perf, "record", "-N", "-d", "-e", "page-faults/period=1/u", "-e", "cpu-clock/period=100000/u",
            "-o", TRACE, "env", f"LD_LIBRARY_PATH={libraries}", root / CRUSHTOOL[0], *CRUSHTOOL[1:])
        size = max(file.stat().st_size for file in root.glob("usr/lib/debug/.build-id/*/*"))
        print_head(f"Page faults and cpu-clock in crushtool, whose library has {size / 1e6:.0f} MB of packed DWARF",
                   "Key", "memrep wall", "CPU", "Memory", "perf wall", "CPU", "Memory")
        known = subprocess.run([self.options.perf, "report", "-h"], capture_output=True, text=True, check=False)
        for ours, theirs in KEYS.items():
            print_row(f"`{ours}`", *self.memrep(f"--sort={ours}", f"--symfs={root}"),
                      *(self.perf_report(f"--sort={theirs}", f"--symfs={root}") if theirs in known.stdout + known.stderr
                        else (f"has no `{theirs}`", "", "")))


def add_options(parser):
    parser.add_argument("--perf", type=program, default="perf", help="the perf to compare with")
    parser.add_argument("--runs", type=positive(int), default=3, help="of memrep, for the median (default: 3)")
    parser.add_argument("--timeout", type=positive(int), default=60, help="seconds for each run of perf (default: 60)")


def main():
    options = parse_options(__doc__, (Bench.dwarf,), add_options)
    with scratch_folder():
        for section in options.sections:
            section(Bench(options))


if __name__ == "__main__":
    main()
