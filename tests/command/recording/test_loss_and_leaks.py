"""No trace is lost to a second recorder, and no export leaks arguments or drops data in silence."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest
from harness import MEMREC, ROOT, build, memrec, memrep, run, totals
from machine import need, needs

pytestmark = needs("perf-events")

SOFTWARE, SECRET = "--source=software", "hunter2"
WITH_SECRET = ["sh", "-c", "true", "x", f"--password={SECRET}"]


def start(name):
    """A recorder whose command prints a line, and then waits for the end of its input."""
    return subprocess.Popen([MEMREC, "-q", SOFTWARE, "-o", name, "sh", "-c", "echo started; cat"], encoding="utf-8",
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_a_second_recorder_is_refused_under_any_spelling():
    os.mkdir("sub")
    os.symlink(".", "here")
    with start("x.data") as first:
        assert first.stdout.readline() == "started\n"
        for name in "x.data", "./sub/../x.data", "here/x.data", Path("x.data").resolve():
            stderr = memrec(SOFTWARE, "-o", name, "touch", "ran", status=125).stderr
            assert "another memrec" in stderr and "%r" in stderr and "%p" in stderr
        memrec(SOFTWARE, "-o", "y.data", "true")
        memrec(SOFTWARE, "-o", "sub/x.data", "true")
    assert first.returncode == 0 and totals("x.data", "comm")["cat"] > 0
    assert sorted(os.listdir()) == ["here", "sub", "x.data", "y.data"]


def test_of_recorders_that_start_together_exactly_one_runs():
    with contextlib.ExitStack() as stack:
        recorders = [stack.enter_context(start("x.data")) for _ in range(12)]
        assert sorted(recorder.stdout.readline() for recorder in recorders) == [""] * 11 + ["started\n"]
    assert sorted(recorder.returncode for recorder in recorders) == [0] + [125] * 11
    assert os.listdir() == ["x.data"]


def test_a_killed_recorder_holds_no_name_though_its_command_runs_on():
    with start("x.data") as first:
        assert first.stdout.readline() == "started\n"
        first.kill()
        first.wait()
        memrec(SOFTWARE, "-o", "x.data", "true")
    assert set(os.listdir()) <= {"x.data", "x.data.old"}


def test_recorders_may_share_a_device():
    with start("/dev/null") as first:
        assert first.stdout.readline() == "started\n"
        memrec(SOFTWARE, "-o", "/dev/null", "true")
    assert first.returncode == 0


@pytest.mark.parametrize("act, status, told", [("rm x", 125, "was removed"), ("mv x y; : >x", 125, "took its name"),
                                               ("mv x y", 0, "")])
def test_a_trace_that_was_removed_or_displaced_is_no_success(act, status, told):
    script = f"until [ -e x ]; do :; done; {act}"
    assert told in memrec(SOFTWARE, "-o", "x", "sh", "-c", script, status=status).stderr


@pytest.fixture(scope="module")
def bare_sh(tmp_path_factory):
    """A program called sh that needs no shared library, whose DWARF every export would read."""
    folder = tmp_path_factory.mktemp("bare")
    (folder / "sh.c").write_text("int main(void) { return 0; }")
    return build(folder / "sh.c", folder, "-static")


def exported(*argv):
    printed = memrep(*argv, "-o-", encoding=None).stdout
    return run("gzip", "-dcf", input=printed, encoding=None).stdout.decode("latin-1")


@pytest.mark.once
@pytest.mark.parametrize("recorder, probe", [
    ([MEMREC, SOFTWARE], "perf-events"),
    ([MEMREC, SOFTWARE, "--stat", "-d"], "perf-events"),
    ([MEMREC, SOFTWARE, "--stat", "-d", "-a"], "whole-cpus"),
    (["perf", "record", "-N", "--no-bpf-event", "-e", "page-faults:u", "-d"], "perf-record"),
], ids=["samples", "counts", "whole-cpus", "perf"])
def test_what_is_passed_on_names_only_the_program(bare_sh, recorder, probe):
    need(probe)
    run(*recorder, "-o", "trace", bare_sh, *WITH_SECRET[1:])
    for view in "html", "export --to=pprof", "export --to=folded", "export --to=csv":
        assert SECRET not in exported(*view.split(), "-i", "trace")
    assert '["command",null,"sh"]' in exported("html", "-i", "trace")
    assert "Command: sh" in exported("export", "--to=pprof", "-i", "trace")
    for view in "html", "export --to=pprof":
        assert SECRET in exported(*view.split(), "-i", "trace", "--with-command")
    for kind in "memrec", "perf":
        memrep("export", "--to", kind, "-i", "trace", "-o", "copy")
        assert SECRET in memrep("info", "--format=json", "-i", "copy").stdout
        assert SECRET not in exported("html", "-i", "copy")


def test_a_page_of_counts_names_only_the_program():
    memrec("--stat", "-o", "trace", *WITH_SECRET)
    Path("stat.txt").write_text(f" Performance counter stats for '/bin/sh -p {SECRET}':\n\n"
                                "   234      page-faults\n   678      cycles\n\n")
    for name in "trace", "stat.txt":
        page = exported("html", "-i", name)
        assert SECRET not in page and '["command","Command","sh"]' in page
        assert SECRET in exported("html", "-i", name, "--with-command")


@pytest.mark.parametrize("name, dropped, not_held", [
    ("heap", ["allocation sites", "saved symbols"], ["counter readings"]),
    ("simulator", ["access sizes", "strides", "the simulator's settings"], ["how the run ended"]),
])
def test_a_perf_data_says_what_it_drops(name, dropped, not_held):
    stderr = memrep("export", "--to=perf", "-i", ROOT / f"tests/data/v1/{name}.data", "-o", "out").stderr
    assert [part for part in dropped + not_held if part in stderr] == dropped


@needs("perf-dwarf")
@pytest.mark.parametrize("kind", ["memrec", "perf"])
def test_a_conversion_names_the_fields_that_it_does_not_read(kind):
    run("perf", "record", "-N", "--no-bpf-event", "-e", "page-faults:u", "--call-graph=dwarf,512", "-operf.data",
        "true")
    stderr = memrep("export", "--to", kind, "-o", "out").stderr
    assert "the samples' copies of the stack" in stderr and "branch stacks" not in stderr
