"""What only POWER's models are asked. models_power.py has the commands."""

import pytest
from expect import cell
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
