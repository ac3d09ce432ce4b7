"""memrep on synthetic perf.data files with Arm SPE packets."""

import pytest
from harness import memrep, rows, totals

import spedata as spe
from spedata import operation

A, B, C = (10, 10), (10, 11), (20, 20)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "perf.data"


def by_latency(path, key):
    """The tests number their samples by latency."""
    return {int(row["local_weight"]): row[key] for row in rows(path, f"local_weight,{key}")}


def messages(path):
    done = memrep("-i", path)
    return done.stdout + done.stderr


@pytest.mark.parametrize("form", ["file", "big-endian", "pipe"])
def test_neoverse_sources(path, form):
    expected = {0: ("L1 hit", "None"), 8: ("L2 hit", "None"), 9: ("L2 hit", "Peer"), 10: ("L3 hit", "Peer"),
                11: ("L3 hit", "Hit"), 12: ("L3 hit", "Peer"), 13: ("Remote hit", "Peer"),
                14: ("Local RAM hit", "None")}
    with spe.Writer(path, big_endian=form == "big-endian") as out:
        out.packets(b"".join(operation(5, source=source, latency=source + 1) for source in expected))
        out.packets(operation(6, kind=spe.OTHER) + operation(7, kind=spe.BRANCH))
    if form == "pipe":
        path.write_bytes(spe.as_pipe(path.read_bytes()))
    assert totals(path, "local_weight,mem,snoop") == {(str(s + 1), *named): 1 for s, named in expected.items()}
    assert {row["event"] for row in rows(path, "mem")} == {"arm_spe_0//"}


def test_levels_without_a_known_source(path):
    missed = spe.L1 | spe.L1_REFILL
    cases = [(0, "N/A"), (spe.L1, "L1 hit"), (missed, "L1 miss"), (missed | spe.LLC, "L3 hit"),
             (missed | spe.LLC | spe.LLC_MISS, "L3 miss"), (missed | spe.LLC_MISS | spe.REMOTE, "Remote hit")]
    for midr, source in (spe.NEOVERSE_N1, None), (spe.NEOVERSE_N1, 5), (spe.AMPERE_ONE, 0):
        with spe.Writer(path, midr=midr) as out:
            for n, (events, _) in enumerate(cases, 1):
                out.packets(operation(n, events=events, source=source, latency=n))
        assert by_latency(path, "mem") == {n: level for n, (_, level) in enumerate(cases, 1)}


def test_each_cpu_has_its_own_sources(path):
    with spe.Writer(path, cores=[spe.AMPERE_ONE, spe.NEOVERSE_N1]) as out:
        for cpu in 0, 1:
            out.packets(operation(1, source=8), cpu)
    assert totals(path, "cpu,mem") == {("0", "N/A"): 1, ("1", "L2 hit"): 1}


def test_stores_atomics_and_tlb(path):
    with spe.Writer(path) as out:
        out.packets(operation(1, kind=spe.STORE, source=0, events=spe.L1 | spe.TLB))
        out.packets(operation(2, kind=spe.ATOMIC, source=0, events=spe.TLB | spe.TLB_WALK))
    assert totals(path, "mem,locked,tlb") == {("N/A", "No", "L1 or L2 hit"): 1, ("L1 hit", "Yes", "Walker miss"): 1}


def test_threads(path):
    with spe.Writer(path) as out:
        for pid, tid in A, B, C:
            out.comm(1, pid, tid, f"thread{tid}")
        out.started(10, 0, A)
        out.switch(20, 0, A, out=True)
        out.switch(30, 0, B)
        out.switch(10, 1, A, out=True, other=C)
        out.switch(10, 2, A)
        out.on_cpu(20, 2, A, 2, body=out.pack("QQ", 1, 5))  # LOST
        out.switch(30, 2, B)
        for n, (cpu, ticks) in enumerate([(0, 15), (0, 35), (1, 15), (2, 35), (0, 5), (0, 25), (2, 15), (3, 15)], 1):
            out.packets(operation(ticks, latency=n), cpu, tid=10)
        out.packets(operation(15, latency=9, context=11))
        out.packets(operation(15, latency=10, context=4000))  # as the host of a container numbers it
        out.packets(operation(latency=11), cpu=-1, tid=20)
        out.packets(operation(latency=12), cpu=1)
    names = by_latency(path, "comm")
    assert {n: name for n, name in names.items() if name.startswith("thread")} == {
        1: "thread10", 2: "thread11", 3: "thread20", 4: "thread11", 9: "thread11", 10: "thread10", 11: "thread20",
        12: "thread20"}
    assert len(names) == 12


@pytest.mark.parametrize("wrap", [0, 1 << 32])
def test_time_orders_samples_among_mappings(path, wrap):
    with spe.Writer(path, short_counter=wrap and (wrap - 5, wrap - 1)) as out:
        out.started(0, 0, A)
        out.mmap(spe.time_of(wrap), 10, 0x400000, 0x2000, 0, "/absent/old", prot=5)
        out.mmap(spe.time_of(wrap + 100), 10, 0x400000, 0x2000, 0, "/absent/new", prot=5)
        out.packets(operation(99, latency=1) + operation(101, latency=2))
    assert by_latency(path, "dso") == {1: "old", 2: "new"}


def test_records_across_pieces_and_blocks(path):
    stream = b"".join(operation(n + 1, latency=n % 5 + 1) for n in range(20000))
    with spe.Writer(path) as out:
        for start, end in (0, 13), (13, 1001), (1001, len(stream)):
            for cpu in 0, 1:
                out.packets(stream[start:end], cpu)
    for jobs in 1, 3:
        assert totals(path, "local_weight", "--jobs", jobs) == {str(n): 8000 for n in range(1, 6)}
    assert totals(path, "cpu", "--fields=period", column="period") == {"0": 20000 * 1024, "1": 20000 * 1024}
    assert "none lost" in messages(path)


def test_damage_is_counted_once(path):
    good = operation(1)
    with spe.Writer(path) as out:
        out.packets(good + b"\xff\xfe" + good + good[:12])
        out.packets(good, gap=4096)
        out.flags(spe.TRUNCATED | spe.PARTIAL)
        out.packets(good[:9] + good, cpu=1)
    assert sum(totals(path, "mem").values()) == 4
    assert "3 truncations" in messages(path)


def test_cut_file_keeps_its_whole_records(path):
    with spe.Writer(path) as out:
        out.packets(operation(1, source=8) * 10)
        end = out.file.tell()
    path.write_bytes(path.read_bytes()[:end - 20])
    assert totals(path, "mem") == {"N/A": 9}
    assert "does not name its CPU" in messages(path)


def test_other_traces_are_skipped(path):
    with spe.Writer(path, kind=1) as out:
        out.packets(operation(1))
        out.packets(operation(2))
    done = memrep("-i", path)
    assert (done.stdout + done.stderr).count("bytes of Intel PT trace data") == 1
