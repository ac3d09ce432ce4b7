"""The short cuts that the simulator takes with x86's flags and registers."""

import pytest
from harness import WORKLOADS, build, run, simulate
from machine import needs

pytestmark = [needs("valgrind", "x86-64"), pytest.mark.once]


def test_a_later_block_and_the_return_from_a_fault_find_them_as_it_does_natively(tmp_path):
    program = build(WORKLOADS / "sim_registers.c", tmp_path)
    native = run(program).stdout.splitlines()
    assert len(set(native)) > 30
    for delay in 0, -1:
        assert simulate("-D", delay, program).stdout.splitlines() == native
