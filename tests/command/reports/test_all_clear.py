"""c2c and advise find sharing however it is run and sampled, and say what they could not see."""

import os
from pathlib import Path

import pytest
from harness import WORKLOADS, build, memrep, simulate, view, view_json
from machine import needs
from perfdata import Writer, data_src
from synthetic import PID, SIMULATED, access, timed_trace

pytestmark = pytest.mark.once
simulated = needs("valgrind")

TRACE, EVENTS, LINE = "memrec.data", [("loads", 0x1CD), ("stores", 0x2CD)], 0x7F0000001000
HITM, STORE, L1 = data_src("L3", hitm=True), data_src("L1", store=True), data_src("L1")
CLEAN = {"advise": "No rule found a fault", "c2c": "No sample shows threads taking"}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    return {name: build(WORKLOADS / f"{name}.c", folder) for name in ("contests", "processes", "stray_read")}


def shares(*argv):
    return {row["kind"]: row["share"] for row in view_json("advise", *argv)["rows"]}


@simulated
@pytest.mark.parametrize("contest, cores, least", [
    ("near 2 200000 1", 64, 90), ("eager 2 200000 1", 64, 90), ("near 2 200000 1", 1, 90), ("near 130 30000 1", 3, 90),
    ("eager 4 10000 30", 64, 80), ("late 2 50000 1", 64, 25)])
def test_short_and_crowded_contests_are_false_sharing(programs, contest, cores, least):
    simulate(f"--cache=cores={cores}", programs["contests"], *contest.split())
    found = shares()
    assert set(found) == {"false-sharing"} and found["false-sharing"] > least


@simulated
@pytest.mark.parametrize("contest", ["padded 2 200000 1", "lent 4 20000 20", "read 3 300000 1"])
def test_hand_offs_are_not(programs, contest):
    simulate("-c300", programs["contests"], *contest.split())
    assert "slots" not in {row["object"] for row in view("c2c")}


@pytest.mark.once
@simulated
@pytest.mark.parametrize("period", [50, 1000, 30000])
def test_a_rare_read_of_both_halves_leaves_sharing_false(programs, period):
    simulate("-c", period, programs["stray_read"])
    assert set(shares()) == {"false-sharing"}


@simulated
def test_each_input_has_its_own_line_size(tmp_path):
    (tmp_path / "apart.c").write_text("""#include <pthread.h>
        _Alignas(128) volatile long slots[16], cells[1 << 18][8];
        void *count(void *at) { for (int i = 0; i < 1000000; i++) slots[(long)at]++; return 0; }
        void skim(void) { for (int i = 0; i < 1 << 20; i++) cells[i % (1 << 18)][0]; }
        int main(void) { pthread_t t; pthread_create(&t, 0, count, (void *)8); count(0); pthread_join(t, 0); skim(); }
        """)
    program = build(tmp_path / "apart.c", tmp_path, "-fno-inline")
    for line in 32, 128:
        simulate(f"--cache=line={line},l2=128K:8,l3=1M:16", "-o", line, program)
    for name in "advise", "c2c":
        assert view(name, "-i", 32, "-i", 128) == view(name, "-i", 128, "-i", 32)
    assert set(shares("-i", 32, "-i", 128)) == {"false-sharing", "sparse-line"}
    assert [row["offsets"] for row in view("c2c", "-i", 32, "-i", 128) if row["object"] == "slots"] == ["0, 64"]


def on_one_cpu():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


@pytest.mark.once
@simulated
@pytest.mark.parametrize("case, host", [
    ("anonymous before near", None), ("anonymous before near", on_one_cpu), ("sysv before logged", None),
    ("file after near", None), ("file exec near", on_one_cpu), ("memfd before killed", None),
    ("zero before stopped", None)])
def test_processes_contend_as_threads_do(programs, case, host):
    simulate("-c300", programs["processes"], *case.split(), preexec_fn=host)
    found = shares()
    assert set(found) == {"false-sharing"} and found["false-sharing"] > 50
    assert [row["offsets"] for row in view("c2c")] == ["0, 8"]
    assert "2 threads of 2 processes" in view("advise")[0]["evidence"]


@simulated
@pytest.mark.parametrize("case", ["private before near", "read-only before near", "anonymous after near",
                                  "sysv after near", "zero after near", "anonymous before padded"])
def test_processes_that_keep_apart_get_a_clean_bill(programs, case):
    simulate("-c300", programs["processes"], *case.split())
    assert CLEAN["c2c"] in memrep("c2c").stdout and "between processes" not in memrep("advise").stdout


@simulated
def test_a_buffer_that_processes_lend_each_other_misses_without_contention(programs):
    simulate("-c300", programs["processes"], "anonymous", "before", "lent")
    assert CLEAN["c2c"] in memrep("c2c").stdout
    misses = {row["miss_kind"]: int(row["period"]) for row in view("report", "--sort=miss_kind", "-t", "load",
                                                                   "--fields=miss_kind,period")}
    assert misses["coherence"] == pytest.approx(99 * 128, rel=0.1)  # the lines of all fills but the first


def test_an_older_simulators_trace_gives_no_clean_bill_to_memory_that_processes_share(programs):
    loads = [access(0, LINE + 8 * n, L1, 4, pid=PID + n, tid=PID + n) for n in (0, 1)]
    timed_trace(Path(TRACE), programs["processes"], [loads * 1000], [SIMULATED], more_mappings=[
        {"time": 3, "pid": PID + n, "start": LINE, "size": 4096, "flags": 11, "inode": 7, "path": "/dev/shm/x"}
        for n in (0, 1)])
    for name, clean in CLEAN.items():
        text = " ".join(memrep(name).stdout.split())
        assert "2 processes use writable shared memory" in text and clean not in text
        assert "between processes" in memrep(name, "--format=csv", "-t", "load").stderr
        assert any("between processes" in gap["reason"] for gap in view_json(name)["not_evaluated"])
    memrep("html", "-o", "page.html")
    with open("page.html", encoding="utf-8") as page:
        assert page.read().count("sharing between processes") == 2


def use(w, tid, addr, count, period=1000, stores=True):
    for _ in range(count):
        w.sample(100, 1, tid, 0x1000, addr, HITM, weight=100, period=period)
        if stores:
            w.sample(100, 1, tid, 0x1000, addr, STORE, event=1, period=period)


@pytest.mark.parametrize("count", [5, 20, 2000])
@pytest.mark.parametrize("period", [1, 1000, 10 ** 7])
def test_a_stray_sample_decides_nothing(count, period):
    with Writer(TRACE, EVENTS) as w:
        use(w, 1, LINE, count)
        use(w, 2, LINE + 8, count)
        w.sample(100, 1, 1, 0x1000, LINE + 8, STORE, event=1, period=period)
    assert [row["verdict"] for row in view("c2c")] == ["false sharing"]


def test_fields_that_all_threads_write_are_shared_truly_however_uneven():
    with Writer(TRACE, EVENTS) as w:
        for tid in range(1, 4):
            for offset, count in (0, 300), (8, 40 * tid), (16, 9):
                use(w, tid, LINE + offset, count)
    assert [row["verdict"] for row in view("c2c")] == ["true sharing"]


def test_shares_and_verdicts_go_by_period():
    for name, period, count in ("fine", 10, 90), ("coarse", 8100, 10):
        with Writer(name, EVENTS) as w:
            for tid in 1, 2:
                use(w, tid, LINE + 64 * period + 8 * tid, count, period)
    assert [(row["contended"], row["share"]) for row in view("c2c", "-i", "fine", "-i", "coarse")] == [
        ("20", "98.90"), ("180", "1.10")]
    with Writer(TRACE, EVENTS) as w:
        for tid in 1, 2:
            use(w, tid, LINE, 50, period=10)
            use(w, tid, LINE + 8 * tid, 50, period=10000)
    assert [row["verdict"] for row in view("c2c")] == ["false sharing"]


@pytest.mark.parametrize("period, kinds", [(100, set()), (10000, {"tlb"})])
def test_a_rules_threshold_goes_by_period(period, kinds):
    with Writer(TRACE, EVENTS) as w:
        for i in range(100):
            missed = i < (50 if period == 100 else 10)
            w.sample(100, 1, 1, 0x1000, LINE, data_src("L2", tlb_miss=missed), weight=20,
                     period=period if missed else 1000)
    assert set(shares()) == kinds


def test_what_no_finding_explains_comes_last():
    with Writer(TRACE, EVENTS) as w:
        for tid in 1, 2:
            use(w, tid, LINE + 8 * tid, 15)
        w.mmap(1, 1, 0x10000, 4096, 0, "/data/table")
        for _ in range(100):
            w.sample(100, 1, 1, 0x1000, 0x10000, L1, weight=10)
    found = view_json("advise")
    assert found["rows"][0]["share"] == 75 and found["unexplained"] == [{"share": 25}]
    assert [(row["object"], row["share"]) for row in found["unexplained_objects"]] == [("table", 25)]
    assert memrep("advise").stdout.splitlines()[-3:] == [
        "Unexplained: 25.0% of the memory cost", "Functions: [unknown] 25.0%", "Data: table 25.0%"]
    assert "Unexplained: 25.0%" in memrep("advise", "--format=csv").stderr
    assert view_json("advise", "--percent-limit=80")["unexplained"] == [{"share": 100}]
    assert any("few samples" in text for name in CLEAN for text in view_json(name)["warnings"])


def test_a_rule_tells_how_much_it_had_to_leave_out():
    with Writer(TRACE, EVENTS) as w:
        w.mmap(1, 1, 0x1000, 4096, 0, "//anon", prot=7)
        for i in range(2000):
            w.sample(100, 1, 1, 0x1000, LINE, L1 if i % 4 else 0, weight=10)
    gaps = [gap for gap in view_json("advise")["not_evaluated"] if gap["kind"] == "pointer-chase"]
    assert [gap["share"] for gap in gaps] == [25, 100] and "JIT code" in gaps[1]["reason"]
    text = memrep("advise").stdout
    assert "tlb was not evaluated on 25.0% of the memory cost" in text and CLEAN["advise"] not in text


def test_contention_without_addresses_gets_no_clean_bill():
    with Writer(TRACE, EVENTS) as w:
        use(w, 1, 0, 1000)
    assert [(gap["kind"], gap["share"]) for gap in view_json("c2c")["not_evaluated"]] == [("contention", 100)]
    assert CLEAN["c2c"] not in memrep("c2c").stdout


def test_a_filter_that_leaves_nothing_is_no_fault_of_the_recording():
    with Writer(TRACE, EVENTS) as w:
        w.sample(1000, PID, PID, 0x1000, LINE, HITM, weight=100)
    result = memrep("c2c", "--tid=1")
    assert "not evaluated" in result.stdout
    assert "no sample passes the filters" in result.stderr and "record with" not in result.stderr
