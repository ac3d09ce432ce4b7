"""Tables on a terminal: their width, their colour and the pager. The traces are synthetic."""

import fcntl
import os
import pty
import re
import shlex
import shutil
import struct
import subprocess
import termios
import unicodedata

import pytest
from harness import MEMREC, MEMREP, build, memrep, run
from machine import needs
from perfdata import Writer, data_src

LONG = "geometry::VeryLongContainerName<geometry::AnotherLongName<int> >::accumulate_everything"
SOURCE = """
namespace geometry {
template <class T> struct AnotherLongName { T first_member_with_a_long_name, second; };
template <class T> struct VeryLongContainerName {
    T items[512];
    __attribute__((noinline)) int accumulate_everything(int i) { return items[i].second; }
};
VeryLongContainerName<AnotherLongName<int>> the_one_and_only_instance_of_that_container;
}
int main(int i, char **) { return geometry::the_one_and_only_instance_of_that_container.accumulate_everything(i); }
"""
SGR = re.compile(r"\x1b\[[\d;]*m")
MARKING_PAGER = "sed 's/^/|/'"


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    (folder / "long.cc").write_text(SOURCE)
    program = build(folder / "long.cc", folder)
    names = [line.split() for line in run("nm", "--defined-only", program).stdout.splitlines()]
    code, data = (next(0x400000 + int(address, 16) for address, _, name in names if part in name)
                  for part in ("accumulate", "the_one"))
    with Writer(folder / "perf.data", [("cpu/mem-loads/P", 0x1CD)]) as w:
        w.comm(1, 7, 7, "日本語")
        w.comm(1, 7, 8, "plain")
        w.mmap_elf(2, 7, 0x400000, str(program))
        levels = ["L1", "LFB", "L2", "L3", "RAM", "remote RAM", "remote cache"]
        for i in range(7000):
            w.sample(10 + i, 7, 7 + i % 2, code + 3, data + i % 2 * 8, data_src(levels[i % 7], hitm=i % 7 == 6),
                     weight=1 + i, cpu=i % 2)
    (folder / "stat.csv").write_text("1000,,cycles,1,100.00,,\n<not counted>,,misses,0,0.00,,\n")
    (folder / "metrics.json").write_text(
        '[{"MetricName": "high", "MetricExpr": "cycles", "MetricThreshold": "high > 1"},'
        ' {"MetricName": "absent", "MetricExpr": "misses"}]')
    return folder / "perf.data"


def on_terminal(*argv, width=80, program=MEMREP, status=0, cwd=None, **env):
    """What reaches a terminal that is both stdout and stderr."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 1000, width, 0, 0))
    env = {"PATH": os.environ["PATH"], "TERM": "xterm", "LC_ALL": "C.UTF-8", "PAGER": "",
           "MEMREP_PROGRESS_DELAY": "1000000", **env}
    with subprocess.Popen([program, *argv], stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs, cwd=cwd,
                          env={name: value for name, value in env.items() if value is not None},
                          start_new_session=True) as process:
        os.close(theirs)
        text = b""
        try:
            while more := os.read(ours, 1 << 16):
                text += more
        except OSError:  # the last writer has gone
            pass
    os.close(ours)
    assert process.returncode == status, text
    return text.decode().replace("\r\n", "\n")


def columns(text):
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


@pytest.mark.parametrize("width", [80, 60])
@pytest.mark.parametrize("command", [
    "", "--sort=mem,sym,comm", "--mem-mode", "--sort=sym,var,mem -H", "--sort=sym -F mean,p99,l1,l2,l3,ram,max", "info",
    "c2c", "advise", "layout", f"annotate '{LONG}'", "diff perf.data perf.data",
    "stat stat.csv --metrics metrics.json -M high,absent"])
def test_every_view_fits_and_colour_moves_nothing(trace, command, width):
    plain, coloured = (on_terminal(*shlex.split(command), color, width=width, cwd=trace.parent)
                       for color in ("--color=never", "--color=auto"))
    assert not [line for line in plain.splitlines() if columns(line) > width and not line.startswith("memrep:")]
    assert coloured != plain == SGR.sub("", coloured)


def test_long_and_wide_names(trace):
    text = on_terminal("-i", trace, "--sort=comm,sym", NO_COLOR="1")
    lines = [line for line in text.splitlines() if "Very" in line]
    assert len(lines) == 2 and len({columns(line[:line.index("Very")]) for line in lines}) == 1
    assert re.search(r"VeryLong\w*\.\.\.::accumulate_everything$", lines[0])


def test_a_piped_long_name_is_whole_and_widens_only_its_row(trace):
    heading, *lines = memrep("-i", trace, "--sort=sym,comm").stdout.splitlines()[-3:]
    assert "Symbol  Command" in heading and all(f"  {LONG}  " in line for line in lines)


def test_hidden_columns_are_named(trace):
    text = on_terminal("-i", trace, "--sort=sym", "--fields=mean,median,p99,max", width=60, NO_COLOR="1")
    assert "No room for Median, p99, Max:" in text
    assert "Change  Verdict" in on_terminal("diff", trace, trace, width=60, NO_COLOR="1")
    assert "No room" not in memrep("-i", trace, "--mem-mode").stdout


def test_when_there_is_colour(trace):
    for setting in ({"NO_COLOR": "1"}, {"TERM": "dumb"}):
        assert "\x1b" not in on_terminal("-i", trace, **setting)
        assert "\x1b" in on_terminal("-i", trace, "--color=always", **setting)
    assert "\x1b[1m100.00%\x1b[0m" in on_terminal("-i", trace, "--sort=sym", "--stdio", NO_COLOR="")
    piped = memrep("-i", trace).stdout
    assert "\x1b" not in piped and SGR.sub("", memrep("-i", trace, "--color=always").stdout) == piped


def test_flagged_and_missing_metrics(trace):
    text = on_terminal("stat", "stat.csv", "--metrics", "metrics.json", "-M", "high,absent", cwd=trace.parent)
    assert "\x1b[1;31mflagged" in text and "\x1b[33mmissing" in text


@needs("perf-events")
def test_counts_have_colour_and_no_pager():
    argv = ["--stat", "-e", "task-clock", "true"]
    text = on_terminal(*argv, program=MEMREC, PAGER=MARKING_PAGER)
    assert "\x1b[1mEvent" in text and "|" not in text
    assert "\x1b" not in on_terminal("--color=never", *argv, program=MEMREC)


def test_the_pager_gets_the_same_table(trace):
    direct = on_terminal("-i", trace, width=60)
    marked = "".join("|" + line for line in direct.splitlines(keepends=True))
    assert on_terminal("-i", trace, width=60, PAGER=MARKING_PAGER) == marked
    assert on_terminal("-i", trace, width=60, PAGER="false", MEMREP_PAGER=MARKING_PAGER) == marked
    assert on_terminal("-i", trace, width=60, PAGER=MARKING_PAGER, MEMREP_PAGER="") == direct
    assert on_terminal("-i", trace, "--no-pager", width=60, PAGER=MARKING_PAGER) == direct
    assert "|" not in memrep("-i", trace, env={**os.environ, "PAGER": MARKING_PAGER}).stdout


@pytest.mark.parametrize("command", ["--format=csv", "--format=json", "export --to folded -o -"])
def test_only_tables_are_paged_or_coloured(trace, command):
    argv = ["-i", trace, *command.split()]
    assert on_terminal(*argv, "--color=always", PAGER=MARKING_PAGER).endswith(memrep(*argv).stdout)


def test_the_usual_pager(trace, tmp_path):
    direct = on_terminal("-i", trace)
    (tmp_path / "cat").symlink_to(shutil.which("cat"))
    assert on_terminal("-i", trace, PAGER=None, PATH=str(tmp_path)) == direct
    (tmp_path / "less").write_text('#!/bin/sh\necho "less $*"; cat\n')
    (tmp_path / "less").chmod(0o755)
    assert on_terminal("-i", trace, PAGER=None, PATH=str(tmp_path)) == "less -FRX\n" + direct


@pytest.mark.parametrize("pager", ["no-such-pager", "false", "'"])
def test_a_broken_pager_loses_nothing(trace, pager):
    argv = ["-i", trace, "--sort=local_weight"]
    assert on_terminal(*argv, PAGER=pager).endswith(on_terminal(*argv))


def test_leaving_the_pager_early_is_quiet_and_warnings_come_last(trace):
    """The pager leaves only when memrep has stopped running, to wait for it or for good."""
    pager = "head -n 1; exec <&-; while grep -qs '^State:.[RD]' /proc/$PPID/status; do :; done; echo left"
    assert on_terminal("-i", trace, "-D", PAGER=pager).splitlines()[-1] == "left"
    lines = on_terminal("-i", trace, "--sort=local_weight,phys_daddr", PAGER=pager).splitlines()
    assert lines[-2] == "left" and "warning" in lines[-1] and "no physical addresses" in lines[-1]
