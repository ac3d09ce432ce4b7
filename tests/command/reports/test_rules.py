"""Each rule of advise: its kind, its figures and its remedy, and the innocents that it must leave alone."""

import random

import pytest
from harness import WORKLOADS, build, memrec, memrep, view
from machine import needs
from perfdata import data_src
from synthetic import HEAP, SIMULATED, access, first_loads, tick, timed_trace

SOURCE = WORKLOADS / "faults_by_kind.c"


def line_of(mark):
    return next(f"{SOURCE.name}:{number}" for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
                if f"/* {mark} */" in text)


@pytest.fixture(scope="module")
def simulate(tmp_path_factory):
    program = build(SOURCE, tmp_path_factory.mktemp("kinds"))

    def findings(case):
        memrec("--cache=l1=32K:8,l2=128K:8,l3=1M:16,line=64,tlb2=256,thp=never", "-c", 500, program, case)
        return view("advise")
    return findings


@needs("valgrind", "zydis")
@pytest.mark.parametrize("case, kind, why, remedy", [
    ("short_column", "large-stride", "640 bytes at a time, a row of 80 elements of 8 bytes, over about 1,200 rows",
     f"Swap the loop at {line_of('inner')} with the loop at {line_of('outer')}"),
    ("transpose", "large-stride", "a row of 700 elements of 4 bytes", "Work in tiles of 64 by 64"),
    ("unrolled_fields", "sparse-line", "8 bytes of each step of 224", "Split struct body"),
    ("one_set", "set-conflict", "32 lines that are 4,096 bytes apart", "struct channel by 64 bytes, from 4,096"),
    ("gather", "random-access", "addresses that are scattered", "rounds ahead"),
    ("probe", "random-access", "probes a hash table", "prefetch all their buckets"),
    ("padded", "fat-struct", "has 48 bytes, 21 of them padding", "makes it 32 bytes"),
    ("two_passes", "repeated-pass", "2 loops pass over the same", "Fuse"),
    ("straddle", "split-line", "100% of its accesses of 4 bytes", "Put 2 bytes of padding"),
    ("churn", "page-churn", "faulted in again", "Allocate the memory once"),
    ("far_updates", "tlb", "need a page walk", "MADV_HUGEPAGE"),
    ("neighbour", "false-sharing", ".done", ".step, which the threads only read, away from"),
])
def test_one_cause_gives_one_finding_with_its_remedy(simulate, case, kind, why, remedy):
    [finding] = simulate(case)
    assert finding["kind"] == kind and why in finding["evidence"] and remedy in finding["advice"]
    assert 3 <= float(finding["gain"]) <= float(finding["share"])


@needs("valgrind", "zydis")
@pytest.mark.parametrize("case", ["callee_uses_rest", "same_pass", "touch_once"])
def test_innocents_get_none(simulate, case):
    assert simulate(case) == []


@pytest.fixture(scope="module")
def waits(tmp_path_factory):
    return build(WORKLOADS / "waits.c", tmp_path_factory.mktemp("waits"), "-fPIE", "-pie")


def in_time(ticks):
    return [[{**sample, "time": 1000 + i} for i, sample in enumerate(ticks)]]


@needs("zydis")
def test_a_timer_gets_its_strides_from_the_code(waits, tmp_path):
    chance, load = random.Random(1), first_loads(waits)
    column = [tick(load["sum_columns"], HEAP + 8000 * chance.randrange(1000) + 8 * chance.randrange(1000))
              for _ in range(200)]
    sparse = [tick(load["sum_masses"], HEAP + (1 << 30) + 128 * chance.randrange(1 << 17))
              for _ in range(100)]
    rows = view("advise", "-i", timed_trace(tmp_path / "t", waits, in_time(column + sparse)))
    assert [(row["kind"], row["sym"]) for row in rows] == [("large-stride", "sum_columns"),
                                                           ("sparse-line", "sum_masses")]
    assert "a row of 1,000 elements" in rows[0]["evidence"] and "8 bytes of each step of 128" in rows[1]["evidence"]


@pytest.mark.parametrize("sweeps, kinds", [(1, []), (4, ["page-churn"])])
def test_a_timers_faults_are_churn_only_if_they_come_back(waits, tmp_path, sweeps, kinds):
    """They are far apart and seen twice, as those of huge pages are."""
    faults = [tick(first_loads(waits)["sum"], HEAP + (2 << 20) * (i // 2), activity=1) for i in range(80)] * sweeps
    assert [row["kind"] for row in view("advise", "-i", timed_trace(tmp_path / "t", waits, in_time(faults)))] == kinds


@needs("zydis")
@pytest.mark.parametrize("chasing, gain, words", [(500, 45, "about 2 times faster"), (100, 9, "about 10% faster"),
                                                  (30, None, "There is no finding")])
def test_the_gain_is_told_as_a_speed_up_and_a_small_one_is_no_finding(waits, tmp_path, chasing, gain, words):
    load = first_loads(waits)
    ticks = [tick(load["chase"], HEAP + 64 * line) for line in random.Random(1).sample(range(1 << 17), chasing)]
    trace = timed_trace(tmp_path / "t", waits, in_time(ticks + [tick(load["sum"])] * (1000 - chasing)))
    assert [float(row["gain"]) for row in view("advise", "-i", trace)] == [gain] * bool(gain)
    assert words in memrep("advise", "-i", trace).stdout


@needs("zydis")
def test_without_time_the_gain_is_unknown(waits, tmp_path):
    loads = [access(first_loads(waits)["chase"], HEAP + 64 * line, data_src("RAM"), 300)
             for line in random.Random(1).sample(range(1 << 17), 100)]
    trace = timed_trace(tmp_path / "t", waits, in_time(loads), [SIMULATED])
    assert [(row["kind"], row["gain"]) for row in view("advise", "-i", trace)] == [("pointer-chase", "")]
    assert "faster" not in memrep("advise", "-i", trace).stdout
