"""Code that a program has copied to other memory keeps its names, and code in an unloaded library's place gets none."""

import subprocess

import pytest
from harness import MEMREC, WORKLOADS, build, record_in_steps, rows_so_far, simulate, totals
from machine import needs
from perfdata import Writer, segments, symbols

FAULTS, PAGES = ("-e", "page-faults"), 64
PROGRAM, LOADER, LIBRARY, LIBC = 0x555500000000, 0x7F3000000000, 0x7F2000000000, 0x7F1000000000


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("moved"), WORKLOADS / "moved_text.c"
    library = build(source, folder, "-shared", "-fPIC", "-DLIBRARY", name="libmoved.so")
    for name in ("ld-linux.so.2", "libc.so.6"):
        build(source, folder, "-shared", "-fPIC", "-DLIBRARY", f"-Dsweep={name[:2]}", name=name)
    return build(source, folder, "-fPIE", "-pie", "-ldl"), library


def has_swept():
    return any(int(row["samples"]) >= PAGES for row in rows_so_far("symoff"))


@needs("perf-events")
@pytest.mark.parametrize("way, named", [("fixed", True), ("jit", False)])
def test_a_library_is_seen_to_be_still_loaded(built, way, named):
    record_in_steps(*FAULTS, built[0], way, built[1], steps=[lambda: True, has_swept])
    assert ("sweep" in totals("memrec.data", "sym")) == named
    assert ("anon" in totals("memrec.data", "dso")) != named


@needs("perf-events", "ptrace")
def test_attaching_after_the_move(built):
    with subprocess.Popen([built[0], "file"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        with subprocess.Popen([MEMREC, *FAULTS, "-p", str(target.pid)], stderr=subprocess.PIPE) as recorder:
            next(line for line in recorder.stderr if b"recording until" in line)
            target.communicate(b"\n\n")
            recorder.communicate()
    assert totals("memrec.data", "sym,dso")["sweep", "moved_text"] >= PAGES


@pytest.mark.once
@needs("valgrind")
def test_under_the_simulator(built):
    simulate("-c1", "-tstore", built[0], "mremap", input="")
    assert totals("memrec.data", "sym")["sweep"] >= PAGES


def text_of(binary):
    vaddr, size = next((vaddr, size) for _, vaddr, size, _, flags in segments(binary) if "E" in flags)
    return vaddr & ~4095, (vaddr % 4096 + size + 4095) & ~4095


def name_after(binary, base, loaded, path="//anon", more=0, listed=False):
    """What a perf.data calls `sweep` once other memory lies over the binary's code."""
    start, size = text_of(binary)
    with Writer("t", [("loads", 0x1CD)]) as w:
        if listed:
            w.mmap(0, 9, base + start, size, 0, path, 5)
            offset, vaddr, size, _, _ = segments(binary)[-1]
            w.mmap(0, 9, base + (vaddr & ~4095), vaddr % 4096 + size, offset & ~4095, str(binary), 3)
        else:
            w.comm(1, 9, 9, "moved", exec_=True)
            for time, (at, file) in enumerate(loaded, 2):
                w.mmap_elf(time, 9, at, str(file))
            w.mmap(50, 9, base + start, size + more, 0, path, 5)
        w.sample(100, 9, 9, base + symbols(binary)["sweep"][0], 0, 0x142)
    return next(iter(totals("t", "sym")))


@pytest.mark.parametrize("path", ["//anon", "/anon_hugepage (deleted)", "/memfd:text (deleted)", "/mnt/huge/text"])
def test_perf_data(built, path):
    program, library = built
    first = [(PROGRAM, program), (LOADER, program.with_name("ld-linux.so.2"))]
    libc, own = (LIBC, program.with_name("libc.so.6")), (LIBRARY, library)
    assert name_after(program, PROGRAM, first, path) == "sweep"
    assert name_after(program, PROGRAM, first, path, more=4 << 20) == ""
    assert name_after(library, LIBRARY, [*first, own, libc], path) == "sweep"
    assert name_after(library, LIBRARY, [*first, libc, own], path) == ""  # by dlopen(), so it may be gone
    assert name_after(library, LIBRARY, [first[0], own, libc], path) == ""  # likewise, in a static program
    assert name_after(library, LIBRARY, [], path, listed=True) == "sweep"
