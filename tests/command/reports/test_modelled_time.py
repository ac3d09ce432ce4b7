"""Reports of a simulated trace by its modelled time. The samples are made up."""

import re
from pathlib import Path

import pytest
from harness import WORKLOADS, build, memrep, parse_csv, view, view_json
from perfdata import data_src
from synthetic import (BASE, HEAP, MILLISECOND, NO_ACCESS, PID, SIMULATED, TIMER, access, first_loads, tick,
                       timed_trace)

OLD_MODEL = "l1=32K:8,line=64,prefetch=on,mhz=3000"
MODEL = OLD_MODEL + ",thp=madvise,window=256"
EVENTS = [{**SIMULATED, "model": MODEL}, {**SIMULATED, "name": "simulated/stores/", "model": MODEL}]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(WORKLOADS / "waits.c", tmp_path_factory.mktemp("waits"), "-fPIE", "-pie")


@pytest.fixture(scope="module")
def ip(program):
    return first_loads(program)


def spend(milliseconds, ip, level, latency, stall, period=1, store=False, activity=0):
    """A sample for each millisecond, of which `stall` is the share spent waiting."""
    return [access(ip, HEAP + 4096 * i if level else 0, data_src(level, store) if level else NO_ACCESS, latency,
                   period=period if level else 0, duration=MILLISECOND, stall=int(stall * MILLISECOND),
                   stride=64 * i * i if level else 0, access_size=8, miss_kind=1, activity=activity)
            for i in range(milliseconds)]


def totals_of(samples):
    sums = {}
    for event, own in enumerate(samples):
        for sample in own:
            total = sums.setdefault((event, sample["ip"]), {"time": 1000, "pid": PID, "ip": sample["ip"],
                                                            "event": event, "data_src": 2 << event})
            for name, more in (("accesses", sample["period"]), ("cost", sample["period"] * sample["weight1"]),
                               ("duration", sample.get("duration", 0)), ("stall", sample.get("stall", 0))):
                total[name] = total.get(name, 0) + more
    return list(sums.values())


@pytest.fixture(scope="module")
def second(program, ip):
    """Writes a trace of one second: chase waits for 0.27 s of its 0.3, sum is far ahead by cost but loses only 0.1 s
    in page faults, and divide_along works for 0.5 s without an access."""
    def write(name="t", chase=300, work=500, ticks=None, timed=True, stride=0, model=MODEL, **tables):
        samples = [spend(chase, ip["chase"], "RAM", 250, 0.9, 100) + spend(100, ip["sum"], "L1", 4, 0, 1000000) +
                   spend(work, ip["divide_along"], None, 0, 0),
                   spend(100, ip["sum"], "L1", 4, 0, store=True, activity=1)]
        if not timed:
            model = OLD_MODEL
            samples = [[{key: value for key, value in {**sample, "stride": stride}.items()
                         if key not in ("duration", "stall", "activity", "miss_kind")}
                        for sample in own if sample["period"]] for own in samples]
        events = [{**event, "model": model} for event in EVENTS]
        return timed_trace(Path(name), program, samples + [ticks] * bool(ticks), events + [TIMER] * bool(ticks),
                           totals=totals_of(samples), **tables)
    return write


def figures(rows, key, *names):
    return {row[key]: tuple(row[name] and round(float(row[name]), 3) for name in names) for row in rows}


def test_the_first_screen_ranks_by_time_lost(second):
    text = memrep("-i", second()).stdout
    assert "1.000 s of modelled CPU time. The program loses 37.0% to memory." in text
    assert re.findall(r"^(Work|Stalls: Local RAM hit|Page faults) +([\d.]+)", text, re.M) == [
        ("Work", "0.630"), ("Stalls: Local RAM hit", "0.270"), ("Page faults", "0.100")]
    assert re.search(r"^Stalls: L1 hit .* 99.97% +4$", text, re.M)
    assert re.findall(r"^ *([\d.]+)% +([\d.]+) +(\d+)% +(\d+)% .* (\w+) +waits$", text, re.M) == [
        ("27.00", "0.300", "90", "0", "chase"), ("10.00", "0.200", "0", "50", "sum"),
        ("0.00", "0.500", "0", "0", "divide_along")]
    assert "window" not in text and MODEL in memrep("info", "-i", "t").stdout
    assert view_json("-i", "t")["provenance"]["model"] == MODEL


def test_only_a_whole_run_is_called_not_memory_bound(second):
    assert "is not memory-bound: it loses only 10.0%" in memrep("-i", second(chase=0, work=800)).stdout
    assert "memory-bound" not in memrep("-i", second(), "--symbols=divide_along").stdout
    hidden = second(chase=0, work=800, unsampled_time=[{"other": 1000 * MILLISECOND}])
    text = memrep("-i", hidden).stdout
    assert "2.000 s of modelled CPU time. The program loses at least 5.0%" in text
    assert re.search(r"^Not recorded +1.000 +50.00%", text, re.M)
    assert view_json("-i", hidden)["provenance"]["unsampled_modelled_seconds"] == 1
    assert view_json("diff", hidden, hidden)["total"][0]["new_seconds"] == 2


def test_sort_goes_by_time_only_on_request(second):
    loads = "-i", second(), "--sort=sym", "--event=simulated/loads/"
    assert [row["sym"] for row in view(*loads)] == ["sum", "chase", "divide_along"]
    assert "Seconds" not in memrep(*loads).stdout
    assert [(row["sym"], row["stall"]) for row in view(*loads, "-F", "stall", "--percent-limit=20")] == [
        ("divide_along", "0.00"), ("chase", "90.00")]
    assert view("-i", "t", "--sort=sym", "-F", "kernel", "-t", "store")[0]["kernel"] == "100.00"


def test_advise_goes_by_time_and_work_opens_no_gap(second):
    report = view_json("advise", "-i", second())
    assert [(row["kind"], row["sym"], row["share"]) for row in report["rows"]] == [("pointer-chase", "chase", 30)]
    assert [gap["kind"] for gap in report["not_evaluated"]] == []
    assert "30.0% of the modelled CPU time" in memrep("advise", "-i", "t").stdout


def test_views_and_exports_have_the_stall(second):
    trace = "-i", second()
    assert [row["stall"] for row in view("annotate", "chase", *trace) if row["seconds"]] == ["90.00"]
    assert figures(view("info", *trace), "event", "seconds", "stall") == {
        "simulated/loads/": (0.9, 30), "simulated/stores/": (0.1, 0)}
    assert memrep("-D", *trace).stdout.count("duration: 1000000 stall: 900000") == 300
    export = "export", *trace, "-o", "-", "--to"
    assert memrep(*export, "folded").stdout.splitlines() == [
        "waits;chase;Local_RAM_hit_(simulated) 300000000", "waits;divide_along 500000000",
        "waits;sum;L1_hit_(simulated) 100000000", "waits;sum;page_fault_(simulated) 100000000"]
    assert memrep(*export, "folded", "--weight-by=stall").stdout == "waits;chase;Local_RAM_hit_(simulated) 270000000\n"
    assert "divide_along" not in memrep(*export, "folded", "--weight-by=period").stdout
    rows = parse_csv(memrep(*export, "csv", "-F", "duration,stall").stdout)
    assert [sum(int(row[name]) for row in rows) for name in ("duration", "stall", "period")] == [
        1000 * MILLISECOND, 270 * MILLISECOND, 100030100]


def test_a_join_scales_the_model_to_the_measured_time(program, ip):
    """The chase's hits are ahead by cost, and take a quarter of its modelled time. sum was never timed."""
    untimed = [{**sample, "duration": 0} for sample in spend(10, ip["sum"], "L1", 4, 0)]
    accesses = (spend(30, ip["chase"], "RAM", 250, 0.8) + spend(10, ip["chase"], "L1", 4, 0, 100000) + untimed +
                spend(50, ip["chase"], "L2", 14, 0, activity=1) + spend(50, ip["chase"], None, 0, 0))
    ticks = [tick(ip["chase"], HEAP)] * 400 + [tick(ip["sum"], HEAP)] * 100
    trace = "-i", timed_trace(Path("t"), program, [ticks, accesses], [TIMER, EVENTS[0]]), "--sort=sym,mem"
    rows = view(*trace, "-F", "seconds,stall")
    assert [(row["event"], row["sym"], row["mem"], float(row["seconds"]), row["stall"])
            for row in rows if row["seconds"]] == [
        ("cpu-clock", "chase", "N/A", 0.4, "60.00"), ("cpu-clock", "sum", "N/A", 0.1, ""),
        ("simulated/loads/", "chase", "Local RAM hit", 0.3, "80.00"),
        ("simulated/loads/", "chase", "L1 hit", 0.1, "0.00"), ("simulated/loads/", "sum", "L1 hit", 0.1, "")]
    measured, simulated = memrep(*trace).stdout.split("simulated/loads/:")
    overheads = [float(share) for share in re.findall(r"^ *([\d.]+)%", simulated, re.M)]
    assert "Kernel" in measured and "Kernel" not in simulated and overheads == sorted(overheads, reverse=True)


def test_time_that_is_not_of_all_the_samples_is_not_added_up(second, program, ip):
    mixed = "-i", second(), "-i", second("old", timed=False)
    assert {row["seconds"] for row in view(*mixed, "--sort=sym", "-F", "seconds")} == {""}
    assert "of the memory cost" in memrep("advise", *mixed).stdout and "Median" in memrep(*mixed).stdout
    assert "no kinds of miss" in memrep("-i", "old", "--sort=miss_kind").stderr
    ticks = [{"ip": BASE + ip["sum"], "pid": PID, "tid": PID, "time": 1000, "mode": 2, "period": MILLISECOND}] * 7
    clock = timed_trace(Path("clock"), program, [ticks], [{**TIMER, "provenance": 2}])
    hidden = second(unsampled_time=[{"other": MILLISECOND}])
    report = view_json("info", "-i", hidden, "-i", clock)
    assert [row["seconds"] for row in report["rows"] if row["seconds"]] == [0.007]
    assert report["provenance"]["unsampled_modelled_seconds"] is None


def verdicts(old, new, *argv):
    report = view_json("diff", old, new, *argv)
    return {row.get("sym") or row.get("mem") or "total": row["verdict"]
            for row in report["total"] + report["rows"] if row["event"] != "simulated/stores/"}


def test_diff_goes_by_modelled_time(second):
    old, faster, alike = second("old"), second("faster", work=260), second("alike", work=520)
    assert verdicts(old, faster) == {"total": "better", "divide_along": "better", "chase": "noise", "sum": "noise"}
    assert set(verdicts(old, alike).values()) == {"noise"}
    assert verdicts(old, faster, "--sort=mem") == {
        "total": "better", "N/A": "better", "Local RAM hit": "noise", "L1 hit": "noise"}
    assert "1.32 times faster: 1.000 s of modelled CPU time, then 0.760 s" in memrep("diff", old, faster).stdout
    memrep("diff", faster, old, "--fail-if=seconds>20%", status=3)
    memrep("diff", faster, old, "--fail-if=cost>0%", "--fail-if=seconds>40%")


def test_diff_compares_unlike_times_by_cost_or_not_at_all(second, ip):
    old, new = second("old", timed=False), second("new", chase=600)
    assert verdicts(old, new)["chase"] == "worse"
    assert view_json("diff", old, new)["total"][0]["seconds_change"] is None
    memrep("diff", old, new, "--fail-if=cost>1%", status=3)
    assert "a trace has no time" in memrep("diff", old, new, "--fail-if=seconds>1%", status=1).stderr
    for one, other, why in [(second("columns", timed=False, stride=32768), new, "steps of whole pages"),
                            (old, second("huge", model=OLD_MODEL + ",thp=always"), "models differ"),
                            (second("joined", ticks=[tick(ip["sum"], HEAP)] * 9), new, "measured time")]:
        assert why in memrep("diff", one, other, "--fail-if=cost>1%", status=1).stderr
        assert view_json("diff", one, other)["total"][0]["seconds_change"] is None
