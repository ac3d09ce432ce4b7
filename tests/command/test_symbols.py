"""Functions and variables of real programs, at the addresses where the loader really put them."""

import shutil

import pytest
from harness import WORKLOADS, build, memrec, memrep, run, totals
from perfdata import Writer

PID, L1_HIT = 700, 0x142


def trace_of(program, only_code=False):
    """A trace with one sample for each place that the program prints, and the rows that it must give."""
    places, maps = run(program).stdout.split("\n\n")
    trace, expected = program.with_suffix(".data"), {}
    with Writer(str(trace), [("cpu/mem-loads/P", 0x1CD)]) as w:
        w.comm(1, PID, PID, "globals", exec_=True)
        for time, line in enumerate(maps.splitlines(), 2):
            addresses, access, offset, _, _, *path = line.split(maxsplit=5)
            start, end = (int(address, 16) for address in addresses.split("-"))
            prot = 1 | ("w" in access) << 1 | ("x" in access) << 2
            if "x" in access or not only_code:
                w.mmap(time, PID, start, end - start, int(offset, 16), path[0] if path else "//anon", prot)
        for function, ip, variable, addr in map(str.split, places.splitlines()):
            w.sample(1000, PID, PID, int(ip, 16) + 1, int(addr, 16), L1_HIT, weight=5)
            expected[function, variable] = 1
    return trace, expected


@pytest.mark.parametrize("form", ["-fPIE -pie", "-no-pie", "-static", "-Wl,-z,noseparate-code"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_every_layout_gives_the_same_names(tmp_path, linker, form):
    if not shutil.which(f"ld.{linker}"):
        pytest.skip(f"ld.{linker} is not installed")
    if linker == "gold" and "noseparate" in form:
        form = "-Wl,--rosegment"  # gold's default is the other way round
    program = build(WORKLOADS / "globals.c", tmp_path, f"-fuse-ld={linker}", *form.split())
    for only_code in (False, True):
        trace, expected = trace_of(program, only_code)
        assert totals(trace, "sym,var") == expected


def test_a_stripped_program_keeps_only_what_it_exports(tmp_path):
    trace, _ = trace_of(build(WORKLOADS / "globals.c", tmp_path, "-s", "-rdynamic"))
    assert totals(trace, "var") == {"seeded": 1, "table": 1, "huge": 2}
    assert not any(name.isidentifier() for name in totals(trace, "sym"))


def test_a_missing_program_is_named_once(tmp_path):
    program = build(WORKLOADS / "globals.c", tmp_path)
    trace, _ = trace_of(program)
    program.unlink()
    assert totals(trace, "dso") == {"globals": 4}
    assert memrep("-i", trace, "--sort=sym,var", "--format=csv").stderr.count(str(program)) == 1


def test_a_librarys_bss_keeps_its_names_when_parts_are_protected(tmp_path):
    library = build(WORKLOADS / "guarded.c", tmp_path, "-shared", "-fPIC", name="libguarded.so")
    program, trace = tmp_path / "program", tmp_path / "memrec.data"
    run("cc", library, "-o", program)
    if memrec("--source=software", "-c1", "-o", trace, program, status=None).returncode == 125:
        pytest.skip("software events cannot be recorded here")
    assert {(f"read_{piece}", "pieces") for piece in ("below", "above", "sealed", "reopened", "top")} <= set(
        totals(trace, "sym,var"))
