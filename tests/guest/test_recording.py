"""What every model must record. guest.COMMANDS has the commands."""

import re

import pytest
from expect import check_cases
from harness import memrep, rows

command = pytest.mark.command


def test_the_kernel_does_not_warn(guest):
    assert not re.findall(r".*(?:WARNING:|BUG:|Oops|Call [Tt]race).*", guest.text("kernel.log"))


@pytest.mark.parametrize("name", [pytest.param(name, marks=command(name))
                                  for name in ("root", "user", "attach", "all-cpus", "callers")])
def test_every_case_is_on_its_function_and_variable(guest, name):
    check_cases(guest.result(name).trace, guest.model.cases)


@command("callers")
def test_callers(guest):
    found = rows(guest.result("callers").trace, "sym", "-g", "--where=var=cells")
    assert {tuple(row["callers"].split(" <- ")[:2]) for row in found if row["callers"]} == {("run_cases", "main")}


@command("heap")
def test_heap_cells_have_their_allocation_site(guest):
    check_cases(guest.result("heap").trace, guest.model.cases, place=("alloc", "allocate_cells"))


@command("overflow")
def test_a_full_ring_is_reported(guest):
    result = guest.result("overflow")
    report = memrep("-i", result.trace, "--sort=sym")
    (lost,) = re.findall(r"samples, ([\d,]+) lost", result.stderr)
    assert lost != "0" and f"{lost} lost" in report.stdout
    check_cases(result.trace, guest.model.cases, whole=False)


@command("perf")
def test_perfs_recording_reads_the_same(guest):
    trace = guest.result("perf").trace
    # perf also samples the event that only leads Intel's load event.
    events = {row["event"] for row in rows(trace, "op")}
    wanted = [f"--event={event}" for event in events if "mem-loads-aux" not in event]
    check_cases(trace, guest.model.cases, "--symfs", guest.root, *(wanted if len(wanted) < len(events) else []))
