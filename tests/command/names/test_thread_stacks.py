"""Threads' stacks have their owners' names, and data never has, whichever way the C library guards them."""

from harness import WORKLOADS, build, memrec, totals
from machine import needs


def names(tmp_path, *source):
    trace = tmp_path / "trace"
    memrec(*source, "-o", trace, build(WORKLOADS / "thread_stacks.c", tmp_path, "-fno-stack-clash-protection"))
    found = totals(trace, "sym,tid,object")
    data = {name for sym, _, name in found if sym == "use_data"}
    assert "anon" in data
    return {(tid, name) for sym, tid, name in found if sym == "use_stack"}, data


@needs("valgrind")
def test_the_simulator_knows_every_owner(tmp_path):
    stacks, _ = names(tmp_path, "--source=sim", "--no-heap", "-t", "store", "-c", 50)
    assert len(stacks) == 16 and all(name == f"[stack of {tid}]" for tid, name in stacks)


@needs("perf-events")
def test_the_kernels_records_name_the_owners_of_new_stacks(tmp_path):
    stacks, data = names(tmp_path, "--source=software", "-c", 1)
    assert data == {"anon"}
    assert sum(name == f"[stack of {tid}]" for tid, name in stacks) >= 8
    assert all(name in (f"[stack of {tid}]", "[stack of a thread]", "anon") for tid, name in stacks)
