"""-G, and the key `cgroup`."""

import os
from pathlib import Path

import pytest
from harness import MEMREC, memrec, memrep, rows, run, totals, view
from machine import cgroup_mount, need, needs
from perfdata import Writer

FAULTS = "-e", "page-faults"
BUSY = "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done"


@pytest.fixture
def top():
    """The name of a cgroup of the test's own, which has a, a/below and b."""
    need("cgroups")
    name = f"/memrec-test-{os.getpid()}"
    folders = [Path(f"{cgroup_mount()}{name}/{below}") for below in ("", "a", "a/below", "b")]
    for folder in folders:
        folder.mkdir()
    yield name
    for folder in reversed(folders):
        folder.rmdir()


def within(cgroup, command):
    return f"sh -c 'echo $$ > {cgroup_mount()}{cgroup}/cgroup.procs; {command}'"


def in_each(top, command="exec cat /dev/null"):
    return "sh", "-c", "; ".join(within(f"{top}/{below}", command) for below in ("a", "a/below", "b"))


@needs("whole-cpus")
def test_a_cgroup_is_recorded_with_those_below_it_and_no_others(top):
    memrec(*FAULTS, "-G", f"{top[1:]}/a", *in_each(top))
    assert set(totals("memrec.data", "cgroup")) == {f"{top}/a", f"{top}/a/below"}


@needs("whole-cpus")
def test_several_cgroups_count_each_event_once(top):
    memrec(*FAULTS, "-G", f"{top}/a/below,{cgroup_mount()}{top}/a", "--cgroup", f"{top}/b,{top}/b", *in_each(top))
    faults = totals("memrec.data", "cgroup", "--comms=cat")
    assert len(faults) == 3 and max(faults.values()) < 1.5 * min(faults.values())
    memrep("export", "--to=perf", "-o", "perf.data")
    assert totals("perf.data", "cgroup", "--comms=cat") == faults


@needs("whole-cpus")
def test_the_timer_and_counters_follow_a_cgroup(top):
    memrec("--source=timer", "-G", f"{top}/b", *in_each(top, BUSY))
    assert set(totals("memrec.data", "cgroup")) == {f"{top}/b"}
    # What the shell had mapped before it moved there is known.
    assert any(row["comm"] == "sh" and row["dso"].startswith("libc") for row in rows("memrec.data", "comm,dso"))
    counts = []
    for cgroup in (f"{top}/b", top):
        memrec("--stat", *FAULTS, "-G", cgroup, *in_each(top))
        counts += [float(row["value"]) for row in view("stat", "--counts") if row["event"] == "page-faults"]
    assert 2.5 * counts[0] < counts[1] < 3.5 * counts[0]


@needs("perf-events")
def test_a_commands_cgroups_are_followed(top):
    memrec(*FAULTS, *in_each(top))
    assert set(totals("memrec.data", "cgroup", "--comms=cat")) == {f"{top}/a", f"{top}/a/below", f"{top}/b"}


@pytest.mark.once
@needs("valgrind")
def test_so_is_a_simulated_commands(top):
    run("sh", "-c", within(f"{top}/b", f"exec {MEMREC} --source=sim true"))
    assert set(totals("memrec.data", "cgroup")) == {f"{top}/b"}


@needs("perf-record", "whole-cpus")
def test_perfs_are_read(top):
    run("perf", "record", "-o", "perf.data", "-N", "-B", "--all-cgroups", *FAULTS, "-c1", *in_each(top))
    assert set(totals("perf.data", "cgroup", "--comms=cat")) == {f"{top}/a", f"{top}/a/below", f"{top}/b"}


def test_wrong_cgroups(top):
    for argv, cause in ((["-G", f"{top}/c"], "there is no cgroup"), (["-G", f"{top},"], "empty name"),
                        (["-G", f"{top}/cgroup.procs"], "there is no cgroup"), (["-G", ".."], "only the cgroups in"),
                        (["-G", top, "--source=sim"], "simulator"), (["-G", top, "-p", "1"], "give one")):
        assert cause in memrec(*argv, "true", status=125).stderr


def test_without_cgroups_the_key_is_unknown():
    with Writer("t", [("loads", 0x1CD)]) as w:
        w.sample(1, 1, 1, 0x1000, 0x2000, 0x142)
    assert totals("t", "cgroup") == {"": 1}
    assert "--all-cgroups" in memrep("-i", "t", "--sort=cgroup").stderr
