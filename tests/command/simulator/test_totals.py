"""The simulator's totals for each instruction, against a sample of every access."""

from collections import Counter
from pathlib import Path

import pytest
from harness import WORKLOADS, build, memrec, memrep, totals
from machine import needs

import native

pytestmark = needs("valgrind")


def table(trace, name):
    """The rows of all chunks of a kind, as dicts."""
    kind, names = native.KINDS[name]
    for chunk in native.chunks(Path(trace).read_bytes()):
        if chunk["kind"] == kind:
            columns = {names[column]: values for column, values in chunk["columns"].items()}
            for row in zip(*columns.values()):
                yield {**dict.fromkeys(names, 0), "event": chunk["event"], **dict(zip(columns, row))}


def sums(rows, accesses, cost):
    found = Counter()
    for row in rows:
        found[row["pid"], row["event"], row["ip"], "accesses"] += row[accesses]
        found[row["pid"], row["event"], row["ip"], "cost"] += row[cost]
    return found


def counted(trace):
    return sums(table(trace, "totals"), "accesses", "cost")


@pytest.mark.once
def test_totals_are_the_sums_of_all_accesses_across_threads_fork_and_exec(tmp_path):
    memrec("--source=sim", "-c", 1, "-o", "all", build(WORKLOADS / "sim_tasks.c", tmp_path, "-static"))
    assert counted("all") == sums(table("all", "samples"), "period", "weight1")
    assert len({key[0] for key in counted("all")}) == 2


@pytest.mark.parametrize("cache", ["l1=1K:2,l2=4K:4,l3=16K:8,tlb1=4:2,tlb2=8:2", "l1=1K:2,l2=0,l3=0,tlb2=0"])
def test_totals_do_not_depend_on_the_period_and_outlast_a_crash(tmp_path, cache):
    (tmp_path / "crash.c").write_text("""volatile struct __attribute__((packed)) { char pad; long word; } rows[9000];
        int main(void) { for (long i = 0; i < 20000; i++) rows[i < 9000 ? i : i * i % 9000].word++;
                         return *(volatile int *)8; }""")
    program, found = build(tmp_path / "crash.c", tmp_path, "-static", "-O0"), []
    for period in 1, 10 ** 9:
        memrec(f"--cache={cache}", "-c", period, "-o", "t", program, status=None)
        assert [row["$text"] for row in table("t", "outcomes")] == [b"SEGV"]
        found.append({key[1:]: value for key, value in counted("t").items()})
    assert found[0] == found[1] and 20000 in found[0].values()
    assert b"main" in {row["$name"] for row in table("t", "symbols")}
    memrep("export", "-i", "t", "--to=memrec", "-o", "copy")
    assert counted("copy") == counted("t")


@pytest.mark.once
def test_a_load_counts_though_its_result_is_never_used(tmp_path):
    (tmp_path / "touch.c").write_text("""volatile long lines[4096][8] __attribute__((aligned(64)));
        int main(void) { for (long i = 0; i < 4096; i++) (void)lines[i][0]; }""")
    program = build(tmp_path / "touch.c", tmp_path, "-static", "-O2", "-funroll-loops")
    memrec("--source=sim", "-c", 1, "-o", "t", program)
    assert totals("t", "object", "-S", "main", "-F", "period", column="period")["lines"] == 4096
