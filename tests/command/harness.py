"""What the command tests share: running the two programs, building workloads, finding inputs."""

import csv
import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from machine import SHARED, need

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MEMREC_BUILD", ROOT / "build")).absolute()
MEMREC, MEMREP = BUILD / "memrec", BUILD / "memrep"
TOOLS, WORKLOADS, EXAMPLES = ROOT / "tests/tools", ROOT / "tests/workloads", ROOT / "examples"

sys.path.insert(0, str(TOOLS))  # for `import perfdata`


def run(*argv, status=0, **options):
    """Run a command, capture its output as text, and check its exit status (unless that is None)."""
    options = {"capture_output": True, "encoding": "utf-8", "timeout": 300, **options}
    done = subprocess.run([str(word) for word in argv], check=False, **options)
    assert status is None or done.returncode == status, done.stderr
    return done


def memrec(*argv, **options):
    return run(MEMREC, *argv, **options)


def memrep(*argv, **options):
    return run(MEMREP, *argv, **options)


def simulate(*argv, **options):
    return memrec("--source=sim", *argv, **options)


def wait_until(holds):
    """For a state that sends no event. The deadline only turns a hang into a failure."""
    deadline, pause = time.monotonic() + 60, 0.005
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(pause)
        pause = min(2 * pause, 0.08)  # asking may cost a run of memrep


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def view(*argv, **options):
    """Any view of memrep as a list of dicts, from its CSV."""
    return parse_csv(memrep(*argv, "--format=csv", **options).stdout)


def view_json(*argv, **options):
    return json.loads(memrep(*argv, "--format=json", **options).stdout)


def rows(trace, sort, *argv):
    return view("-i", trace, "--sort", sort, *argv)


def rows_so_far(sort):
    """The report on a memrec.data that is still being recorded, or is not there yet."""
    return view("--sort", sort, status=None)


def record_in_steps(*argv, steps):
    """Record a command that waits for lines on stdin, and return its stdout. Each line comes once the next of
    `steps` holds."""
    Path("memrec.data").unlink(missing_ok=True)
    with subprocess.Popen([MEMREC, *map(str, argv)], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          encoding="utf-8") as recorder:
        for holds in steps:
            wait_until(lambda: recorder.poll() is not None or holds())
            print(file=recorder.stdin, flush=True)
        printed = recorder.communicate(timeout=300)[0]
    assert recorder.returncode == 0
    return printed


def sampled(key, value, processes=1):
    """A step: the trace has samples with this value from so many processes, so memrec has seen what they mapped."""
    return lambda: len({row["pid"] for row in rows_so_far(f"pid,{key}") if row[key] == value}) >= processes


def totals(trace, sort, *argv, column="samples"):
    """{key, or tuple of keys: the sum of `column` over all events}. An empty cell adds nothing."""
    keys, sums = sort.split(","), {}
    for row in rows(trace, sort, *argv):
        label = tuple(row[key] for key in keys) if len(keys) > 1 else row[sort]
        sums[label] = sums.get(label, 0) + int(row[column] or 0)
    return sums


def build(source, folder, *flags, name=None, compiler=None):
    """Compile a C or C++ file into `folder`, and return the program's path."""
    program = folder / (name or source.stem)
    run(compiler or ("c++" if source.suffix == ".cc" else "cc"), "-O1", "-g", "-pthread", source, "-o", program, *flags)
    return program


def shared(name):
    """A file of the optional folder of public recordings and catalogues beside the checkout."""
    need("shared")
    return SHARED / name
