"""c2c's counts and verdicts, and diff, on synthetic and public recordings."""

import re

import native
import pytest
from harness import ROOT, memrec, memrep, shared, view, view_json
from machine import needs
from perfdata import COMMON, REGS_INTR, Writer, _padded, data_src

EVENTS, LINE = [("loads", 0x1CD), ("stores", 0x2CD)], 0x7F0000001000
HITM, REMOTE_HITM, STORE = data_src("L3", hitm=True), data_src("remote cache", hitm=True), data_src("L1", store=True)


def fight(w, tid, addr, pid=1, load=HITM, stores=20):
    for i in range(20):
        w.sample(100, pid, tid, 0x1000, addr, load, weight=100)
        if i < stores:
            w.sample(100, pid, tid, 0x1000, addr, STORE, event=1)


@pytest.mark.parametrize("offsets, stores, verdict", [
    ([0, 8], 20, "false sharing"), ([8, 8], 20, "true sharing"), ([0, 0, 32], 20, "both"), ([0, 8], 0, "unclear"),
    ([0], 20, "unclear")])
def test_verdicts(tmp_path, offsets, stores, verdict):
    with Writer(tmp_path / "t", EVENTS) as w:
        for tid, offset in enumerate(offsets, 1):
            fight(w, tid, LINE + offset, stores=stores)
    (row,) = view("c2c", "-i", tmp_path / "t")
    assert (row["line"], row["verdict"], row["threads"]) == (hex(LINE), verdict, str(len(offsets)))
    assert "so few samples" in memrep("advise", "-i", tmp_path / "t").stdout
    kinds = {row["kind"] for row in view("advise", "-i", tmp_path / "t")}
    assert kinds == {"both": {"false-sharing", "true-sharing"}, "unclear": set()}.get(
        verdict, {verdict.replace(" ", "-")})


def test_each_finding_on_a_line_names_its_own_bytes(tmp_path):
    with Writer(tmp_path / "t", EVENTS) as w:
        for tid in 1, 2:
            fight(w, tid, LINE)
            for _ in range(2):
                fight(w, tid, LINE + 32, stores=0)
    assert {row["kind"]: re.findall(rf"byte (\d+) of line {LINE:#x}", row["evidence"])
            for row in view("advise", "-i", tmp_path / "t")} == {"true-sharing": ["0"], "false-sharing": ["32", "0"]}


def test_a_hitm_from_power7s_own_chip_is_local(tmp_path):
    with Writer(tmp_path / "t", EVENTS, sample_type=COMMON | REGS_INTR, regs_intr=1 << 44, big_endian=True,
                arch="ppc64", cpuid="63,513") as w:
        for source in 5, 7, 7, 9, 11, 4:
            w.sample(1, 1, 1, 0x1000, LINE, 0x1E05080021, regs=[1 << 55 | source << 51 | 1 << 43 | 1])
    assert [(row["hitm_local"], row["hitm_remote"]) for row in view("c2c", "-i", tmp_path / "t")] == [("3", "2")]


def test_each_kind_of_transfer_counts_once_and_address_0_is_no_line(tmp_path):
    with Writer(tmp_path / "t", EVENTS) as w:
        for tid, load in enumerate((HITM, REMOTE_HITM, REMOTE_HITM, 0x842 | 2 << 38), 1):
            fight(w, tid, LINE, load=load, stores=5)
        fight(w, 1, 0)
    (row,) = view("c2c", "-i", tmp_path / "t")
    assert [row[name] for name in ("contended", "hitm_local", "hitm_remote", "peer", "loads", "stores")] == [
        "80", "20", "40", "20", "80", "20"]


@pytest.mark.parametrize("flags, second_start, lines", [(2, LINE, 2), (1, LINE, 1), (1, LINE + 0x5000, 1)])
def test_processes_share_a_line_only_through_shared_memory(tmp_path, flags, second_start, lines):
    with Writer(tmp_path / "t", EVENTS) as w:
        for pid, start in ((1, LINE), (2, second_start)):
            body = w.pack("IIQQQIIQQII", pid, pid, start, 4096, 0, 0, 5, 77, 0, 3, flags) + _padded("/dev/shm/x")
            w._sideband(10, 0x2002, body, 1, pid, pid)
            fight(w, pid, start + 8 * pid, pid=pid)
    assert len(view("c2c", "-i", tmp_path / "t")) == lines


@pytest.mark.parametrize("arch, lines", [("x86_64", 2), ("ppc64le", 1)])
def test_the_line_size_is_the_recorded_machines(tmp_path, arch, lines):
    with Writer(tmp_path / "t", EVENTS, arch=arch) as w:
        fight(w, 1, LINE)
        fight(w, 2, LINE + 64)
    assert len(view("c2c", "-i", tmp_path / "t")) == lines


def test_lines_that_are_not_examined_still_count(tmp_path):
    scattered = 9000  # more lines with one sample than are examined
    with Writer(tmp_path / "t", EVENTS) as w:
        for i in range(scattered):
            w.sample(100, 1, 1 + i % 2, 0x1000, LINE + 64 * (scattered - i), HITM, weight=100)
        for tid in 1, 2:
            for _ in range(25):
                fight(w, tid, LINE + 8 * tid, stores=5)
    brief = memrep("c2c", "-i", tmp_path / "t").stdout
    assert "10,000 contended samples on 9,001 lines" in brief
    assert re.findall(r"^(0x\w+) .* ([\d.]+)%$", brief, re.M) == [(hex(LINE), "10.00")] + [
        (hex(LINE + 64 * i), "0.01") for i in range(1, 20)]
    assert len(view("c2c", "-i", tmp_path / "t")) == scattered + 1
    advice = " ".join(memrep("advise", "-i", tmp_path / "t").stdout.split())
    assert "false-sharing: 10.0%" in advice
    assert "on 90.0% of the memory cost: those lines are contended, but too few samples tell why" in advice


def test_a_kind_of_contention_ranks_lines_before_they_are_chosen(tmp_path):
    with Writer(tmp_path / "t", EVENTS) as w:
        for i in range(9000):
            w.sample(100, 1, 1, 0x1000, LINE + 64 * i, HITM, weight=100)
        w.sample(100, 1, 1, 0x1000, LINE + 64 * 8999, REMOTE_HITM, weight=100)
        w.sample(100, 1, 1, 0x1000, LINE + 64 * 9000, REMOTE_HITM, weight=100)
    for kind, first in ("lcl", [8999, 0]), ("rmt", [8999, 9000]):
        listed = re.findall(r"^0x\w+", memrep("c2c", "-d", kind, "-i", tmp_path / "t").stdout, re.M)
        assert listed[:2] == [hex(LINE + 64 * i) for i in first]


def test_a_public_recording():
    rows = view("c2c", "-i", shared("traces/cfl-c2c-callchain-a.data"))
    assert sum(int(row["hitm_local"]) for row in rows) == 124
    assert (rows[0]["line"], rows[0]["hitm_local"]) == ("0x61c72f4ad380", "62")


def test_rules_without_evidence_are_listed(tmp_path):
    with Writer(tmp_path / "t", EVENTS) as w:
        for i in range(50):
            w.sample(100, 1, 1, 0x1000, LINE + 4096 * i, data_src("remote RAM", tlb_miss=True), weight=400)
    report = view_json("advise", "-i", tmp_path / "t")
    assert {row["kind"] for row in report["rows"]} == {"remote-memory", "tlb"}
    assert {row["kind"] for row in report["not_evaluated"]} == {
        "pointer-chase", "random-access", "large-stride", "sparse-line", "set-conflict", "fat-struct", "repeated-pass",
        "split-line", "page-churn"}


@pytest.fixture
def pair(tmp_path):
    """`slow` halves its latency, `steady` moves by a hundredth, and `added` is new. The period doubles."""
    for name, period, threads in (("old", 1000, {"slow": (800, 200), "steady": (1000, 10)}),
                                  ("new", 2000, {"slow": (400, 100), "steady": (505, 10), "added": (50, 40)})):
        with Writer(tmp_path / name, EVENTS) as w:
            for pid, (comm, (count, weight)) in enumerate(threads.items(), period):
                w.comm(1, pid, pid, comm)
                for _ in range(count):
                    w.sample(100, pid, pid, 1, 1, 0x442, weight=weight, period=period)
    return ["diff", tmp_path / "old", tmp_path / "new", "--sort=comm"]


def test_diff_compares_estimates_by_name(pair):
    assert [[row[name] for name in ("comm", "old_accesses", "new_accesses", "cost_change", "verdict")]
            for row in view(*pair)] == [["slow", "800000", "800000", "-50.00", "better"],
                                        ["added", "0", "100000", "", "worse"],
                                        ["steady", "1000000", "1010000", "1.00", "noise"]]


@pytest.mark.parametrize("argv, status", [
    ("--fail-if=cost>5%", 0), ("--fail-if=cost<-40%", 3), ("--fail-if=cost>-60%", 3), ("--fail-if=any:cost>5%", 3),
    ("--comms=steady --fail-if=cost>0%", 1), ("--comms=typo --fail-if=cost>0%", 1), ("--fail-if=time>5%", 2)])
def test_fail_if(pair, argv, status):
    memrep(*pair, *argv.split(), status=status)


def test_diff_warns_of_unlike_traces(pair, tmp_path):
    with Writer(tmp_path / "new", [("simulated/loads/", 0)]) as w:
        w.sample(100, 1, 1, 1, 1, 0x442, weight=9)
    assert "sources differ (hardware, then simulated)" in memrep(*pair).stderr


def test_latencies_that_were_not_recorded_are_no_gain(tmp_path):
    old, weight = ROOT / "tests/data/v1/simulator.data", native.KINDS["samples"][1].index("weight1")
    with open(tmp_path / "new", "wb") as out:
        for chunk in native.chunks(old.read_bytes()):
            if chunk["kind"] == native.KINDS["events"][0]:
                chunk["columns"][native.KINDS["events"][1].index("columns")][1] &= ~(1 << weight)
            elif chunk["kind"] == native.SAMPLES and chunk["event"] == 1:
                del chunk["columns"][weight]
            out.write(native.encode(chunk))
    assert {(row["cost_change"], row["verdict"]) for row in view("diff", old, out.name)} == {("", "noise")}
    assert "cannot be checked" in memrep("diff", old, out.name, "--fail-if=cost>-5%", status=1).stderr


@needs("perf-events")
def test_time_and_faults_are_not_added_up(tmp_path):
    trace = tmp_path / "t"
    memrec("-e", "page-faults/period=1/,cpu-clock/period=2000000/", "-o", trace,
           "sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done")
    total, = view_json("diff", trace, trace)["total"]
    assert total["old_accesses"] is None and total["old_seconds"] > 0
    assert "--event" in memrep("diff", trace, trace, "--fail-if=accesses>5%", status=1).stderr
    total, = view_json("diff", trace, trace, "--event=page-faults/period=1/")["total"]
    assert total["verdict"] == "noise"


def steady(path, count=400, events=EVENTS, lost=0, ip=0x1000):
    with Writer(path, events) as w:
        for i in range(count):
            w.sample(100, 1, 1, ip, 1, 0x442, weight=9 * (i % len(events) == 0), event=i % len(events))
        if lost:
            w.lost(200, 1, lost)
    return path


@pytest.mark.parametrize("new, cut, why", [
    ({"lost": 200, "count": 200}, None, "lost too many"), ({"events": EVENTS[:1]}, None, "only one trace has"),
    ({}, 16000, "cannot be checked")])
def test_what_is_missing_from_a_trace_passes_no_gate(tmp_path, new, cut, why):
    old, new = steady(tmp_path / "old"), steady(tmp_path / "new", **new)
    new.write_bytes(new.read_bytes()[:cut])
    assert why in memrep("diff", old, new, "--fail-if=cost>5%", status=1).stderr


def test_a_cut_trace_passes_no_gate(tmp_path):
    old = ROOT / "tests/data/v1/simulator.data"
    (tmp_path / "new").write_bytes(old.read_bytes()[:-10])
    assert "cut or damaged" in memrep("diff", old, tmp_path / "new", "--fail-if=cost>5%", status=1).stderr


def test_a_gate_bears_a_few_losses_and_an_event_that_is_filtered_out(tmp_path):
    old = steady(tmp_path / "old")
    memrep("diff", old, steady(tmp_path / "new", lost=3), "--fail-if=cost>5%")
    memrep("diff", old, steady(tmp_path / "new", 200, EVENTS[:1]), "--fail-if=cost>5%", "--event=loads")


def test_unknown_costs_have_no_share_and_unrecorded_ones_no_value(tmp_path):
    old = steady(tmp_path / "old")
    assert [row["old_share"] for row in view("diff", old, old, "--event=stores", "--event=loads")] == ["100.00", ""]
    assert {row["event"]: row["new_accesses"] for row in view("diff", old, steady(tmp_path / "new", 200, EVENTS[:1]))
            } == {"loads": "200000", "stores": ""}
