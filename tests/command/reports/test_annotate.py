"""memrep annotate, and the origins of addresses that it shows. Samples are synthetic unless recorded here."""

import os
import re
import shutil

import pytest
from harness import WORKLOADS, build, memrec, memrep, run, totals, view, view_json
from machine import has, need, needs
from perfdata import Writer, data_src, symbols

PID, BASE = 700, 0x555500000000
EVENTS = [("cpu/mem-loads/P", 0x1CD), ("cpu/mem-stores/P", 0x2CD)]
LONG = "".join(["volatile long cell;\nvoid spin(void)\n{\n", "\tcell++; /* hot */\n",
                "\tcell ^= 3, cell ^= 5, cell ^= 6;\n" * 40, "}\nint main(void) { spin(); }\n"])
disassembles = needs("x86-64", "zydis")


def trace_of(program, samples, **machine):
    """`samples` are (address in the program, level, latency, is a store)."""
    trace = program.with_suffix(".data")
    with Writer(str(trace), EVENTS, **machine) as w:
        w.mmap_elf(1, PID, BASE, str(program))
        for address, level, latency, store in samples:
            w.sample(2, PID, PID, BASE + address, 0x1000, data_src(level, store), weight=latency, event=int(store))
    return trace


def everywhere(program, pattern):
    """A trace with a load at each byte of the functions whose names match."""
    return trace_of(program, [(start + i, "L1", 4, False) for name, (start, size) in symbols(program).items()
                              if re.search(pattern, name) for i in range(size)])


def annotate(trace, name, *argv):
    return view("annotate", name, "-i", trace, *argv)


def spin(folder, *flags, **machine):
    source = folder / "spin.c"
    source.write_text(LONG)
    program = build(source, folder, "-fPIE", "-pie", "-fcf-protection=none", *flags)
    start, main = symbols(program)["spin"][0], symbols(program)["main"][0]
    samples = [(start, "L1", 10, False)] * 3 + [(start, "RAM", 270, False), (start, "L1", 0, True),
                                                (main, "L2", 100, False)]
    return trace_of(program, samples, **machine)


def figures(rows):
    return [tuple(row[name] for name in ("offset", "op", "samples", "overhead", "l1", "ram", "median", "p99"))
            for row in rows if row["samples"] != "0"]


SPIN = [("0x0", "LOAD", "4", "75.00", "75.00", "25.00", "10", "270"),
        ("0x0", "STORE", "1", "100.00", "100.00", "0.00", "", "")]


@disassembles
def test_scripts_get_every_instruction_and_people_a_fold(tmp_path):
    trace = spin(tmp_path)
    rows = annotate(trace, "spin")
    assert figures(rows) == SPIN
    listed = re.findall(r"^ +(\w+):", run("objdump", "--disassemble=spin", "--no-show-raw-insn",
                                          tmp_path / "spin").stdout, re.M)
    assert [row["address"] for row in rows[1:]] == [f"0x{address}" for address in listed]
    assert (rows[0]["line"], rows[0]["source"]) == ("4", "cell++; /* hot */")
    assert rows[0]["instruction"].endswith("<cell>")
    assert len(view_json("annotate", "spin", "-i", trace)["rows"]) == len(rows)
    text = memrep("annotate", "spin", "-i", trace).stdout
    assert re.search(r"LOAD +75.00% +4 +75% +25% +10 +270 +4 +cell\+\+;", text)
    assert f"... {len(listed) - 5} instructions with no samples" in text and "... 37 lines with no samples" in text


@disassembles
def test_a_line_sums_its_instructions(tmp_path):
    addresses = [int(row["address"], 16) for row in annotate(spin(tmp_path), "spin") if row["line"] == "5"]
    trace = trace_of(tmp_path / "spin", [(addresses[0], "L1", 5, False), (addresses[1], "L2", 15, False),
                                         (addresses[1] + 1, "L2", 20, False), (addresses[2], "L2", 0, False)])
    assert re.search(r"100.00% +4 +25% +75% +15 +20 +5 +cell \^= 3", memrep("annotate", "spin", "-i", trace).stdout)


def test_another_architecture_gets_offsets_and_lines(tmp_path):
    trace = spin(tmp_path, arch="riscv64")
    rows = annotate(trace, "spin")
    assert figures(rows) == SPIN and [row["instruction"] for row in rows] == ["", ""] and rows[0]["source"]
    assert "only x86-64" in memrep("annotate", "spin", "-i", trace).stderr


def test_samples_with_skid_are_counted(tmp_path):
    assert "exact instruction" not in memrep("annotate", "spin", "-i", spin(tmp_path, precise_ip=2)).stderr
    assert "4 of these 4 samples of cpu/mem-loads/P do not" in memrep("annotate", "spin", "-i", spin(tmp_path)).stderr
    with Writer(tmp_path / "mixed", EVENTS, precise_ip=2) as w:
        w.mmap_elf(1, PID, BASE, str(tmp_path / "spin"))
        for i in range(5):
            w.sample(2, PID, PID, BASE + symbols(tmp_path / "spin")["spin"][0], 0, 0, exact=i >= 2)
    assert "2 of these 5 samples" in memrep("annotate", "spin", "-i", tmp_path / "mixed").stderr


def test_without_dwarf(tmp_path):
    rows = annotate(spin(tmp_path, "-g0"), "spin")
    assert figures(rows) == SPIN and {row["line"] for row in rows} == {""}


def test_source_that_is_newer_moved_or_no_regular_file(tmp_path):
    trace, source = spin(tmp_path), tmp_path / "spin.c"
    assert "newer" not in memrep("annotate", "spin", "-i", trace).stderr
    os.utime(source, (source.stat().st_mtime + 100,) * 2)
    assert "spin.c is newer than" in memrep("annotate", "spin", "-i", trace).stderr
    copy = tmp_path / "root" / tmp_path.relative_to("/")
    copy.mkdir(parents=True)
    shutil.copy2(tmp_path / "spin", copy)
    source.rename(copy / "spin.c")
    os.mkfifo(source)
    done = memrep("annotate", "spin", "-i", trace)
    assert "no source text" in done.stderr and "spin.c:" in done.stdout and "cell++" not in done.stdout
    assert "cell++" in memrep("annotate", "spin", "-i", trace, "--symfs", tmp_path / "root").stdout
    for old, found in ((tmp_path, True), (f"{tmp_path}/", True), (str(tmp_path)[:-1], False)):
        assert ("cell++" in memrep("annotate", "spin", "-i", trace, f"--source-map={old}={copy}").stdout) == found
    assert "expected two folders" in memrep("annotate", "spin", "-i", trace, "--source-map", copy, status=2).stderr
    source.unlink()
    assert "--source-map" in memrep("annotate", "spin", "-i", trace).stderr


@pytest.mark.parametrize("name, advice", [("spun", "similar names: spin"), ("nothing", "the hottest are: spin, main")])
def test_an_unknown_name_gets_suggestions(tmp_path, name, advice):
    assert advice in memrep("annotate", name, "-i", spin(tmp_path), status=1).stderr


def test_raw_names_overloads_and_inlined_functions(tmp_path):
    source = tmp_path / "two.cc"
    source.write_text("volatile int v; static inline void step() { v = v + 1; }\n"
                      "namespace n { void f(int) { step(); } void f(long) { v = 2; } } int main() {}\n")
    trace = everywhere(build(source, tmp_path, "-fPIE", "-pie"), "_ZN1n1f")
    for name in ("_ZN1n1fEi", "step"):
        assert memrep("annotate", name, "-i", trace).stdout.count("by source line") == 1
    if has("libiberty"):
        for name in ("n::f", "f"):
            assert memrep("annotate", name, "-i", trace).stdout.count("by source line") == 2


@needs("valgrind")
def test_saved_symbols_are_enough(tmp_path):
    spin(tmp_path)
    trace = tmp_path / "recorded.data"
    memrec("--source=sim", "-c", "1", "-o", trace, tmp_path / "spin")
    (tmp_path / "spin").unlink()
    rows = annotate(trace, "spin")
    assert sum(int(row["samples"]) for row in rows) == totals(trace, "sym")["spin"] >= 82
    assert {row["instruction"] for row in rows} == {""}


@disassembles
@pytest.mark.parametrize("compiler, level", [("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O2")])
def test_origins_of_addresses(tmp_path, compiler, level):
    need(compiler)
    program = build(WORKLOADS / "origins.cc", tmp_path, level, "-g0", "-fPIE", "-pie", compiler=compiler)
    cases = [name for name in symbols(program) if re.fullmatch(r"(chased|loaded|computed)_\w+", name)]
    trace = everywhere(program, "|".join(cases))
    assert len(cases) == 14
    for name in cases:
        found = {row["origin"] for row in annotate(trace, name)}
        verdict = next(origin for origin in ("chased", "loaded", "computed") if origin in found)
        # Without inlining, the list is walked in the iterator's own functions.
        assert verdict == ("computed" if (name, level) == ("chased_std_list", "-O0") else name.split("_")[0]), name
