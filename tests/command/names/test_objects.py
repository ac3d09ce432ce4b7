"""The keys alloc and object, on simulated runs."""

import re

import pytest
from harness import WORKLOADS, build, memrep, run, simulate, totals
from machine import need, needs

pytestmark = needs("valgrind")

C, CXX = WORKLOADS / "objects.c", WORKLOADS / "containers.cc"
FUNCTIONS = {
    "matrix": "alloc_matrix",
    "small": "make_small",
    "medium": "make_medium",
    "large": "make_large",
    "pushed": "Book::add",
}


def marked_sites(source):
    """{use: the label of its site}, from the workload's comments."""
    marks = (re.search(r"/\* site: (\w+)", line) for line in source.read_text().splitlines())
    return {
        mark[1]: f"{FUNCTIONS.get(mark[1], 'main')} ({source.name}:{number})"
        for number, mark in enumerate(marks, 1)
        if mark
    }


def record(program, *options):
    trace = program.with_suffix(".data")
    simulate("-o", trace, *options, program)
    return trace


def used(trace, key):
    """{use: its commonest value of `key`}."""
    counts = sorted(totals(trace, f"sym,{key}").items(), key=lambda item: item[1])
    return {sym.removeprefix("use_"): value for (sym, value), _ in counts if sym.startswith("use_")}


def sites(trace, source):
    found = used(trace, "alloc")
    return {use: found[use] for use in marked_sites(source)}


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return record(build(C, tmp_path_factory.mktemp("objects")))


def test_sites_in_c(trace):
    assert sites(trace, C) == marked_sites(C)


@pytest.mark.parametrize("source, level", [(C, "-O2"), (CXX, "-O0"), (CXX, "-O2")])
def test_sites_at_other_levels_and_in_cxx(tmp_path, source, level):
    if source == CXX:
        need("c++")
    trace = record(build(source, tmp_path, level, "-fno-optimize-sibling-calls"))
    found = {(sym.removeprefix("use_"), site) for sym, site in totals(trace, "sym,alloc") if sym.startswith("use_")}
    assert {pair for pair in found if pair[1]} == set(marked_sites(source).items())


def test_object_is_the_best_name(trace):
    objects = used(trace, "object")
    assert objects["global"] == "table"
    assert objects["main_stack"] == "[stack]"
    assert objects["named"] == marked_sites(C)["named"]
    assert used(trace, "alloc")["global"] == ""


def test_a_stack_is_named_after_the_thread_that_has_it(trace):
    stacks = {tid: name for sym, tid, name in totals(trace, "sym,tid,object") if sym == "use_thread_stack"}
    assert len(stacks) == 2
    assert stacks == {tid: f"[stack of {tid}]" for tid in stacks}


def test_files_and_threads_share_values(trace):
    once = totals(trace, "object")
    assert totals(trace, "object", "-i", trace, "--jobs=3") == {name: 2 * count for name, count in once.items()}


def test_sites_outlast_the_binary_and_an_export(tmp_path):
    program = build(C, tmp_path)
    trace, copy = record(program), tmp_path / "copy.data"
    build(WORKLOADS / "globals.c", tmp_path, name=program.name)
    assert sites(trace, C) == marked_sites(C)
    program.unlink()
    memrep("export", "--to", "memrec", "-i", trace, "-o", copy)
    assert sites(copy, C) == marked_sites(C)


def test_sites_without_dwarf_or_symbols(tmp_path):
    program = build(C, tmp_path, "-g0")
    found = used(record(program), "alloc")
    assert (found["named"], found["matrix"], found["small"]) == ("main", "alloc_matrix", "make_small")
    run("strip", program)
    labels = [label for label in totals(record(program), "alloc") if label.startswith("objects")]
    assert labels and all(re.fullmatch(r"objects\+0x[0-9a-f]+", label) for label in labels)


def test_a_site_without_a_name_is_placed_under_a_caller_with_one(tmp_path):
    program = build(C, tmp_path, "-g0")
    run("strip", "--strip-symbol=alloc_matrix", program)
    assert re.fullmatch(r"objects\+0x[0-9a-f]+ under main", used(record(program), "alloc")["matrix"])


def test_without_allocations(tmp_path):
    trace = record(build(C, tmp_path), "--no-heap")
    assert "--heap" in memrep("-i", trace, "--sort=alloc").stderr
    assert "--heap" not in memrep("-i", trace, "--sort=object").stderr
    assert used(trace, "object")["named"] == "[heap]"
