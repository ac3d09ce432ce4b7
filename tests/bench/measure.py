"""What the benchmarks share: running a command, what that took, and Markdown tables."""

import argparse
import collections
import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Seconds, seconds of the command and its children, and the MB of the largest of them.
Cost = collections.namedtuple("Cost", "wall cpu memory")


def run(*argv):
    done = subprocess.run([str(word) for word in argv], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{argv[0]} failed with status {done.returncode}:\n{done.stderr}")
    return done


def measure_once(argv):
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile("w+") as errors:
        # A child of this script would start with the script's own peak memory, so time(1) goes between.
        timed = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *map(str, argv)]
        start = time.monotonic()
        child = subprocess.Popen(timed, stdout=subprocess.DEVNULL, stderr=errors)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        wall = time.monotonic() - start
        if child.returncode:
            errors.seek(0)
            sys.exit(f"{argv[0]} failed:\n{errors.read()}")
        return Cost(wall, usage.ru_utime + usage.ru_stime, int(peak.read()) * 1024 / 1e6)


def measure(*argv, runs=1):
    """The median Cost of the runs. The output is discarded."""
    return Cost(*map(statistics.median, zip(*(measure_once(argv) for _ in range(runs)))))


def on_cpu(which):
    return ["taskset", "-c", sorted(os.sched_getaffinity(0))[which]]


def side_by_side(*commands):
    """The CPU time of each. They run at once."""
    children = [subprocess.Popen(list(map(str, argv)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                for argv in commands]
    times = []
    for child in children:
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if child.returncode:
            sys.exit(f"{child.args} failed")
        times.append(usage.ru_utime + usage.ru_stime)
    return times


def spread(values, digits):
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_head(title, *columns):
    print(f"\n{title}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")


def parse_options(description, sections, add_options):
    """The command line of a benchmark. Its `sections` are those of the functions that the user chose."""
    names = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(names)} (default: all)")
    parser.add_argument("--build", type=lambda path: Path(path).resolve(), default=ROOT / "build")
    add_options(parser)
    options = parser.parse_args()
    for name in set(options.sections) - set(names):
        parser.error(f"there is no section '{name}'")
    options.sections = [names[name] for name in options.sections or names]
    return options


def positive(kind):
    def parse(text):
        if kind(text) <= 0:
            raise argparse.ArgumentTypeError("it must be above 0")
        return kind(text)
    return parse


def program(name):
    """For an option: the path of a program, which stays good in another folder."""
    path = shutil.which(name)
    if not path:
        raise argparse.ArgumentTypeError(f"cannot run {name}")
    return os.path.abspath(path)


@contextlib.contextmanager
def scratch_folder():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        yield
