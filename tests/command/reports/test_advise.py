"""advise, c2c and diff on programs with planted faults, run under the simulator."""

import functools
import re
import shutil

import pytest
from harness import EXAMPLES, WORKLOADS, build, memrec, memrep, run, view
from machine import needs

pytestmark = needs("valgrind")

# examples/faults.c and the caches, both scaled down.
SMALLER = {"NODES = 1 << 22": "NODES = 1 << 17", "SIDE = 4096": "SIDE = 768", "PARTICLES = 400000": "PARTICLES = 40000",
           "ROUNDS = 10000000": "ROUNDS = 400000", "200000000": "2000000"}


def record(program):
    memrec("--cache=l1=32K:8,l2=128K:8,l3=1M:16,line=64,tlb2=256", "-c", 300, "-o", f"{program}.data", program)
    return f"{program}.data"


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    """Gives the trace of examples/faults.c, built with the flags."""
    text = (EXAMPLES / "faults.c").read_text()
    for large, small in SMALLER.items():
        assert large in text
        text = text.replace(large, small)
    source = tmp_path_factory.mktemp("source") / "faults.c"
    source.write_text(text)
    return functools.cache(lambda *flags: record(build(source, tmp_path_factory.mktemp("faults"), *flags)))


@pytest.fixture(scope="module")
def patterns(tmp_path_factory):
    return build(WORKLOADS / "patterns.cc", tmp_path_factory.mktemp("patterns"), "-O2")


@functools.cache
def findings(trace):
    return {(row["kind"], re.sub("count_.*", "count", row["sym"]), row["object"].split()[0]): row["evidence"]
            for row in view("advise", "-i", trace)}


CHASE, TICKETS = ("pointer-chase", "walk_list", "make_list"), ("true-sharing", "take_tickets", "ticket")
STRIDE, SPARSE = ("large-stride", "sum_matrix", "make_matrix"), ("sparse-line", "move", "make_particles")
TALLY = ("false-sharing", "count", "tally")


@pytest.mark.once
@pytest.mark.parametrize("level", ["-O1", "-O2"])
def test_the_planted_faults_are_found_and_go_when_mended(faults, level):
    old, new = faults(level), faults(level, "-DFIXED")
    found = findings(old)
    assert set(found) == {CHASE, STRIDE, SPARSE, TALLY, TICKETS}
    assert "uses 16 bytes of each step of 256" in found[SPARSE] and "struct particle.vx" in found[SPARSE]
    assert "tally.hits" in found[TALLY] and "tally.misses" in found[TALLY]
    assert {(row["object"], row["verdict"], row["hitm_local"]) for row in view("c2c", "-i", old)} == {
        ("tally", "false sharing", ""), ("ticket", "true sharing", "")}
    assert {row["source"] for name in ("c2c", "advise", "layout") for row in view(name, "-i", old)} == {"simulated"}
    assert set(findings(new)) == {CHASE, TICKETS}
    verdicts = {row["sym"]: row["verdict"] for row in view("diff", old, new, "-t", "load")}
    assert [verdicts[name] for name in ("sum_matrix", "move", "count_hits", "walk_list")] == ["better"] * 3 + ["noise"]


@pytest.mark.once
def test_cxx_faults_are_found_and_their_innocent_twins_are_not(patterns):
    trace = record(patterns)
    assert re.search(r"Where: follow at patterns.cc:\d+ \(inlined from stl_\w+.h:\d+\), on items \(main, ",
                     memrep("advise", "-i", trace).stdout)
    found = set(findings(trace))
    assert found >= {("large-stride", "by_columns", "make_grid"), ("sparse-line", "drift", "make_bodies"),
                     ("pointer-chase", "follow", "main")}
    assert not {finding for finding in found if finding[1] in ("by_rows", "use_all", "gather") and finding[0] != "tlb"}


def test_the_same_faults_are_found_in_a_stripped_program(patterns, tmp_path):
    program = shutil.copy(patterns, tmp_path)
    symbols = re.findall(r"(\w{16}) (\w{16}) \w (\w+)", run("nm", "-SC", program).stdout)
    names = {offset: name for start, size, name in symbols
             for offset in range(int(start, 16), int(start, 16) + int(size, 16))}
    run("strip", program)
    trace = record(program)
    found = [row for row in view("advise", "-i", trace) if row["kind"] != "tlb"]
    places = {(row["kind"], names[int(row["symoff"].removeprefix("patterns+"), 16)]) for row in found}
    # The list's destructor chases it too, whether it is inlined or not.
    assert places - {("pointer-chase", "std"), ("pointer-chase", "main")} == {
        ("large-stride", "by_columns"), ("sparse-line", "drift"), ("pointer-chase", "follow")}
    assert f"Where: {found[0]['symoff']}," in memrep("advise", "-i", trace).stdout and not found[0]["sym"]


@pytest.mark.once
def test_faults_stay_apart_in_a_stripped_static_program_and_runs_add_none(faults, tmp_path):
    named, stripped = faults("-O1"), faults("-O1", "-static", "-s")
    assert set(findings(named)) == {(row["kind"], re.sub("count_.*", "count", row["sym"]), row["object"].split()[0])
                                    for row in view("advise", "-i", named, "-i", shutil.copy(named, tmp_path / "2"))}
    assert {row["kind"] for row in view("advise", "-i", stripped)} >= {kind for kind, _, _ in findings(named)}
    assert "have no sym" in memrep("diff", named, stripped).stderr
    assert {row["verdict"] for row in view("diff", named, stripped) if row["sym"] in ("move", "")} == {""}
    assert "stripped of its name" in memrep("diff", named, stripped, "-S", "move", "--fail-if=cost>5%", status=1).stderr


def test_a_short_contest_gets_a_verdict(tmp_path):
    (tmp_path / "short.c").write_text("""#include <pthread.h>
        _Alignas(64) _Atomic long lines[8][8];
        long line, rounds;
        void *count(void *side) { for (long n = rounds; n; n--) lines[line][(long)side]++; return 0; }
        int main(void) {
            for (; line < 8; line++) {
                pthread_t threads[2];
                rounds = 150000 + 50000 * line;
                for (long side = 0; side < 2; side++) pthread_create(&threads[side], 0, count, (void *)side);
                for (long side = 0; side < 2; side++) pthread_join(threads[side], 0);
            }
        }""")
    lines = view("c2c", "-i", record(build(tmp_path / "short.c", tmp_path)))
    assert {row["verdict"] for row in lines if row["object"] == "lines"} == {"false sharing"}


@needs("gcc")
@pytest.mark.parametrize("tables", ["", "-fno-asynchronous-unwind-tables -fno-unwind-tables"], ids=["entries", "none"])
def test_unrelated_sharing_in_a_stripped_program_is_two_findings(tmp_path, tables):
    """Code without an unwind entry ends at the next function that has one."""
    (tmp_path / "two.c").write_text("""#include <pthread.h>
        _Alignas(64) _Atomic long a[8], b[8];
        void *one(void *i) { for (int n = 0; n < 700000; n++) a[(long)i]++; return 0; }
        __asm__(".text; .cfi_startproc; nop; .cfi_endproc");
        void *other(void *i) { for (int n = 0; n < 700000; n++) b[(long)i]--; return 0; }
        int main(void) {
            pthread_t t[4];
            for (long i = 0; i < 4; i++) pthread_create(t + i, 0, i < 2 ? one : other, (void *)i);
            for (long i = 0; i < 4; i++) pthread_join(t[i], 0);
        }""")
    found = view("advise", "-i", record(build(tmp_path / "two.c", tmp_path, "-s", "-g0", "-fno-toplevel-reorder",
                                              *tables.split(), compiler="gcc")))
    assert [row["kind"] for row in found] == ["false-sharing"] * 2
