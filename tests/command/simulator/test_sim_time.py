"""Modelled time: what real loops take under the simulator, and what it sees of pages and prefetches."""

import collections

import pytest
from harness import WORKLOADS, build, memrep, rows, simulate, totals
from machine import needs

pytestmark = [needs("valgrind", "4k-pages"), pytest.mark.once]

# A cycle is a nanosecond.
CACHE = ("--cache=l1=32K:8,l2=256K:8,l3=1M:16,line=64,latency=4:14:50:250,tlb2=256,tlb-latency=7:50,mhz=1000,"
         "overlap=10:10,fault=2000:100000,thp=madvise")
STEPS = 1 << 16


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    program = build(WORKLOADS / "sim_time.c", tmp_path_factory.mktemp("time"), "-O2")

    def run(*options):
        trace = tmp_path_factory.mktemp("trace") / "memrec.data"
        simulate(CACHE, "--no-heap", "-c1000", "-o", trace, *options, program)
        return trace
    return run


@pytest.fixture(scope="module")
def trace(record):
    return record()


def cycles(trace, sort="sym", *filters):
    """{key: (cycles, stalled cycles)} over loads and stores."""
    sums = collections.defaultdict(lambda: (0, 0))
    for row in rows(trace, sort, "-F", "seconds,stall", *filters):
        time = float(row["seconds"] or 0) * 1e9
        sums[row[sort]] = sums[row[sort]][0] + time, sums[row[sort]][1] + time * float(row["stall"] or 0) / 100
    return sums


def shares(trace, function, key):
    periods = totals(trace, key, "-S", function, "-F", "period", column="period")
    return {value: period / sum(periods.values()) for value, period in periods.items()}


def test_misses_overlap_unless_they_depend_on_each_other(trace):
    taken = cycles(trace)
    assert taken["chase"][0] / STEPS == pytest.approx(250 + 50, rel=0.1)
    assert taken["gather"][0] / STEPS == pytest.approx(250 / 10, rel=0.3)
    assert taken["chase"][1] / taken["chase"][0] > 0.95


def test_hits_lose_no_time_and_arithmetic_takes_some(trace):
    taken = cycles(trace)
    assert taken["stay_in_l1"][0] > 16 * STEPS and taken["stay_in_l1"][1] / taken["stay_in_l1"][0] < 0.01
    assert taken["multiply"] == (pytest.approx(3 * 16 * STEPS, rel=0.1), 0)


def test_huge_pages_save_the_walks_if_the_kernel_would_give_them(record, trace):
    assert shares(trace, "chase_in_huge_pages", "tlb")["L1 hit"] > 0.99
    assert cycles(trace)["chase_in_huge_pages"][0] / STEPS == pytest.approx(250, rel=0.1)
    assert shares(record(f"{CACHE},thp=never"), "chase_in_huge_pages", "tlb")["L2 miss"] > 0.9


@needs("x86-64")
def test_prefetches_and_non_temporal_stores_are_seen(trace):
    assert shares(trace, "chase_with_prefetch", "prefetched")["Yes"] > 0.9
    assert cycles(trace)["chase_with_prefetch"][0] / STEPS < 250 / 5
    assert shares(trace, "store_past_the_caches", "mem").get("L1 hit", 0) < 0.05


def test_each_new_page_faults(trace):
    assert cycles(trace, "activity", "-S", "touch_new_pages")["page fault"][0] == pytest.approx(1000 * 2000, rel=0.1)
    assert cycles(trace, "activity", "-S", "make_lines")["page fault"][0] == pytest.approx(
        4096 * 2000 + 8 * 100000, rel=0.1)


@pytest.mark.parametrize("function, kind", [("make_lines", "cold"), ("chase", "capacity"),
                                            ("fill_one_set", "conflict")])
def test_misses_are_classified(trace, function, kind):
    assert shares(trace, function, "miss_kind")[kind] > 0.95


def test_misses_are_sampled_more_densely_and_count_no_more(trace):
    samples, periods = (totals(trace, "sym", "-F", "period", column=column) for column in ("samples", "period"))
    assert periods["chase"] == pytest.approx(STEPS, rel=0.02) and periods["gather"] == pytest.approx(STEPS, rel=0.02)
    assert periods["stay_in_l1"] == pytest.approx(16 * STEPS, rel=0.02)
    assert samples["gather"] / STEPS > 10 * samples["stay_in_l1"] / (16 * STEPS)


def test_ldlat_keeps_only_slower_loads(record):
    slow = record("--ldlat=100", "-t", "load")
    assert min(map(int, totals(slow, "local_weight").keys() - {""})) >= 100
    assert totals(slow, "sym", "-F", "period", column="period")["chase"] == pytest.approx(STEPS, rel=0.1)


@pytest.mark.parametrize("types, view", [("load", []), ("load,store", ["--sort=sym", "--format=csv"])])
def test_a_threshold_that_no_load_reaches_is_named(types, view):
    said = simulate("--no-heap", "--ldlat=60000", "-c100", "-t", types, "true").stderr
    assert "threshold of 60,000 cycles: lower --ldlat" in said and "lower -c" not in said
    done = memrep(*view)
    assert "threshold of 60,000 cycles" in " ".join((done.stdout + done.stderr).split())


def test_time_is_the_same_in_every_run(record):
    assert cycles(record()) == cycles(record())
