"""The key data: the program's own names for its blocks."""

import re

import pytest
from harness import WORKLOADS, build, memrec, memrep, rows, totals, view
from machine import need, needs

pytestmark = needs("perf-events")

C, CXX = WORKLOADS / "holders.c", WORKLOADS / "holders.cc"


def line_of(source, text):
    return next(number for number, line in enumerate(source.read_text().splitlines(), 1) if text in line)


def marks(source):
    """(a block's number or "crowd", its name or "", its line), from the workload's comments."""
    for number, line in enumerate(source.read_text().splitlines(), 1):
        comment = re.search(r"/\* ((?:\d+|crowd):.*?) \*/", line)
        for mark in comment[1].split("; ") if comment else []:
            block, name = mark.split(":")
            yield block, name.strip(), number


def record(program):
    trace = program.with_suffix(".data")
    memrec("--source=software", "--heap", "-c1", "-o", trace, program)
    return trace


def labels(trace, key="data"):
    """{a block's number or "crowd": its labels}."""
    found = {}
    for row in rows(trace, f"sym,{key}"):
        function = row["sym"].split("(")[0]
        if function in ("touch", "touch_member_of_crowd") and "(" in row[key]:
            found.setdefault(row["samples"] if function == "touch" else "crowd", set()).add(row[key])
    return found


def without_function(label):
    named = re.fullmatch(r"(.+?) \(.+, holders\.cc?:(\d+)\)", label)
    return (named[1], int(named[2])) if named else ("", int(re.search(r":(\d+)\)", label)[1]))


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    program = build(C, tmp_path_factory.mktemp("holders"), "-O2")
    trace = record(program)
    program.unlink()
    return trace


@pytest.mark.parametrize("source, compiler, flags", [
    (C, "gcc", "-O0"), (C, "gcc", "-O3 -fPIC -fno-plt"), (C, "gcc", "-O1 -fno-pie -no-pie"), (C, "clang", "-O0"),
    (C, "clang", "-O2"), (CXX, "g++", "-O0"), (CXX, "g++", "-O2"),
    pytest.param(CXX, "clang++", "-O2", marks=pytest.mark.once)])
def test_each_block_has_its_variable(tmp_path, source, compiler, flags):
    need(compiler, "zydis")
    found = labels(record(build(source, tmp_path, *flags.split(), compiler=compiler)))
    for block in {mark[0] for mark in marks(source)}:
        expected = {(name, line) for number, name, line in marks(source) if number == block}
        assert set(map(without_function, found[block])) == expected, block


@needs("zydis")
def test_twins_without_names_are_told_apart_after_the_binary_is_gone(trace):
    found, line = labels(trace), line_of(C, "touch_two(malloc")
    assert found["26"] | found["27"] == {f"twins (holders.c:{line}) #1", f"twins (holders.c:{line}) #2"}
    site = f"anonymous (holders.c:{line_of(C, 'return memset')})"
    assert found["28"] == {f"{site} from twins (holders.c:{line + 1})"}
    assert found["29"] == {f"{site} from twins (holders.c:{line + 2})"}
    assert found["1"] == {f"matrix (make_matrix, holders.c:{line_of(C, '1: matrix')})"}
    assert found["2"] == {f"weight (through_helpers, holders.c:{line_of(C, '2: weight')})"}


@needs("zydis")
def test_object_keeps_the_site_even_of_a_tail_call(trace):
    found = labels(trace, "object")
    assert found["5"] >= {f"ones (holders.c:{line_of(C, 'double *values')})"}
    assert found["8"] == {f"only_allocates (holders.c:{line_of(C, '8: */')})"}
    assert found["9"] == {f"through_wrapper (holders.c:{line_of(C, '9: relayed')})"}


def test_an_export_keeps_the_names(trace, tmp_path):
    memrep("export", "-i", trace, "--to=memrec", "-o", tmp_path / "copy.data")
    assert totals(tmp_path / "copy.data", "data,object") == totals(trace, "data,object")


def test_diff_matches_names_across_builds(trace, tmp_path):
    moved = tmp_path / C.name
    moved.write_text("\n\n" + C.read_text())
    other = record(build(moved, tmp_path, "-O2", f"-I{WORKLOADS}"))
    blocks = [row for row in view("diff", trace, other, "--sort=data", "--symbols=touch") if "holders.c:" in row["data"]]
    assert len(blocks) >= 25
    assert all(row["old_samples"] == row["new_samples"] for row in blocks)
