"""diff and its gate by CPU time. The samples are made up."""

import re
from pathlib import Path

import pytest
from harness import WORKLOADS, build, memrep, view, view_json
from perfdata import data_src, symbols
from synthetic import BASE, HEAP, MILLISECOND, PID, SIMULATED, TIMER, access, tick, timed_trace


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    """Writes a trace with so many milliseconds in each function, and simulated accesses of so many cycles."""
    program = build(WORKLOADS / "waits.c", tmp_path_factory.mktemp("waits"), "-fPIE", "-pie")
    ip = {name: place[0] for name, place in symbols(program).items()}

    def write(name, cycles=None, kernel=0, timer=TIMER, model="l1=32K", tables=None, **milliseconds):
        samples = [[tick(ip[function], HEAP) for function, count in milliseconds.items() for _ in range(count)]]
        events, tables = [timer], dict(tables or {})
        if kernel:
            tables["unsampled_time"] = [{"kernel": kernel * MILLISECOND}]
        if not milliseconds:
            samples, events = [], []
        if cycles:
            samples.append([access(ip["chase"], HEAP, data_src("RAM"), cycles)] * 10)
            events.append({**SIMULATED, "model": model})
            tables["totals"] = [{"time": 1000, "pid": PID, "ip": BASE + ip["chase"], "event": len(events) - 1,
                                 "data_src": 2, "accesses": 30000, "cost": 30000 * cycles}]
        return timed_trace(Path(name), program, samples, events, **tables)
    return write


def pick(row, names):
    return tuple(row[name] for name in names.split())


def gate(old, new, condition, status, *argv):
    return memrep("diff", old, new, f"--fail-if={condition}", *argv, status=status).stderr


def test_rows_and_total_go_by_seconds_with_the_unsampled_kernel(record):
    old, new = record("old", chase=1000, sum=600, kernel=200), record("new", chase=100, sum=620, kernel=280)
    found = view_json("diff", old, new)
    assert [pick(row, "sym old_seconds new_seconds verdict") for row in found["rows"]] == [
        ("chase", 1, 0.1, "better"), ("[kernel, not sampled]", 0.2, 0.28, "noise"), ("sum", 0.6, 0.62, "noise")]
    [total] = found["total"]
    assert pick(total, "old_seconds new_seconds seconds_change verdict") == (1.8, 1, -44.44, "better")
    assert {row[name] for row in [total, *found["rows"]] for name in ("old_accesses", "new_cost")} == {None}
    assert "1.8 times faster" in memrep("diff", old, new).stdout
    assert "1.8 times slower" in memrep("diff", new, old).stdout
    assert "use 'seconds'" in gate(old, new, "cost>5%", 1)


@pytest.mark.parametrize("before, after, condition, status, text", [
    (1000, 1000, "seconds>25%", 0, "^$"),
    (1000, 1030, "seconds>5%", 0, "could hide a change of \\+23"),
    (1000, 1070, "seconds>5%", 1, "within the noise"),
    (1000, 1250, "seconds>5%", 3, "from 1.000 to 1.250"),
    (20, 20, "seconds>5%", 1, "so few samples"),
    (1000, 950, "seconds>-3%", 3, "holds"),
    (1000, 500, "seconds>-20%", 0, "^$")])
def test_the_gate(record, before, after, condition, status, text):
    assert re.search(text, gate(record("old", chase=before), record("new", chase=after), condition, status))


def test_a_rise_in_the_kernel_alone_fails_the_gate(record):
    old, new = record("old", chase=500), record("new", chase=500, kernel=500)
    gate(old, new, "seconds>5%", 3)
    assert "[kernel, not sampled]" in gate(old, new, "any:seconds>20%", 3)


def test_a_small_part_is_less_certain_than_the_whole(record):
    old, new = record("old", chase=100, sum=900), record("new", chase=130, sum=870)
    assert "within the noise" in gate(old, new, "seconds>5%", 1, "--symbols=chase")
    gate(record("old", chase=100), record("new", chase=130), "seconds>5%", 3, "--symbols=chase")


def test_functions_with_a_stray_sample_are_not_each_others_new_names(record):
    found = view("diff", record("old", chase=500, sum=1), record("new", chase=500, main=1))
    assert {row["was"] for row in found} == {""}
    [row] = view("diff", record("old", sum=500), record("new", main=500))
    assert (row["sym"], row["was"], row["verdict"]) == ("main", "sum", "noise")


def test_a_joined_trace_has_its_time_once_and_its_cost_exactly(record):
    old, new = record("old", 100, chase=1000), record("new", 110, chase=500)
    found = view_json("diff", old, new)
    assert [pick(row, "event new_seconds cost_change verdict method") for row in found["rows"]] == [
        ("cpu-clock", 0.5, None, "better", "sampled"), ("simulated/loads/", None, 10, "worse", "exact")]
    [total] = found["total"]
    assert pick(total, "new_seconds new_accesses new_period verdict") == (0.5, 30000, 30000, "better")
    gate(old, new, "cost>5%", 3)
    gate(old, new, "seconds>5%", 0, "--event=cpu-clock")
    assert "no time" in gate(old, new, "seconds>5%", 1, "--level=RAM")
    gate(record("timer", chase=400), old, "seconds>5%", 3)


@pytest.mark.parametrize("old, new, why", [
    ({"chase": 1000}, {"cycles": 100}, "sources differ (timer, then simulated)"),
    ({"chase": 1000, "cycles": 100}, {"cycles": 50}, "has measured time and the new one has no time"),
    ({"chase": 1000, "cycles": 100}, {"chase": 500, "cycles": 50, "model": "l1=64K"}, "models differ"),
    ({"chase": 1000, "cycles": 100}, {"chase": 500, "cycles": 100, "timer": {**TIMER, "name": "cpu-clock:u"}},
     "events differ"),
    ({"chase": 1000}, {"chase": 500, "tables": {"machine": [{"arch": "x86_64", "cpuid": "other"}]}}, "CPUs differ")])
def test_unlike_times_are_no_gain(record, old, new, why):
    old = record("old", **{"tables": {"machine": [{"arch": "x86_64", "cpuid": "one"}]}, **old})
    assert why in gate(old, record("new", **new), "seconds>5%", 1)
    assert not re.search("better|faster", memrep("diff", old, "new").stdout)


def test_a_shorter_look_at_a_service_is_not_called_faster(record):
    detached = {"outcomes": [{"kind": 2}]}
    done = memrep("diff", record("old", chase=1000, tables=detached), record("new", chase=500, tables=detached))
    assert "faster" not in done.stdout and "the same work" in done.stderr
