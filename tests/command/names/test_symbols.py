"""Functions and variables of real programs, at the addresses where the loader really put them."""

import pytest
from harness import WORKLOADS, build, memrec, memrep, run, totals
from machine import need, needs
from synthetic import trace_of


@pytest.mark.parametrize("form", ["-fPIE -pie", "-no-pie", "-static", "-Wl,-z,noseparate-code"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_every_layout_gives_the_same_names(tmp_path, linker, form):
    need(f"ld.{linker}")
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


@needs("perf-events")
def test_a_librarys_bss_keeps_its_names_when_parts_are_protected(tmp_path):
    library = build(WORKLOADS / "guarded.c", tmp_path, "-shared", "-fPIC", name="libguarded.so")
    program, trace = tmp_path / "program", tmp_path / "memrec.data"
    run("cc", library, "-o", program)
    memrec("--source=software", "-c1", "-o", trace, program)
    assert {(f"read_{piece}", "pieces") for piece in ("below", "above", "sealed", "reopened", "top")} <= set(
        totals(trace, "sym,var"))
