"""Names from binaries that were stripped, moved or rebuilt, and source lines from their DWARF."""

import os
import re
import shutil
import time

import pytest
from harness import WORKLOADS, build, memrec, memrep, run, totals, wait_until
from machine import need, needs
from perfdata import Writer, segments, symbols
from synthetic import BASE, L1_HIT, PID, build_id, sampled_at, trace_of

INLINED = WORKLOADS / "inlined.c"
SOURCE_LINES = INLINED.read_text().splitlines()
LINE = {name: f"inlined.c:{next(n for n, text in enumerate(SOURCE_LINES, 1) if f'in {name} ' in text)}"
        for name in ("leaf", "middle", "outer")}
CHAIN = " <- ".join(f"{name} ({line})" for name, line in LINE.items())


def place(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)
    return target


def in_index(folder, identity, ending):
    return folder / ".build-id" / identity[:2] / (identity[2:] + ending)


def split_off(program):
    debug = program.with_suffix(".dbg")
    run("objcopy", "--only-keep-debug", program, debug)
    run("objcopy", "--strip-all", program)
    return debug


def strip(way, program):
    """Strip the program, leave its symbols in that way, and return the options that memrep needs."""
    root, debug = program.parent / "root", split_off(program)
    if way == "mini":
        run("objcopy", "--strip-debug", debug)
        run("xz", "-0", debug)
        run("objcopy", f"--add-section=.gnu_debugdata={debug}.xz", program)
        return []
    if way in ("beside", ".debug", "global"):
        run("objcopy", f"--add-gnu-debuglink={debug}", program)
    if way == ".debug":
        place(debug, program.parent / ".debug" / debug.name)
    elif way == "global":
        place(debug, root / "usr/lib/debug" / debug.relative_to("/"))
    elif way == "build-id":
        place(debug, in_index(root / "usr/lib/debug", build_id(program), ".debug"))
    elif way == "cache":
        place(debug, in_index(root, build_id(program), "/debug"))
        return ["--buildid-dir", root]
    if way in ("global", "build-id"):
        place(program, root / program.relative_to("/"))
        return ["--symfs", root]
    return []


@pytest.mark.parametrize("form", ["-fPIE -pie", "-no-pie", "-static"])
@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_every_way_of_stripping_gives_the_same_names(tmp_path, linker, form):
    need(f"ld.{linker}", "xz", "lzma")
    program = build(WORKLOADS / "globals.c", tmp_path, f"-fuse-ld={linker}", "-Wl,--build-id", *form.split())
    trace, expected = trace_of(program)
    whole = place(program, tmp_path / "whole")
    for way in ("beside", ".debug", "global", "build-id", "cache", "mini"):
        shutil.copy(whole, program)
        options = strip(way, program)
        assert totals(trace, "sym,var", *options) == expected, way
        for left in ("root", ".debug"):
            shutil.rmtree(tmp_path / left, ignore_errors=True)


@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_a_debug_file_must_match(tmp_path, identity):
    program = build(WORKLOADS / "globals.c", tmp_path, f"-Wl,--build-id={identity}")
    trace, expected = trace_of(program)
    strip("beside", program)
    assert totals(trace, "sym,var") == expected
    other = build(WORKLOADS / "globals.c", tmp_path, f"-Wl,--build-id={identity}", "-O0", name="other")
    split_off(other).rename(program.with_suffix(".dbg"))
    assert totals(trace, "var") == {"globals": 4}


@pytest.mark.parametrize("where", ["beside", "symfs", "cache", "home", "debug only"])
def test_a_binary_is_found_by_its_build_id(tmp_path, monkeypatch, where):
    program = build(INLINED, tmp_path, "-fPIE", "-pie", "-Wl,--build-id=sha1")
    trace = sampled_at(program, [symbols(program)["outer"][0]], mapped="/absent/inlined", identified=True)
    root, identity = tmp_path / "root", build_id(program)
    monkeypatch.setenv("HOME", str(tmp_path))
    if where == "debug only":
        place(split_off(program), in_index(root, identity, ".debug"))
        program.unlink()
    else:
        place(program, {"beside": program, "symfs": root / "inlined", "cache": in_index(root, identity, "/elf"),
                        "home": in_index(tmp_path / ".debug", identity, "/elf")}[where])
    options = {"symfs": ["--symfs", root], "beside": [], "home": []}.get(where, ["--buildid-dir", root])
    assert totals(trace, "sym,srcfile", *options) == {("outer", "inlined.c"): 1}
    assert "no symbols" not in memrep("-i", trace, "--sort=sym", *options).stderr


@pytest.mark.parametrize("target, flags", [
    ("", "-fuse-ld=bfd"), ("", "-fuse-ld=bfd -Wl,-z,now"), ("", "-fuse-ld=bfd -fcf-protection -Wl,-z,ibtplt"),
    ("", "-fuse-ld=lld"), ("", "-fuse-ld=mold"), ("aarch64-linux-gnu-", "-fuse-ld=bfd"),
    ("aarch64-linux-gnu-", "-fuse-ld=bfd -Wl,-z,pac-plt")])
def test_calls_land_on_stubs_named_for_their_target(tmp_path, target, flags):
    need(f"{target}gcc", "ld." + flags.split()[0].split("=")[1])
    if not target:
        need("x86-64")  # the linker options are for it
    program = build(INLINED, tmp_path, "-fPIE", "-pie", *flags.split(), compiler=f"{target}gcc")
    code = run(f"{target}objdump", "--disassemble=main", program).stdout
    calls = [int(address, 16) for address in re.findall(r"\s(?:callq?|bl)\s+([0-9a-f]+) <", code)]
    trace = sampled_at(program, calls + [address + 5 for address in calls])
    assert totals(trace, "sym") == {"puts@plt": 2, "fputs@plt": 2, "strlen@plt": 2, "outer": 2}


def test_ppc64_function_descriptors_lead_to_the_code(tmp_path):
    need("powerpc64-linux-gnu-gcc")
    source = tmp_path / "two.c"
    source.write_text("int first(int x) { return x * 3; }\nint second(int x) { return x + 7; }\n")
    library = build(source, tmp_path, "-shared", "-fPIC", "-nostdlib", compiler="powerpc64-linux-gnu-gcc")
    listing = run("powerpc64-linux-gnu-nm", "--synthetic", library).stdout
    code = {name: int(address, 16) for address, name in re.findall(r"(\w+) T \.(\w+)", listing)}
    trace = sampled_at(library, [code["first"], code["second"], code["second"] + 4])
    assert totals(trace, "sym") == {"first": 1, "second": 2}
    run("powerpc64-linux-gnu-strip", library)
    assert totals(trace, "sym") == {"first": 1, "second": 2}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_static_and_copied_variables_have_plain_names(tmp_path, compiler):
    need(compiler)
    program = build(INLINED, tmp_path, "-fPIE", "-pie", compiler=compiler)
    found = {plain: at for name, (at, _) in symbols(program).items() for plain in ("calls", "stderr") if plain in name}
    assert "calls" in found
    for plain, address in found.items():
        assert totals(sampled_at(program, [0], address), "var") == {plain: 1}


def store_in_leaf(program):
    code = run("objdump", "--disassemble=outer", program).stdout
    return int(re.search(r"^ *([0-9a-f]+):.*0x5eed", code, re.M)[1], 16)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5 -O2"), ("gcc", "-gz"), ("gcc", "-gsplit-dwarf"), ("gcc", "-flto"),
    ("clang", "-gdwarf-4"), ("clang", "-gdwarf-5 -O2 -ffunction-sections")])
def test_lines_and_inlined_calls(tmp_path, compiler, flags):
    need(compiler)
    program = build(INLINED, tmp_path, "-fPIE", "-pie", *flags.split(), compiler=compiler)
    trace = sampled_at(program, [store_in_leaf(program)] * 2 + [symbols(program)["_start"][0]])
    expected = {(LINE["leaf"], "inlined.c", CHAIN): 2}
    found = totals(trace, "srcline,srcfile,inline")
    assert {key: count for key, count in found.items() if "inlined.c" in key} == expected


@pytest.mark.parametrize("way", ["beside", "zstd", "dwz"])
def test_lines_from_separate_and_packed_dwarf(tmp_path, way):
    program = build(INLINED, tmp_path, "-fPIE", "-pie")
    trace = sampled_at(program, [store_in_leaf(program)])
    if way == "dwz":
        need("dwz")
        run("dwz", "-m", tmp_path / "common", program, shutil.copy(program, tmp_path / "twin"))
    if way != "zstd":
        strip("beside", program)
    else:
        need("objcopy-zstd")
        run("objcopy", "--compress-debug-sections=zstd", program)
    assert totals(trace, "inline") == {CHAIN: 1}


def test_a_program_without_dwarf_says_so(tmp_path):
    program = build(INLINED, tmp_path, "-fPIE", "-pie", "-g0")
    trace = sampled_at(program, [store_in_leaf(program)])
    assert memrep("-i", trace, "--sort=srcline,inline").stderr.count(f"{program} has no DWARF") == 1


@pytest.mark.parametrize("sort", ["srcline", "type"])
def test_the_binary_with_most_samples_leads_those_without_dwarf(tmp_path, sort):
    program, trace = build(INLINED, tmp_path, "-fPIE", "-pie", "-g0", "-Wl,--build-id=none"), tmp_path / "perf.data"
    ip, addr = store_in_leaf(program), symbols(program)["_IO_stdin_used"][0]
    with Writer(str(trace), [("cpu/mem-loads/P", 0x1CD)]) as w:
        for i, (name, samples) in enumerate({"tool": 1, "liba.so": 3, "libb.so": 9, "libc.so": 5}.items()):
            w.mmap_elf(1, PID, BASE + (i << 30), str(shutil.copy(program, tmp_path / name)))
            for _ in range(samples):
                w.sample(2, PID, PID, BASE + (i << 30) + ip, BASE + (i << 30) + addr, L1_HIT)
    os.utime(trace, (time.time() + 5,) * 2)  # so that the copies are older
    said, = (line for line in memrep("-i", trace, "--sort", sort).stderr.splitlines() if "DWARF" in line)
    assert "libb.so has no DWARF; none either for libc.so, liba.so and 1 more" in said


def test_many_missing_binaries_make_one_warning(tmp_path):
    trace, paths = tmp_path / "foreign.data", [f"/usr/lib/absent{i}.so" for i in range(9)] + ["/absent/server"]
    with Writer(str(trace), [("cpu/mem-loads/P", 0x1CD)]) as w:
        for i, path in enumerate(paths):
            w.mmap(1, PID, BASE + i * 4096, 4096, 0, path, prot=5)
            w.sample(2, PID, PID, BASE + i * 4096, 0, L1_HIT)
    said, = (line for line in memrep("-i", trace, "--sort=sym").stderr.splitlines() if "no symbols" in line)
    assert re.search(r"/absent/server.*absent0.so, absent1.so and 7 more.*--symfs", said)


@needs("perf-events")
def test_lines_for_a_binary_whose_symbols_were_saved(tmp_path):
    program, trace = build(WORKLOADS / "globals.c", tmp_path), tmp_path / "saved.data"
    memrec("--source=software", "-c1", "-o", trace, program)
    assert ("read_bss_end", "globals.c") in totals(trace, "sym,srcfile")


@pytest.fixture
def unidentified(tmp_path):
    """A program, and perf's recording of it without build IDs."""
    need("perf-record")
    folder = tmp_path / "here"
    folder.mkdir()
    # Recent perfs store build IDs in spite of -B.
    program, trace = build(WORKLOADS / "globals.c", folder, "-Wl,--build-id=none"), folder / "perf.data"
    run("perf", "record", "-B", "-N", "--no-bpf-event", "-e", "page-faults:u", "-c1", "-d", "-o", trace, program)
    assert "read_bss_end" in totals(trace, "sym")
    return program, trace


def let_file_times_pass(path):
    """File times move in ticks. After this, a file that changes is newer than `path`."""
    def has_ticked():
        path.with_name("tick").touch()
        return path.with_name("tick").stat().st_mtime_ns > path.stat().st_ctime_ns
    wait_until(has_ticked)


def test_a_rebuilt_program_lends_no_names_without_a_build_id(unidentified):
    program, trace = unidentified
    let_file_times_pass(trace)
    build(WORKLOADS / "globals.c", program.parent, "-Dread_bss_end=impostor")
    assert not {"impostor", "read_bss_end"} & set(totals(trace, "sym"))
    assert memrep("-i", trace, "--sort=sym,var").stderr.count(f"{program} is newer than the recording") == 1
    assert "impostor" in totals(trace, "sym", "--symfs=/")


def replace_with_older(program, *flags):
    """Put another file at the program's path, with the program's time. It is made first, so its inode differs."""
    other = build(WORKLOADS / "globals.c", program.parent, "-Dread_bss_end=impostor", *flags, name="other")
    shutil.copystat(program, other)
    return other.replace(program)


def assert_refused(trace, reason):
    done = memrep("-i", trace, "--sort=sym")
    assert reason in done.stderr and "impostor" not in done.stdout


def test_an_older_file_with_another_inode_is_refused(unidentified):
    program, trace = unidentified
    assert_refused(trace, f"{replace_with_older(program)} is not the file that was mapped")


def test_a_file_whose_code_has_another_size_is_refused(unidentified):
    program, trace = unidentified
    assert_refused(trace, f"{replace_with_older(program, '-static')} does not fit what was mapped")


def test_a_file_for_another_architecture_is_refused(unidentified):
    program, trace = unidentified
    with open(replace_with_older(program), "r+b") as elf:
        elf.seek(18)
        elf.write(b"\x08\x08")  # e_machine, which no CPU has in either byte order
    assert_refused(trace, f"{program} is for another architecture")


def test_this_machines_libraries_do_not_serve_anothers_trace(tmp_path):
    system, trace = os.path.realpath(shutil.which("sh")), tmp_path / "perf.data"
    offset, vaddr, size, _, _ = next(segment for segment in segments(system) if "E" in segment[4])
    start, end = vaddr & ~4095, (vaddr + size + 4095) & ~4095
    with Writer(str(trace), [("cpu/mem-loads/P", 0x1CD)], arch=os.uname().machine) as w:
        w.mmap(1, PID, BASE + start, end - start, offset & ~4095, system, prot=5, inode=os.stat(system).st_ino + 1)
        w.sample(2, PID, PID, BASE + vaddr, 0, L1_HIT)
    assert_refused(trace, f"{system} is this machine's, and the trace is from another")


@pytest.mark.parametrize("copy", [shutil.copy, shutil.copy2, shutil.move])
def test_a_program_that_travelled_with_its_trace_keeps_its_names(unidentified, tmp_path, copy):
    program, trace = unidentified
    copy(trace, tmp_path)
    let_file_times_pass(tmp_path / trace.name)
    copy(program, tmp_path)
    shutil.rmtree(program.parent)
    assert "read_bss_end" in totals(tmp_path / trace.name, "sym")
