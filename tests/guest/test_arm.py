"""What only Arm SPE has to get right. models_arm.py has the commands."""

import pytest
from expect import check_cases
from harness import memrep, rows, totals
from models_arm import FAST, SLOW

command = pytest.mark.command
IN_CELLS = "--where=var=cells"
LATENCIES = [str(case.expect["local_weight"]) for case in (FAST, SLOW)]


@command("full-area")
def test_sampling_resumes_after_a_full_area(guest):
    result = guest.result("full-area")
    report = memrep("-i", result.trace)
    assert "truncated" in result.stderr
    assert "truncat" in report.stdout + report.stderr
    assert totals(result.trace, "sym,local_weight", IN_CELLS)["case_01", LATENCIES[1]]


@command("one-cpu")
def test_processes_that_share_a_cpu_keep_their_samples(guest):
    found = [row for row in rows(guest.result("one-cpu").trace, "local_weight,pid,sym")
             if row["local_weight"] in LATENCIES]
    assert sorted((row["local_weight"], row["sym"]) for row in found) == [(n, "case_00") for n in sorted(LATENCIES)]
    assert found[0]["pid"] != found[1]["pid"]


@pytest.mark.parametrize("name", [pytest.param(name, marks=command(name)) for name in ("short-blocks", "with-timer")])
def test_blocks_that_take_turns_at_an_address_keep_their_samples(guest, name):
    found = [row for row in rows(guest.result(name).trace, "local_weight,alloc,daddr")
             if row["local_weight"] in LATENCIES]
    assert len({row["daddr"] for row in found}) == 1
    assert {(row["local_weight"], row["alloc"].split()[0]) for row in found} == set(
        zip(LATENCIES, ["allocate_even", "allocate_odd"]))


@pytest.mark.parametrize("name, passes", [
    pytest.param("slow-loads", lambda case: case.expect["local_weight"] >= 300, marks=command("slow-loads")),
    pytest.param("stores", lambda case: case.store, marks=command("stores"))], ids=["latency", "type"])
def test_filters(guest, name, passes):
    assert set(totals(guest.result(name).trace, "sym")) == {
        f"case_{number:02}" for number, case in enumerate(guest.model.cases) if passes(case)}


@command("physical")
def test_physical_addresses(guest):
    [row] = rows(guest.result("physical").trace, "daddr,phys_daddr", IN_CELLS)
    assert int(row["phys_daddr"], 16) == int(row["daddr"], 16) % (1 << 40)


@command("user-physical")
def test_a_user_is_told_why_there_are_no_physical_addresses(guest):
    assert "physical addresses were not recorded" in guest.result("user-physical").stderr


@command("with-callers")
def test_asking_for_callers_costs_no_samples(guest):
    result = guest.result("with-callers")
    assert "SPE records no callers" in result.stderr
    check_cases(result.trace, guest.model.cases)
