"""The key data: the program's own names for its blocks."""

import re

import pytest
from harness import WORKLOADS, build, memrec, memrep, rows, run, totals, view
from machine import need, needs
from synthetic import BASE, HEAP, PID, SIMULATED, access, timed_trace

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


@pytest.mark.once
@pytest.mark.parametrize("source, compiler, flags", [
    (C, "gcc", "-O0"), (C, "gcc", "-O3 -fPIC -fno-plt"), (C, "gcc", "-O1 -fno-pie -no-pie"), (C, "clang", "-O0"),
    (C, "clang", "-O2"), (CXX, "g++", "-O0"), (CXX, "g++", "-O2"),
    (CXX, "clang++", "-O2")])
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


@needs("zydis")
def test_diff_matches_names_across_builds(trace, tmp_path):
    moved = tmp_path / C.name
    moved.write_text("\n\n" + C.read_text())
    other = record(build(moved, tmp_path, "-O2", f"-I{WORKLOADS}"))
    changes = view("diff", trace, other, "--sort=data", "--symbols=touch")
    blocks = [row for row in changes if "holders.c:" in row["data"]]
    assert len(blocks) >= 25
    assert all(row["old_samples"] == row["new_samples"] for row in blocks)


def stacks_in(program):
    """Each way from main() to an allocator in arm64 code, as return addresses, innermost first."""
    calls, function = {}, None
    for line in run("aarch64-linux-gnu-objdump", "-d", "--no-show-raw-insn", program).stdout.splitlines():
        if start := re.fullmatch(r"\w+ <(.+)>:", line):
            function = start[1]
        elif call := re.fullmatch(r" +(\w+):\t(bl?)\t\w+ <([^+]+)>", line):
            calls.setdefault(function, []).append(([int(call[1], 16) + 4] if call[2] == "bl" else [], call[3]))

    def below(function, callers):
        if re.fullmatch(r"(\w*alloc|posix_memalign|mmap)@plt", function):
            yield []
        for frame, callee in calls.get(function, []):
            if callee not in callers:
                yield from (stack + frame for stack in below(callee, callers + [callee]))
    return list(below("main", []))


@needs("aarch64-linux-gnu-gcc")
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_names_in_arm64_code_that_never_runs(tmp_path, level):
    program = build(C, tmp_path, level, "-fPIE", "-pie", compiler="aarch64-linux-gnu-gcc")
    stacks = list(enumerate(stacks_in(program), 1))
    trace = timed_trace(
        tmp_path / "trace", program, [[access(0, HEAP + 8192 * n, 0x142, 5, time=500) for n, _ in stacks]], [SIMULATED],
        machine=[{"arch": "aarch64"}],
        allocations=[{"time": 10 + n, "end_time": 1000, "pid": PID, "start": HEAP + 8192 * n, "size": 8192, "stack": n}
                     for n, _ in stacks],
        stack_frames=[{"stack": n, "depth": depth, "ip": BASE + ip} for n, stack in stacks
                      for depth, ip in enumerate(stack)])
    found = set(map(without_function, totals(trace, "data")))
    expected = {(name, line) for block, name, line in marks(C) if block != "crowd"}
    assert found >= expected
    assert {name for name, _ in found - expected} <= {"", "roads", "rails", "rows", "graphs", "root"}
