"""--time, the keys of time, and the phases on the first screen."""

import random
import re

import pytest
from harness import WORKLOADS, build, memrep, rows, totals, view_json
from perfdata import Writer, data_src
from synthetic import HEAP, MILLISECOND, SIMULATED, TIMER, access, first_loads, tick, timed_trace

SECOND, UPTIME = 10**9, 5000 * 10**9 + 30 * MILLISECOND


def levels_trace(path, start, count=40, step=SECOND // 10):
    """The command starts a second before its first sample. The first quarter hit L1, and the rest are dearer."""
    with Writer(path, [("loads", 0x1CD)]) as w:
        w.comm(start, 7, 7, "late", exec_=True)
        for i in random.Random(1).sample(range(count), count):
            early = i < count // 4
            w.sample(start + SECOND + i * step, 7, 7, 0x1000, (i % 4 << 20) + 8, data_src("L1" if early else "RAM"),
                     weight=30 if early else 50 + i % 2 * 100)
    return path


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return levels_trace(tmp_path_factory.mktemp("time") / "t", UPTIME)


def passing(trace, span):
    report = view_json("-i", trace, "--sort=pid", "--time", span)
    return report["provenance"]["samples"], " ".join(report["warnings"])


@pytest.mark.parametrize("span, samples", [
    ("2,3", 10), ("1.5,", 35), (",2", 10), ("500ms,2s", 10), ("1100000us,1.3", 2), (".5,1.05", 1), ("0,60", 40),
    ("1,2 4,5", 20), ("5001.03,5002.03", 11), ("5004,", 10), ("0,5002", 10), ("4990,5010", 40), (",99999", 40)])
def test_seconds_since_the_start_and_of_the_clock(trace, span, samples):
    assert passing(trace, span) == (samples, "")


@pytest.mark.parametrize("span", ["6,9", "0,0.5", "100,200", "4000,4999", "5001s,5002s", "6000,", "1,2 7,8"])
def test_a_span_that_misses_the_run(trace, span):
    samples, warnings = passing(trace, span)
    assert samples == (10 if " " in span else 0)
    assert "outside the run" in warnings and "from 1.000 to 4.900 s after its start" in warnings


def test_the_clock_holds_where_both_readings_fit():
    trace = levels_trace("t", 2 * SECOND)
    samples, warnings = passing(trace, "2,3.45")
    assert samples == 5 and "give a unit" in warnings
    assert passing(trace, "2s,3.45s") == (15, "")


def test_each_file_counts_from_its_own_start(trace):
    other = levels_trace("other", UPTIME + 777 * SECOND)
    assert totals(trace, "file", "-i", other, "--time=2,3") == {str(trace): 10, other: 10}
    assert totals(trace, "file", "-i", other, "--time=5778,5779") == {other: 10}
    assert totals(trace, "elapsed", "-i", other, "--time-quantum=2s") == {"0.000": 20, "2.000": 40, "4.000": 20}


def test_rows_are_in_order_of_time(trace):
    clock = [row["time"] for row in rows(trace, "time,mem")]
    assert clock == [f"{5001 + i / 10:.6f}" for i in range(40)]
    for argv in (["--sort=time"], ["--sort=time,mem", "-H"], ["--sort=pid,time", "-H"]):
        labels = re.findall(r" (\d\.\d{3})s$", memrep("-i", trace, *argv).stdout, re.M)
        assert labels == [f"{1 + i / 10:.3f}" for i in range(40)]
    large = re.findall(r" (\d\.\d{3}s)$", memrep("-i", trace, "--sort=time", "--percent-limit=3").stdout, re.M)
    assert large == [f"{2.1 + i / 5:.3f}s" for i in range(15)]
    assert passing(trace, ",".join(large[:2])) == (2, "")
    assert totals(trace, "pid", f"--where=time={large[0]}") == {"7": 1}


def test_huge_pages(trace):
    assert totals(trace, "hugepage") == {"0x0": 20, "0x200000": 20}


def test_a_large_trace_has_the_same_phases_for_any_jobs():
    trace = levels_trace("t", UPTIME, 80000, 50000)
    phases = view_json("-i", trace, "-j1")["phases"]
    assert [(phase["time"], phase["behaviour"]) for phase in phases] == [("1.000s,2.000s", "L1"),
                                                                         ("2.000s,5.000s", "RAM")]
    assert phases[0]["share"] == pytest.approx(100 / 11, abs=0.5)
    assert view_json("-i", trace, "-j3")["phases"] == phases
    assert re.search(r" 9%  --time 1.000s,2.000s +100% L1\n", memrep("-i", trace).stdout)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(WORKLOADS / "waits.c", tmp_path_factory.mktemp("phases"), "-fPIE", "-pie")


def ticks_of(program, names):
    load = first_loads(program)
    return [tick(load[name], HEAP, time=UPTIME + i * MILLISECOND) for i, name in enumerate(names)]


def accesses_of(program, start):
    load = first_loads(program)
    return [access(load[name], HEAP, data_src(level), 50, time=start + i * 20 * MILLISECOND, activity=0,
                   duration=MILLISECOND, stall=stall * MILLISECOND // 10)
            for i, (name, level, stall) in enumerate([("chase", "RAM", 9)] * 100 + [("sum", "L2", 2)] * 300)]


def test_phases_of_measured_time(program):
    trace = timed_trace(program.with_name("timed"), program, [ticks_of(program, ["chase"] * 300 + ["sum"] * 700)])
    phases = view_json("-i", trace)["phases"]
    assert [(phase["start"], phase["stop"], phase["share"], phase["function"]) for phase in phases] == [
        (0, 0.3, 30, "chase"), (0.3, 1, 70, "sum")]
    assert totals(trace, "sym", "--time", phases[1]["time"]) == {"sum": 700}
    assert re.search(r"2 phases\n.*\n +30%  --time 0.000s,0.300s  100% chase", memrep("-i", trace).stdout)
    assert "phases" not in memrep("-i", trace, "--time", phases[1]["time"]).stdout.replace(str(program.parent), "")


def test_a_steady_run_has_none(program):
    names = random.Random(2).choices(["chase", "sum"], k=1000)
    trace = timed_trace(program.with_name("steady"), program, [ticks_of(program, names)])
    assert view_json("-i", trace)["phases"] == [] and "The run" not in memrep("-i", trace).stdout


def test_a_run_of_a_few_milliseconds_has_none():
    assert view_json("-i", levels_trace("t", UPTIME, 4000, 2000))["phases"] == []
    assert len(view_json("-i", levels_trace("u", UPTIME, 4000, 20000))["phases"]) == 2


def test_phases_of_modelled_time(program):
    trace = timed_trace(program.with_name("modelled"), program, [accesses_of(program, UPTIME)], [SIMULATED])
    screen = memrep("-i", trace).stdout
    assert "2 phases, in seconds of the simulator's slower run" in screen
    assert re.search(r"25%  --time 0.000s,2.000s  100% chase .* 90% RAM stalls\n.*100% sum .* 80% work\n", screen)


def test_a_span_of_two_runs_is_the_timers(program):
    ticks = ticks_of(program, ["chase"] * 300 + ["sum"] * 700)
    trace = timed_trace(program.with_name("both"), program, [ticks, accesses_of(program, UPTIME + 2 * SECOND)],
                        [TIMER, SIMULATED])
    assert [phase["time"] for phase in view_json("-i", trace)["phases"]] == ["0.000s,0.300s", "0.300s,1.000s"]
    for span in ("0.5,", "50%-100%"):
        report = view_json("-i", trace, "--sort=sym,mem", "-F", "seconds", "--time", span)
        assert [(row["sym"], row["mem"], round(row["seconds"], 3)) for row in report["rows"]] == [
            ("sum", "N/A", 0.5), ("sum", "L2 hit", 0.5)]
        assert "a span of the timer's run" in " ".join(report["warnings"])


def test_one_instruction_has_each_phases_own_levels(program):
    accesses = [{**row, "ip": ticks_of(program, ["sum"])[0]["ip"]} for row in accesses_of(program, UPTIME + 2 * SECOND)]
    trace = timed_trace(program.with_name("one"), program, [ticks_of(program, ["sum"] * 1000), accesses],
                        [TIMER, SIMULATED])
    assert totals(trace, "mem", "--time=,0.25") == {"N/A": 250, "Local RAM hit": 100}
    assert totals(trace, "mem", "--time=0.5,0.6 0.9,") == {"N/A": 200, "L2 hit": 80}
