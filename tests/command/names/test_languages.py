"""Types, names and heaps of Fortran, Rust, Go and the C++ library."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import WORKLOADS, build, memrec, memrep, run, simulate, totals, view
from machine import need, needs
from perfdata import symbols
from synthetic import sampled_at

pytestmark = [pytest.mark.once]

SOURCES = WORKLOADS / "languages"
ROUNDS = 1000


def record(program, *flags):
    need("valgrind", "x86-64", "zydis")
    trace = program.with_suffix(".data")
    simulate("-c1", *flags, "-o", trace, program)
    return trace


def fields(trace, *argv):
    """{function: {field: samples}}, of what is touched in each turn, other than stacks, constants and descriptors."""
    found = {}
    for (function, field, where), samples in totals(trace, "sym,field,object", *argv).items():
        incidental = where.startswith("[stack") or where == trace.stem or field.endswith("descriptor")
        if samples >= ROUNDS * 0.9 and not incidental:
            found.setdefault(function, {})[field] = samples
    return found


@pytest.fixture(scope="module", params=["-O0", "-O2"])
def fortran(request, tmp_path_factory):
    need("gfortran")
    folder = tmp_path_factory.mktemp("fortran")
    return record(build(SOURCES / "arrays.f90", folder, request.param, "-fopenmp", "-fno-inline", f"-J{folder}",
                        compiler="gfortran"))


def test_fortran_arrays_have_types_and_procedures_their_names(fortran):
    found = fields(fortran, "--dsos=arrays")
    found["m::component"].pop("struct mesh.cells", None)
    assert found == {
        "m::assumed_shape": {"struct cell.rho": ROUNDS, "struct cell.u": ROUNDS},
        "m::component": {"struct cell.rho": ROUNDS},
        "m::in_module": {"real(kind=4)": ROUNDS, "struct cell.history[]": ROUNDS},
        "m::in_parallel [OpenMP region 0]": {"struct cell.id": ROUNDS},
        "explicit_shape": {"struct cell.id": ROUNDS},
        "demo": {"struct cell.u": pytest.approx(ROUNDS, abs=1)}}


def test_raw_names_still_choose(fortran):
    raw = {"__m_MOD_component": "m::component", "explicit_shape_": "explicit_shape", "MAIN__": "demo"}
    assert set(totals(fortran, "sym", "--symbols", ",".join(raw))) == set(raw.values())
    for name in "__m_MOD_in_parallel._omp_fn.0", "in_parallel":
        assert "m::in_parallel [OpenMP region 0]" in memrep("annotate", "-i", fortran, name).stdout


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@needs("clang++", "libiberty")
def test_clangs_regions_name_their_parents(tmp_path, level):
    source = Path(shutil.copy(SOURCES / "regions.cc", "regions.cc"))  # with a relative path, it is file 0
    program = build(source, tmp_path, level, "-Xclang", "-fopenmp", "-fPIE", "-pie",
                    "-Wl,--unresolved-symbols=ignore-all", compiler="clang++")
    starts = [place[0] for name, place in symbols(program).items() if "omp_outlined" in name or name == "trailing_"]
    names = set(totals(sampled_at(program, starts), "sym")) - {"trailing_"}
    assert {name.split(" [OpenMP region")[0] for name in names} == {"inner<long>", "apart<long>", "trailing_"}
    assert all("[OpenMP region" in name for name in names)
    inside = [at for name, place in symbols(program).items() if "omp_outlined" in name
              for at in range(place[0], place[0] + place[1], 8)]
    chains = totals(sampled_at(program, inside), "inline")
    assert {chain.split(" <- ")[-1].split(" (")[0] for chain in chains} == names
    assert not any("omp_outlined" in chain for chain in chains)


@pytest.mark.parametrize("compiler, flags", [("gcc", ["-fopenmp"]), ("clang", ["-Xclang", "-fopenmp"])])
@needs("perf-events", "x86-64", "zydis")
def test_a_regions_buffers_have_one_name_in_all_threads(tmp_path, monkeypatch, compiler, flags):
    need(compiler)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    program = build(SOURCES / "region_buffers.c", tmp_path, "-O2", *flags, compiler=compiler)
    memrec("--source=software", "--heap", "-c1", "-o", "buffers.data", program)
    names = [name for name in totals("buffers.data", "data") if "region_buffers.c" in name]
    assert len(names) == 1
    assert re.fullmatch(r"buffer \(step \[OpenMP region( \d+)?\], region_buffers.c:21\)", names[0])


@pytest.mark.parametrize("level", ["0", "3"])
@needs("rustc", "libiberty")
def test_rust(tmp_path, level):
    run("rustc", "-g", f"-Copt-level={level}", SOURCES / "owners.rs", "-o", "owners")
    found = fields(record(tmp_path / "owners"), "--dsos=owners")
    assert found["owners::walk"]["struct owners::Node.value"] == ROUNDS and "" not in found["owners::walk"]
    assert found["owners::index"] == {"struct owners::Item.key": ROUNDS}
    assert found["owners::fill"] == {"struct owners::Item.weight": ROUNDS}
    assert "enum owners::Shape.(tag)" in found["owners::area"]
    if level == "3":
        assert found["owners::area"]["enum owners::Shape.{Circle.radius|Square.side}"] == ROUNDS
        assert set(found["owners::count"]) == {"struct owners::Counters.misses"}


@needs("go")
def test_go(tmp_path):
    run("go", "build", "-o", "slices", SOURCES / "slices.go", env={**os.environ, "GOCACHE": str(tmp_path / "cache")})
    trace = record(tmp_path / "slices")
    found = totals(trace, "sym,field,object")
    assert found["main.fill", "struct main.particle.vx", "[Go heap]"] == ROUNDS
    assert found["main.local", "struct main.particle.vx", "[Go heap]"] == ROUNDS
    assert found["main.throughResult", "struct main.particle.x", "[Go heap]"] == ROUNDS
    assert {field for _, field, where in found if where == "main.total"} == {"struct main.counter.hits",
                                                                             "struct main.counter.lock"}


@needs("clang++")
def test_the_librarys_types_are_the_programmers_fields(tmp_path):
    trace = record(build(SOURCES / "wrappers.cc", tmp_path, "-O2", compiler="clang++"))
    members = ["lock", "requests", "table_lock", "ready", "padded.inner.state"]
    expected = {("server", f"struct server.{member}") for member in members} | {
        ("alone", "pthread_mutex_t"), ("latches", "struct latch.state"), ("choice", "union choice.{a|b|c|d|...}")}
    assert set(totals(trace, "var,field", "--where=var=server,alone,latches,choice")) == expected
    drawn = [row["field"] for row in view("layout", "server", "-i", trace)]
    assert drawn == members + ["padded.(padding)"]
    vector = fields(trace, "--symbols=fixed_size")["fixed_size"]
    assert "" not in vector and vector["struct particle.vx"] >= ROUNDS
