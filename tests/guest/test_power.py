"""What only POWER's models are asked. models_power.py has the commands."""

import pytest
from expect import cell, check_cases
from harness import totals

command = pytest.mark.command


@command("unmarked")
def test_an_unmarked_event_keeps_its_samples_and_has_no_level(guest):
    found = totals(guest.result("unmarked").trace, "sym", "--where=sym=case_00")
    assert found["case_00"] > 0
    assert set(totals(guest.result("unmarked").trace, "mem")) == {"N/A"}


@command("only-stores")
def test_stores_alone(guest):
    stores = {cell(number) for number, case in enumerate(guest.model.cases) if case.store}
    assert set(totals(guest.result("only-stores").trace, "symbol_daddr", "--where=var=cells")) == stores


@command("plain")
def test_power7s_event_is_chosen_without_being_named(guest):
    check_cases(guest.result("plain").trace, guest.model.cases)


@command("no-miss")
def test_power7_tells_a_hit_from_a_store_by_the_instruction(guest):
    found = totals(guest.result("no-miss").trace, "sym,op,mem", "--where=var=cells", "--symfs", guest.root)
    assert set(found) == {("case_00", "LOAD", "L1 hit"), ("case_01", "STORE", "N/A")}
