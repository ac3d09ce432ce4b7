"""Reports of many rows, the progress bar, and readers that stop early."""

import contextlib
import os
import pty
import random
import re
import signal
import subprocess
from collections import Counter, defaultdict

import pytest
from harness import MEMREP, memrep, rows, run, view_json
from perfdata import Writer, data_src

NAMES = ["zeta", "a,b", "Émile", "alpha ", 'q"uote']


@pytest.fixture(scope="module")
def samples():
    """(tid, address, weight): enough rows for several blocks, which repeat, tie and differ in every bit."""
    dice = random.Random(8)
    addresses = [0, 1, 2**32 - 1, 2**32 - 2, 2**64 - 2] + [dice.getrandbits(dice.choice((16, 64))) for _ in range(9000)]
    return [(dice.randrange(len(NAMES)) + 1, dice.choice(addresses), dice.choice((0, 0, 1, 2, 7, 60000)))
            for _ in range(60000)]


@pytest.fixture(scope="module")
def trace(samples, tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "t.data"
    with Writer(path, [("loads", 0x1CD)]) as w:
        for tid, name in enumerate(NAMES, 1):
            w.comm(1, tid, tid, name)
        for time, (tid, address, weight) in enumerate(samples, 2):
            w.sample(time, tid, tid, 0x1000, address, data_src("L1"), weight=weight)
    return path


@pytest.fixture(scope="module")
def expected(samples):
    """(comm, addr, samples, weight, max) in the report's order; None is unknown."""
    groups = defaultdict(list)
    for tid, address, weight in samples:
        groups[NAMES[tid - 1], address].append(weight)
    ordered = sorted(groups, key=lambda k: (-sum(groups[k]), -len(groups[k]), k[0].encode(), k[1] or 2**64))
    return [(k[0], hex(k[1]) if k[1] else None, len(groups[k]), sum(groups[k]) or None, max(groups[k]) or None)
            for k in ordered]


@pytest.mark.parametrize("jobs", [1, 2, 5])
def test_many_rows_are_complete_and_in_order(trace, expected, jobs):
    report = view_json("-i", trace, "-s", "comm,addr", "--fields=max", "--jobs", jobs)
    assert [(r["comm"], r["addr"], r["samples"], r["weight"], r["max"]) for r in report["rows"]] == expected


def test_keys_that_outgrow_the_sorts_prefix(trace, samples):
    found = rows(trace, "page,dcacheline,addr,comm")
    order = [(-int(r["weight"] or 0), -int(r["samples"]), int(r["addr"] or "f" * 16, 16), r["comm"].encode())
             for r in found]
    assert order == sorted(order)
    assert len(found) == len(Counter(sample[:2] for sample in samples))


def test_a_long_table_is_aligned(trace, expected):
    lines = memrep("-i", trace, "-s", "addr,comm", "--jobs=3").stdout.splitlines()
    first = next(i for i, line in enumerate(lines) if "Data address" in line) + 1
    assert sorted(line[len("Overhead  "):] for line in lines[first:first + len(expected)]) == sorted(
        f"{count:7}  {weight or '-':>6}  {addr or '[unknown]':18}  {comm}" for comm, addr, count, weight, _ in expected)


def on_a_terminal(*argv, delay):
    """What memrep writes to a terminal that is its stderr."""
    ours, theirs = pty.openpty()
    with subprocess.Popen([MEMREP, *argv], stdout=subprocess.DEVNULL, stderr=theirs,
                          env={**os.environ, "MEMREP_PROGRESS_DELAY": str(delay)}) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # which is how a terminal ends
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    assert process.returncode == 0
    return shown.decode()


@pytest.mark.parametrize("argv", ["--sort=tid", "export --to memrec -o -", "export --to perf -o -"])
def test_a_terminal_gets_a_bar_that_is_erased(trace, argv):
    shown = on_a_terminal("-i", trace, *argv.split(), delay=0)
    assert re.search(r"\rOpening +\d+% \[[# ]+\].*\rReading samples +\d+% \[[# ]+\]", shown)
    line = ""
    for text in shown.split("\r"):
        line = text + line[len(text):]
    assert not line.strip()


def test_opening_our_own_format_shows_a_bar(trace, tmp_path):
    memrep("-i", trace, "export", "--to=memrec", "-o", tmp_path / "own.data")
    assert "\rOpening" in on_a_terminal("-i", tmp_path / "own.data", "--sort=tid", delay=0)


def test_no_bar_for_short_work_in_a_pipe_or_among_dumped_samples(trace):
    assert on_a_terminal("-i", trace, "--sort=tid", delay=10**9) == ""
    assert memrep("-i", trace, "--sort=tid", env={**os.environ, "MEMREP_PROGRESS_DELAY": "0"}).stderr == ""
    assert "Reading" not in on_a_terminal("-i", trace, "-D", delay=0)


@pytest.mark.parametrize("parent", ["", "trap '' PIPE;"])
@pytest.mark.parametrize("argv", ["-s addr,tid", "-s addr,tid --format=json", "-D", "export --to perf -o -",
                                  "export --to memrec -o -"])
def test_a_closed_pipe_ends_it_quietly(trace, argv, parent):
    done = run("bash", "-c", f'{parent} "$@" | head -c 1 >/dev/null; echo ${{PIPESTATUS[0]}}', "bash",
               MEMREP, "-i", trace, *argv.split())
    assert (int(done.stdout), done.stderr) == (128 + signal.SIGPIPE, "")


def test_a_full_disk_is_an_error(trace):
    with open("/dev/full", "w") as full:
        done = memrep("-i", trace, "-s", "addr,tid", "--jobs=4", status=1, capture_output=False, stdout=full,
                      stderr=subprocess.PIPE)
    assert "No space left" in done.stderr
