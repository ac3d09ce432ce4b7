"""Seconds and footprints, the first screen and the advice of a timer's trace, and its join with levels.

The samples are made up, and placed on a real program's instructions."""

import random
import re
from pathlib import Path

import pytest
from harness import WORKLOADS, build, memrep, rows, run, view, view_json
from machine import needs
from perfdata import data_src
from synthetic import BASE, HEAP, MILLISECOND, SIMULATED, TIMER, access, first_loads, tick, timed_trace

pytestmark = needs("x86-64")
KIB, MIB = 1 << 10, 1 << 20
TRACE = Path("memrec.data")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(WORKLOADS / "waits.c", tmp_path_factory.mktemp("waits"), "-fPIE", "-pie")


@pytest.fixture(scope="module")
def load(program):
    return first_loads(program)


def scattered(count, size, start=HEAP, seed=1):
    generator = random.Random(seed)
    return [start + generator.randrange(size // 64) * 64 for _ in range(count)]


def test_seconds_are_the_periods_and_tell_the_kernel_apart(program, load):
    timed_trace(TRACE, program, [[tick(load["chase"], HEAP)] * 30 + [tick(load["sum"], HEAP)] * 5
                                 + [tick(load["sum"], HEAP, activity=1, period=3 * MILLISECOND)] * 5])
    assert [(row["sym"], row["seconds"], row["kernel"]) for row in rows(TRACE, "sym", "-F", "seconds,kernel")] == [
        ("chase", "0.03", "0.00"), ("sum", "0.02", "75.00")]
    assert {row["activity"]: row["seconds"] for row in rows(TRACE, "activity", "-F", "seconds")} == {
        "user": "0.035", "page fault": "0.015"}
    assert view_json("--sort=sym")["provenance"]["source"] == "timer"
    assert {(row["mem"], row["weight"]) for row in rows(TRACE, "mem")} == {("N/A", "")}


def test_no_seconds_without_a_clock(program, load):
    timed_trace(TRACE, program, [[access(load["sum"], HEAP, data_src("L1"), 4)]], [SIMULATED])
    assert [row["seconds"] for row in rows(TRACE, "sym", "-F", "seconds")] == [""]


STACK = HEAP + (1 << 35)
FOOTPRINTS = {
    "a few samples of a small ring": (scattered(25, 16 * KIB), 16 * KIB),
    "many samples of it": (scattered(3000, 16 * KIB), 16 * KIB),
    "no two samples on a page": (scattered(60, 256 * MIB), 256 * MIB),
    "a stream": ([HEAP + i * 200_000 for i in range(500)], 100_000_000),
    "two arrays far apart": (scattered(200, 8 * MIB) + scattered(200, 8 * MIB, HEAP + (1 << 30)), 16 * MIB),
    "a busy table by a quiet one": (scattered(6000, 8 * MIB) + scattered(400, 96 * MIB, HEAP + 8 * MIB), 104 * MIB),
    "two hot lines": ([HEAP, STACK] * 9, 128),
    "a table beside a hot stack": (scattered(100, 64 * MIB) + [STACK] * 2000, 64 * MIB),
    "a hot table and some strays": (scattered(2000, 16 * KIB) + [HEAP + (i << 28) for i in range(1, 5)], 16 * KIB),
    "hot lines all over a heap": (scattered(200, 1 << 30) * 10, 200 * 64),
    "one line": ([HEAP] * 5, 64),
}


def test_footprints(program, load):
    samples = [tick(load["chase"], addr, tid=tid) for tid, (addresses, _) in enumerate(FOOTPRINTS.values(), 1)
               for addr in addresses]
    timed_trace(TRACE, program, [samples + [tick(load["chase"], addr, tid=99) for addr in scattered(4, MIB)]])
    found = {int(row["tid"]): row["footprint"] for row in rows(TRACE, "tid", "-F", "footprint")}
    assert found.pop(99) == ""
    assert {name: int(found[tid]) for tid, name in enumerate(FOOTPRINTS, 1)} == pytest.approx(
        {name: size for name, (_, size) in FOOTPRINTS.items()}, rel=0.2)


def test_a_base_names_its_object_and_no_element(program, load):
    table = BASE + int(re.search(r"(\w+) B table", run("nm", program).stdout)[1], 16)
    timed_trace(TRACE, program, [[tick(load["sum"], table, addr_kind=3)] * 40])
    [row] = rows(TRACE, "object,addr_kind,addr,dcacheline,page,symbol_daddr", "-F", "footprint")
    assert (row["object"], row["addr_kind"], row["footprint"]) == ("table", "base only", "")
    assert {row[key] for key in ("addr", "dcacheline", "page", "symbol_daddr")} <= {"", "[unknown]"}


def test_first_screen(program, load):
    timed_trace(TRACE, program, [[tick(load["chase"], addr) for addr in scattered(600, 8 * MIB)]
                                 + [tick(load["sum"], addr) for addr in scattered(200, 16 * KIB, STACK)]],
                unsampled_time=[{"kernel": 200 * MILLISECOND, "page_faults": 1234}])
    screen = memrep().stdout
    assert "1.000 s of CPU time" in screen and "1,234 page faults" in screen
    assert re.search(r"Kernel: not sampled +0.200 +20.00%", screen)
    assert re.search(r"60.00% +0.600 +[78]\.\d MiB +L2 +chase +waits", screen)
    assert re.search(r"20.00% +0.200 +1[56](\.\d)? KiB +none +sum +waits", screen)
    assert re.search(r"60.00% .* node.next in anon +chase", screen)
    assert "L1 32 KiB, L2 512 KiB, L3 32 MiB" in " ".join(screen.split()) and not re.search("L1 hit|RAM|atency", screen)


@pytest.mark.needs("zydis")
@pytest.mark.parametrize("function, size, kinds", [
    ("chase", 64 * MIB, ["pointer-chase"]), ("chase", 256 * KIB, []), ("divide_along", 64 * MIB, []),
    ("sum", 64 * MIB, [])])
def test_time_on_a_load_is_a_finding_only_on_evidence(program, load, function, size, kinds):
    timed_trace(TRACE, program, [[tick(load[function], addr) for addr in scattered(300, size)]
                                 + [tick(load["sum"] - 1)] * 100], unsampled_time=[{"kernel": 100 * MILLISECOND}])
    findings = view("advise")
    assert [row["kind"] for row in findings] == kinds
    assert all(row["share"] == "60.00" for row in findings)


@pytest.fixture
def halves(program, load):
    """By cost the sum is ahead, and by time the chase."""
    ticks = [tick(load["chase"], HEAP)] * 80 + [tick(load["sum"], HEAP, activity=i % 2) for i in range(20)]
    accesses = ([access(load["chase"], HEAP, data_src("RAM"), 300)] * 10
                + [access(load["chase"], HEAP, data_src("L2"), 10)] * 100
                + [access(load["sum"], HEAP, data_src("RAM"), 300)] * 100)
    return ticks, accesses


@pytest.mark.parametrize("files", [1, 2])
def test_measured_time_is_shared_among_an_instructions_levels(program, halves, files):
    if files == 1:
        inputs = ["-i", timed_trace(TRACE, program, halves, [TIMER, SIMULATED])]
    else:
        copy = Path("elsewhere").absolute()
        copy.write_bytes(program.read_bytes())
        inputs = ["-i", timed_trace(Path("a"), program, halves[:1]),
                  "-i", timed_trace(Path("b"), copy, halves[1:], [SIMULATED])]
    joined = [row for row in view(*inputs, "--sort=sym,mem", "-F", "seconds") if row["event"] == SIMULATED["name"]]
    assert [(row["sym"], row["mem"], float(row["seconds"])) for row in joined] == [
        ("chase", "Local RAM hit", 0.06), ("chase", "L2 hit", 0.02), ("sum", "Local RAM hit", 0.01)]
    screen = memrep(*inputs).stdout
    assert "0.100 s of CPU time" in screen and re.search(r"Local RAM hit +0.070 +70.00%", screen)


@pytest.mark.needs("zydis")
def test_advice_ranks_by_measured_time(program, load, halves):
    accesses = [access(load["chase"], HEAP, data_src("RAM"), 300)] * 10 + halves[1][-100:]
    timed_trace(TRACE, program, [halves[0], accesses], [TIMER, SIMULATED])
    assert [(row["kind"], row["sym"], row["share"]) for row in view("advise")] == [("pointer-chase", "chase", "80.00")]


@pytest.mark.needs("zydis")
@pytest.mark.parametrize("files, outcomes", [
    (1, [{"kind": 0}, {"kind": 11, "text": "the second run was interrupted"}]),
    (1, [{"kind": 0}, {"kind": 5, "text": "a child got SIGILL"}]),
    (1, []),
    (2, [{"kind": 1, "value": 2}]),
    (2, [{"kind": 3}]),
])
def test_a_part_of_a_simulation_is_not_joined(program, load, files, outcomes):
    """It ended while the chase still fitted in L2."""
    ticks = [tick(load["chase"], address) for address in scattered(200, 1 << 30)]
    accesses = [access(load["chase"], HEAP, data_src("L2"), 10)] * 1000
    alone = ["-i", timed_trace(Path("a"), program, [ticks])]
    if files == 1:
        inputs = ["-i", timed_trace(TRACE, program, [ticks, accesses], [TIMER, SIMULATED], outcomes=outcomes)]
    else:
        inputs = [*alone, "-i", timed_trace(Path("b"), program, [accesses], [SIMULATED], outcomes=outcomes)]
    screen = memrep(*inputs)
    assert "not joined" in screen.stderr and "L2 hit" not in screen.stdout
    assert screen.stdout.split("CPU time, measured")[1] == memrep(*alone).stdout.split("CPU time, measured")[1]
    found, expected = ([(row["kind"], row["evidence"]) for row in view("advise", *each)] for each in (inputs, alone))
    assert found == expected != []


def test_timed_and_simulated_samples_have_their_own_nodes(program, load):
    halves = [[tick(load["chase"], HEAP, cpu=1)], [access(load["chase"], HEAP, data_src("L2"), 10, cpu=1)]]
    timed_trace(TRACE, program, halves, [TIMER, SIMULATED], cpus=[{"cpu": 1}, {"cpu": 1, "node": 3, "of_model": 1}])
    assert [row["node"] for row in view("--sort=node")] == ["0", "3"]


def test_runs_of_other_code_are_not_joined_silently(program, load, halves):
    timed_trace(TRACE, program, [halves[0], halves[1][-100:]], [TIMER, SIMULATED])
    assert "only 11% of the time" in memrep("--sort=sym").stderr
