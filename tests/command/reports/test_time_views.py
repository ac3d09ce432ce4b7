"""annotate, layout, info and filters on a timer's trace and on a joined one. The samples are made up."""

import random
import re

import pytest
from harness import WORKLOADS, build, memrep, rows, view, view_json
from machine import needs
from synthetic import HEAP, first_loads, tick, timed_trace, waiting_traces

pytestmark = needs("x86-64")


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    return waiting_traces(tmp_path_factory.mktemp("waits"))


@pytest.mark.parametrize("kind", ["timer", "joined", "two files"])
def test_annotate_gives_scripts_each_instructions_time_once(traces, kind):
    found = view("annotate", "sum", *traces[kind])
    assert sorted((row["op"], row["seconds"], row["kernel"]) for row in found if row["seconds"]) == [
        ("", "0.1", "0.00"), ("LOAD", "0.2", "50.00")]
    assert {row["event"] for row in found if row["median"] or row["ram"]} == (
        set() if kind == "timer" else {"simulated/loads/"})
    [footprint] = [row["footprint"] for row in view("annotate", "chase", *traces[kind]) if row["footprint"]]
    assert int(footprint) == pytest.approx(8 << 20, rel=0.1)


def test_annotate_finds_the_footprint_from_a_part_of_very_many_samples(tmp_path):
    program, chance = build(WORKLOADS / "waits.c", tmp_path, "-fPIE", "-pie"), random.Random(1)
    load = first_loads(program)["chase"]
    ticks = [tick(load, HEAP + 256 * chance.randrange(1 << 17), time=1000 + i) for i in range(40_000)]
    trace = timed_trace(tmp_path / "timer", program, [ticks])
    [row] = [row for row in view("annotate", "chase", "-i", trace, "-i", trace) if row["footprint"]]
    assert int(row["samples"]) == 2 * len(ticks) and int(row["footprint"]) == pytest.approx(8 << 20, rel=0.1)


def test_annotate_claims_no_level_for_a_timer(traces):
    done = memrep("annotate", "sum", *traces["timer"])
    assert re.search(r"Share +Seconds +Kernel +Footprint +Samples +Code", done.stdout)
    assert re.search(r"20.00% +0.200 +50% +64 B +200 ", done.stdout)
    assert re.search(r"Most time: \+0x\w+ \(20.00%\), \+0x0 \(10.00%\)", done.stdout)
    assert not re.search("L1|RAM|Median|atenc", done.stdout) and not re.search("levels|latencies", done.stderr)


def test_annotate_puts_levels_beside_the_time(traces):
    done = memrep("annotate", "sum", *traces["joined"])
    assert re.search(r"20.00% +0.200 +50% +64 B +LOAD +100 +100% +300 +300 ", done.stdout)
    assert re.search(r"10.00% +0.100 +0% +\+0x0\b", done.stdout) and "record with" not in done.stderr
    assert "hottest are: chase, sum" in memrep("annotate", "absent", *traces["joined"], status=1).stderr


@pytest.mark.needs("zydis")
@pytest.mark.parametrize("kind", ["timer", "joined"])
def test_layout_weighs_fields_by_time(traces, kind):
    found = view_json("layout", "node", *traces[kind])
    assert [(row["field"], row["seconds"], row["overhead"]) for row in found["rows"]][0] == ("next", 0.6, 60)
    memory_samples = found["provenance"]["samples"] - 100
    assert found["provenance"]["untyped_percent"] == pytest.approx(
        100 * found["provenance"]["untyped_samples"] / memory_samples, abs=0.01)
    assert found["provenance"]["untyped_samples"] >= 30


def test_info_tells_how_many_accesses_have_an_address(traces):
    found = view_json("info", *traces["joined"])
    assert {row["addr_kind"]: row["share"] for row in found["addresses"]} == {
        "exact": 20, "next node": 75, "base only": 1.25, "none": 3.75}
    assert [(row["frequency"], row["seconds"]) for row in found["rows"]] == [(1000, 0.9), (None, None)]
    assert (found["provenance"]["l2_size"], found["provenance"]["unsampled_kernel_seconds"]) == (512 << 10, 0.1)


def test_filters_take_the_timers_keys(traces):
    def seconds(*argv):
        return [(row["sym"], row["seconds"]) for row in rows(traces["timer"][1], "sym", "-F", "seconds", *argv)]
    assert seconds("--where", "activity=page fault") == [("sum", "0.1")]
    assert seconds("--where", "addr_kind=next node") == [("chase", "0.6")]
    assert "--source timer,sim" in memrep("--sort=sym", "--level=RAM", *traces["timer"]).stderr


def test_a_joined_trace_is_not_told_to_record_what_it_has(traces):
    done = memrep("--sort=sym,mem", "--hierarchy", *traces["joined"])
    assert "part of the timer's" in " ".join(done.stdout.split()) and "record with" not in done.stderr
