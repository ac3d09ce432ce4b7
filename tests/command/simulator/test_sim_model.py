"""What the simulated machine makes of known patterns of access."""

import math
from collections import Counter

import pytest
from harness import WORKLOADS, build, simulate, totals
from machine import needs

pytestmark = [needs("valgrind"), pytest.mark.once]

CACHE = "--cache=l1=32K:8,l2=256K:8,l3=1M:16,line=64"
LINES = 1 << 17  # that each walk touches


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    program = build(WORKLOADS / "sim_patterns.c", tmp_path_factory.mktemp("patterns"))

    def run(group, *options):
        trace = tmp_path_factory.mktemp(group) / "memrec.data"
        simulate(CACHE, "-o", trace, *options, program, group)
        return trace
    return run


@pytest.fixture(scope="module")
def walks(record):
    return record("walk", "-c100")


@pytest.fixture(scope="module")
def sharing(record):
    return record("share")


def share(trace, function, key, value):
    assert sum(totals(trace, key, "-S", function).values()) > 500
    counts = totals(trace, key, "-S", function, "-F", "period", column="period")
    return counts.get(value, 0) / sum(counts.values())


def test_a_stream_is_prefetched_and_cheap(walks):
    assert share(walks, "forwards", "prefetched", "Yes") > 0.99
    assert share(walks, "scattered", "prefetched", "Yes") < 0.01
    assert share(walks, "columns", "prefetched", "Yes") < 0.01
    cycles, samples = totals(walks, "sym", column="weight"), totals(walks, "sym")
    assert cycles["forwards"] / samples["forwards"] < cycles["scattered"] / samples["scattered"] / 5


def test_the_prefetcher_can_be_turned_off(record):
    assert share(record("walk", "-c100", "--no-prefetch"), "forwards", "mem", "Local RAM hit") > 0.99


def test_samples_carry_size_stride_and_translation(walks):
    assert share(walks, "forwards", "access_size", "8") == 1
    for function, stride in ("forwards", "64"), ("backwards", "-32"), ("columns", "4096"):
        assert share(walks, function, "stride", stride) > 0.99
    assert share(walks, "forwards", "tlb", "L1 hit") > 0.95
    assert share(walks, "columns", "tlb", "L1 hit") < 0.01


def test_periods_add_up_and_levels_repeat(record, walks):
    def accesses(trace):
        return sum(totals(trace, "op", "--fields=period", column="period").values())

    assert accesses(walks) == pytest.approx(accesses(record("walk", "-c50000")), rel=1e-3)
    # The size of the environment moves the stack, and with it which accesses are drawn.
    first, again = Counter(totals(walks, "mem")), Counter(totals(record("walk", "-c100"), "mem"))
    assert first["Local RAM hit"] > 40000
    for level in first | again:
        assert abs(first[level] - again[level]) <= 6 * math.sqrt(first[level] + again[level])


@pytest.mark.parametrize("function", ["add_near", "write_flag", "read_flag"])
def test_a_line_that_threads_fight_over_is_contended(sharing, function):
    assert share(sharing, function, "snoop", "contended") > 0.5


@pytest.mark.parametrize("function", ["add_padded", "add_slice", "read_constant", "add_handed"])
def test_innocent_sharing_is_not(sharing, function):
    assert share(sharing, function, "snoop", "contended") < 0.01


def test_atomics_are_locked_and_cores_are_reused(sharing):
    assert share(sharing, "add_near", "locked", "Yes") > 0.99
    assert share(sharing, "add_padded", "locked", "Yes") == 0
    assert set(totals(sharing, "cpu")) == {"0", "1"}


def test_pages_are_placed_by_first_touch_until_unmapped(record):
    trace = record("place", "-c100", "--numa-nodes=2")
    assert share(trace, "scattered", "mem", "Remote RAM (1 hop) hit") > 0.99
    assert share(trace, "columns", "mem", "Local RAM hit") > 0.8
    assert share(trace, "first_touch", "cpu", "0") == share(trace, "scattered", "cpu", "1") == 1
