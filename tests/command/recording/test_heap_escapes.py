"""A block that is freed round the shim's exported functions never lends its site to the next owner."""

import ctypes.util
import os

import pytest
from harness import WORKLOADS, build, memrec, totals
from machine import needs

pytestmark = [pytest.mark.once, pytest.mark.parametrize("way", [
    pytest.param(("--source=sim", "-t", "store", "-c", 16), marks=needs("valgrind"), id="simulated"),
    pytest.param(("--source=software", "--heap"), marks=needs("perf-events"), id="native")])]

SOURCE, LIBRARY = WORKLOADS / "heap_escapes.c", WORKLOADS / "heap_escapes_library.c"
FLAGS = ("-D_GNU_SOURCE", "-fPIE", "-pie", "-fno-builtin", "-fno-ipa-icf", "-ldl")
RIGHT, NONE = {"second_owner"}, {""}


@pytest.fixture(scope="module", params=["lazy", pytest.param("now", marks=pytest.mark.once)])
def program(request, tmp_path_factory):
    return build(SOURCE, tmp_path_factory.mktemp("escapes"), *FLAGS, f"-Wl,-z,{request.param}", compiler="gcc")


def sites(trace):
    """The functions that allocated what touch() wrote. Its stack has too few samples to count."""
    found = {site: count for (function, site), count in totals(trace, "sym,alloc").items() if function == "touch"}
    return {site.split(" ")[0] for site, count in found.items() if site or count > sum(found.values()) / 10}


@pytest.mark.parametrize("scene, expected", [
    ("alias", RIGHT), ("dlsym", RIGHT), ("reallocarray", RIGHT), ("syscall", RIGHT),
    pytest.param("bare", NONE, marks=needs("x86-64")), pytest.param("fixed", NONE, marks=needs("x86-64")),
    pytest.param("inherited", NONE, marks=needs("x86-64")), ("shmat", NONE), ("brk", NONE),
    ("neighbours", {"first_owner"})])
def test_the_c_library_and_the_kernel(way, program, scene, expected, tmp_path):
    memrec(*way, "-o", tmp_path / "trace", program, scene)
    assert sites(tmp_path / "trace") == expected


@pytest.mark.parametrize("allocator, scene, expected", [pytest.param(*case, marks=needs(case[0])) for case in [
    ("jemalloc", "jemalloc", RIGHT), ("jemalloc", "arena", NONE), ("tcmalloc_minimal", "tcmalloc", RIGHT),
    ("tcmalloc_minimal", "tc_new", NONE), ("mimalloc", "mimalloc", RIGHT), ("mimalloc", "mi_heap", NONE)]])
def test_an_allocators_own_interface(way, program, allocator, scene, expected, tmp_path):
    # In a huge page, touch() would cause no page fault.
    environment = {**os.environ, "LD_PRELOAD": ctypes.util.find_library(allocator), "MIMALLOC_ALLOW_THP": "0"}
    done = memrec(*way, "-o", tmp_path / "trace", program, scene, env=environment)
    assert sites(tmp_path / "trace") == expected
    assert "cannot follow" not in done.stderr


def test_a_library_that_binds_to_the_c_library_first(way, program, tmp_path):
    library = build(LIBRARY, tmp_path, "-shared", "-fPIC", name="libdeep.so")
    memrec(*way, "-o", tmp_path / "trace", program, "deepbind", library)
    assert sites(tmp_path / "trace") == {"obtain"}


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_an_unknown_interface_gives_no_sites_and_says_so(way, program, style, tmp_path):
    library = build(LIBRARY, tmp_path, "-shared", "-fPIC", "-fno-builtin", "-DOWN_MALLOC",
                    f"-Wl,-Bsymbolic,-z,noseparate-code,--hash-style={style}", name="libown.so")
    done = memrec(*way, "-o", tmp_path / "trace", program, "unknown", env={**os.environ, "LD_PRELOAD": str(library)})
    assert sites(tmp_path / "trace") == NONE
    assert "cannot follow" in done.stderr
