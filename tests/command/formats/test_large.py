"""The short cuts that large files take, summed chunks and stripes that are read ahead, change no result."""

import collections
import random

import pytest
from harness import memrep, rows
from perfdata import Writer, data_src

PID, CODE, SAMPLES = 50, 0x400000, 150_000
LEVELS = {data_src(name): f"{name} hit" for name in ("L1", "L2", "L3")}


def counted(trace, *argv):
    return {(row["mem"], row["dso"]): (int(row["samples"]), int(row["weight"] or 0))
            for row in rows(trace, "mem,dso", *argv)}


@pytest.fixture(scope="module", name="large")
def fixture_large(tmp_path_factory):
    """Three chunks. The code is replaced in the middle of the second, and by the third's last sample."""
    trace, chance = tmp_path_factory.mktemp("large") / "perf.data", random.Random(1)
    truth, loads = collections.defaultdict(lambda: (0, 0)), {0: "first", 100_000: "second", SAMPLES - 1: "third"}
    with Writer(str(trace), [("cpu/mem-loads/P", 0x1CD)]) as w:
        for index in range(SAMPLES):
            time = 1000 + 10 * index
            if index in loads:
                binary = loads[index]
                w.mmap(time, PID, CODE, 0x1000, 0, f"/absent/{binary}", 5)
            if index % 7001 == 0:
                w.round()
            source, weight = chance.choice(list(LEVELS)), chance.randrange(1, 70_000)
            # An address that looks like a sample's header, to mislead the read-ahead.
            w.sample(time, PID, PID, CODE + chance.randrange(300), 9 | 2 << 32 | 80 << 48, source, weight=weight)
            samples, cycles = truth[LEVELS[source], binary]
            truth[LEVELS[source], binary] = samples + 1, cycles + weight
    return trace, dict(truth)


@pytest.mark.parametrize("jobs", ["-j1", "-j3"])
def test_both_formats_give_the_truth(large, tmp_path, jobs):
    trace, truth = large
    assert counted(trace, jobs) == truth
    memrep("export", "--to=memrec", "-i", trace, "-o", tmp_path / "own.data")
    assert counted(tmp_path / "own.data", jobs) == truth


def test_many_rows_are_in_order_and_aligned(tmp_path):
    """Only some rows are measured, and the longest label and the largest sum are each in one."""
    trace, chance = tmp_path / "perf.data", random.Random(2)
    truth, samples = collections.Counter(), collections.Counter()
    with Writer(str(trace), [("cpu/mem-loads/P", 0x1CD)]) as w:
        for index in range(25_000):
            addr = 0xFFFF << 40 if index == 12_345 else 8 + 8 * chance.randrange(100_000)
            weight = 10**9 if index == 23_456 else chance.randrange(1, 4)
            w.sample(1000 + index, PID, PID, CODE, addr, data_src("L1"), weight=weight)
            truth[addr] += weight
            samples[addr] += 1
    for jobs in ("-j1", "-j3"):
        lines = [line for line in memrep("-i", trace, "--sort=symbol_daddr,pid", jobs).stdout.splitlines()
                 if line.endswith(f" {PID}")]
        assert len({len(line) for line in lines}) == 1
        assert [(int(line.split()[3], 16), int(line.split()[2])) for line in lines] == sorted(
            truth.items(), key=lambda row: (-row[1], -samples[row[0]], row[0]))


def test_damage_costs_only_the_samples_that_it_covers(large, tmp_path):
    damaged = bytearray(large[0].read_bytes())
    places = [1 << 20, (3 << 20) + 77, (8 << 20) - 400]
    for start in places:
        damaged[start:start + 800] = bytes(800)
    (tmp_path / "perf.data").write_bytes(damaged)
    results = [counted(tmp_path / "perf.data", jobs) for jobs in ("-j1", "-j3")]
    assert results[0] == results[1]
    lost = SAMPLES - sum(samples for samples, _ in results[0].values())
    assert 9 * len(places) <= lost <= 11 * len(places)  # a sample has 80 bytes
    assert "damaged" in memrep("-i", tmp_path / "perf.data", "--sort=mem").stderr
