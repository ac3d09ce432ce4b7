"""What the benchmarks share: running a command, what that took, and Markdown tables."""

import collections
import os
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


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_head(title, *columns):
    print(f"\n{title}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")
