"""memrec --source timer on a program whose time goes to a chase, page faults and system calls."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import MEMREC, WORKLOADS, build, memrec, memrep, rows, run, totals, view_json
from machine import has, need, needs, sysctl

TIMER = "--source=timer"
NOBODY = 65534
ADDRESSES = ("perf-events", "zydis", "timer-lands-after")
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    need("perf-events")
    return build(WORKLOADS / "timed_phases.c", tmp_path_factory.mktemp("timed"), "-fno-omit-frame-pointer")


@pytest.fixture(scope="module")
def trace(program):
    """Of a forked child, whose program is gone by now."""
    need(*ADDRESSES)
    copy, path = shutil.copy(program, program.parent / "copy"), program.parent / "trace"
    memrec(TIMER, "-g", "-o", path, copy, "fork", "chase", "fault", "call")
    os.unlink(copy)
    return path


def share(trace, sort, wanted, *argv):
    found = totals(trace, sort, *argv)
    return found.get(wanted, 0) / sum(found.values())


def attach(recorder, option, program, *steps, **options):
    """Record the steps of a running program, and return what it printed."""
    with subprocess.Popen([program, "wait", *steps], **PIPES, **options) as target:
        target.stdout.readline()
        whom = [option] if option == "-a" else [option, str(target.pid)]
        with subprocess.Popen([recorder, TIMER, *whom], **PIPES, **options) as recording:
            assert any("recording until" in line for line in recording.stderr)
            printed = target.communicate("\n")[0]
            recording.terminate()
            assert recording.wait(60) == 0
    return printed


def test_a_chase_is_loads_from_its_array(trace):
    assert share(trace, "var,op,addr_kind", ("nodes", "LOAD", "next node"), "--symbols=chase") > 0.7
    assert re.search(r";main;(repeat;)?chase\b", memrep("export", "--to=folded", "-i", trace, "-o", "-").stdout)


def test_the_default_period_is_near_a_millisecond_but_out_of_step_with_it(trace):
    [row] = [row for row in rows(trace, "sym", "--fields", "samples,period") if row["sym"] == "chase"]
    assert 1_001_000 < int(row["period"]) / int(row["samples"]) < 1_005_000


@needs("kernel-sampling")
def test_the_kernels_time_goes_to_the_instruction_that_caused_it(trace):
    assert share(trace, "activity,var,op", ("page fault", "fresh", "STORE"), "--symbols=fault") > 0.7
    calls = {dso: n for (activity, dso), n in totals(trace, "activity,dso").items() if activity == "system call"}
    assert max(calls, key=calls.get).startswith("libc") and sum(calls.values()) > 20
    assert not view_json("-i", trace, "--sort=sym")["provenance"]["unsampled_kernel_seconds"]


@needs(*ADDRESSES)
def test_heap_blocks_are_named_after_a_delay_and_through_a_pipe(program):
    done = memrec(TIMER, "--heap", "-D", 10, "-c", 500_000, "-o", "-", program, "heap", encoding=None)
    Path("piped").write_bytes(done.stdout)
    found = totals("piped", "alloc", "--symbols=chase")
    assert "timed_phases.c" in max(found, key=found.get)


@needs(*ADDRESSES)
@pytest.mark.parametrize("option", ["-p", "--tid", pytest.param("-a", marks=needs("whole-cpus"))])
def test_attaching(program, option):
    name = f"ours{os.getpid()}"  # -a also sees the programs of other tests, which may chase on the heap
    attach(MEMREC, option, shutil.copy(program, Path.cwd() / name), "chase")
    assert share("memrec.data", "var", "nodes", "--symbols=chase", f"--comms={name}") > 0.7
    assert "swapper" not in totals("memrec.data", "comm")


@needs("root", "users-perf-events")
@pytest.mark.parametrize("option", [None, "-p", "--tid"])
def test_an_ordinary_user_is_told_the_kernels_time(program, option):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chown(folder, NOBODY, NOBODY)
        recorder, copy = shutil.copy(MEMREC, folder), shutil.copy(program, folder)
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": folder}
        printed = (attach(recorder, option, copy, "chase", "fault", **user) if option
                   else run(recorder, TIMER, copy, "fork", "chase", "fault", **user).stdout)
        report = view_json("-i", f"{folder}/memrec.data", "--sort=sym,var")
    assert any((row["sym"], row["var"]) == ("chase", "nodes") for row in report["rows"]) == all(map(has, ADDRESSES))
    missing = report["provenance"]["unsampled_kernel_seconds"] or 0
    in_kernel = float(printed.split()[0]) if sysctl("kernel.perf_event_paranoid") == 2 else 0
    assert in_kernel / 2 <= missing <= in_kernel * 2 + 0.05


@needs(*ADDRESSES)
def test_check_tries_the_rule():
    assert re.search(r"^timer +yes: cpu-clock, with addresses", memrec("--check", TIMER).stdout, re.M)


def test_the_plan_has_registers_and_no_more():
    [event] = map(json.loads, memrec("--dry-run", TIMER).stdout.splitlines())
    assert event["name"] == "cpu-clock" and "STACK_USER" not in event["sample_type"]
    assert "REGS_USER" in event["sample_type"] or not all(map(has, ("x86-64", "zydis")))


@pytest.mark.parametrize("argv, message", [
    ("-e cycles", "no events to choose"),
    ("--ldlat 30", "no latencies"),
    ("--phys-data", "virtual addresses"),
    ("-c 1", "nanoseconds"),
    ("--stat", "add -d"),
    ("--cache zen4", "settings of the simulator"),
])
def test_options_that_a_timer_cannot_follow(argv, message):
    assert message in memrec(TIMER, *argv.split(), "true", status=125).stderr
