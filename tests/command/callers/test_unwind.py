"""Callers without frame pointers, as memrec records them and from the stacks in a perf.data."""

import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import native
import perf_chains
import pytest
from harness import MEMREC, WORKLOADS, build, memrec, memrep, record_in_steps, run, sampled, totals
from machine import has, need, needs

pytestmark = needs("perf-events")

SOURCE, FAULTS = WORKLOADS / "deep_calls.c", ("-e", "page-faults:u")
PERF_RECORD = ("perf", "record", "-N", "--no-bpf-event", "-m", "4M", "--call-graph")
SECRET = 0x5EC2E75E5EC2E75E
OWN = re.compile(r"(work|recurse|realigned|large_frame|on_signal|signalled|compare|sorted|in_thread|main)(\..*)?")
WHOLE = {"work " + "recurse " * 21 + "main", "work realigned main", "work large_frame main", "work in_thread",
         "work on_signal signalled main", "work compare sorted main"}
CUT = WHOLE - {"work large_frame main"} | {"work large_frame [truncated]"}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(SOURCE, tmp_path_factory.mktemp("deep"), "-O2", "-fomit-frame-pointer")


def chains(trace="memrec.data", *argv):
    """Those of touch(), without the C library's functions."""
    return {" ".join(name.partition(".")[0] for name in callers.split(" <- ")
                     if OWN.fullmatch(name) or name == "[truncated]")
            for function, callers in totals(trace, "sym,callers", *argv) if function.startswith("touch")}


@pytest.mark.parametrize("compiler, flags", [
    ("cc", "-O2 -fomit-frame-pointer -static"),
    pytest.param("clang", "-O2 -fomit-frame-pointer -no-pie -fuse-ld=lld", marks=needs("clang", "ld.lld"))])
def test_chains_are_whole_without_frame_pointers(tmp_path, compiler, flags):
    memrec(*FAULTS, "--call-graph=dwarf,28K", build(SOURCE, tmp_path, *flags.split(), compiler=compiler))
    assert chains() == WHOLE


def test_a_chain_that_is_cut_says_so(program):
    said = memrec(*FAULTS, "--call-graph=dwarf,16K", program).stderr
    assert chains() == CUT
    cut = sum(count for callers, count in totals("memrec.data", "callers").items() if "[truncated]" in callers)
    for text in (said, memrep().stderr):
        assert f"{cut} of " in text and "copy of 16384 bytes (record with --call-graph dwarf,65528)" in text
    memrep("export", "--to=perf", "-o", "copy")
    assert chains("copy") == CUT


@needs("x86-64")
def test_frame_pointers_take_over_where_the_copy_ends(tmp_path):
    program = build(SOURCE, tmp_path, "-O0", "-fno-omit-frame-pointer")
    memrec(*FAULTS, "-g", program)
    assert {chain.removesuffix(" [truncated]") for chain in chains()} == WHOLE
    assert "STACK_USER" not in memrec(*FAULTS, "--call-graph=fp", "--dry-run", program).stdout


def test_a_debug_file_has_the_tables(tmp_path):
    program = build(SOURCE, tmp_path, "-O2", "-fomit-frame-pointer", "-fno-asynchronous-unwind-tables",
                    "-fno-unwind-tables")
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, "away")
    run("strip", "--strip-debug", program)
    assert f"without unwind tables, mostly in {program}" in memrec(*FAULTS, "-g", program).stderr
    assert all(chain.endswith("[truncated]") for chain in chains())
    os.rename("away", f"{program}.debug")
    memrec(*FAULTS, "--call-graph=dwarf,28K", program)
    assert chains() == WHOLE


@needs("x86-64")
def test_code_without_tables_is_passed_only_where_that_is_certain(tmp_path):
    memrec(*FAULTS, "-g", build(WORKLOADS / "tableless_calls.c", tmp_path, "-O0", "-fno-omit-frame-pointer"))
    assert {re.sub("main .*", "main", callers) for callers in totals("memrec.data", "callers", "-S", "store")} == {
        "below_framed <- framed <- main", "below_frameless <- frameless <- [truncated]",
        "below_generated <- [unknown] <- main"}


@pytest.mark.once
@needs("go")
def test_go(tmp_path):
    Path("p.go").write_text("""package main
        var pages [1 << 20]byte
        //go:noinline
        func leaf(i int) { pages[uint(i) % uint(len(pages))] = 1 }
        //go:noinline
        func descend(depth int) {
            if depth > 0 { descend(depth - 1); return }
            for i := 0; i < len(pages); i += 1 << 16 { leaf(i) }
        }
        func main() { descend(40) }""")
    run("go", "build", "-o", "p", "p.go", env={**os.environ, "GOCACHE": str(tmp_path / "cache")})
    memrec(*FAULTS, "--call-graph=dwarf,512", "./p")
    found = {callers.removesuffix(".abi0") for callers in totals("memrec.data", "callers", "-S", "main.leaf")}
    assert found == {"main.descend <- " * 41 + "main.main <- runtime.main <- runtime.goexit"}


def test_the_timer_unwinds_a_program_that_was_execd_and_is_deleted(program):
    shutil.copy(program, "gone")
    record_in_steps("--source=timer", "--call-graph=dwarf,28K", "sh", "-c",
                    "sh -c 'exec ./gone 40000000'; read line; rm gone", steps=[sampled("dso", "gone")])
    assert chains() == WHOLE
    dump = memrep("-D").stdout
    assert all(ip == first for ip, first in re.findall(r" ip: (\w+) .* callchain: (\w+)", dump))
    in_vdso = totals("memrec.data", "callers", "--dsos=[vdso]")
    assert in_vdso and all("ask_the_time" in callers for callers in in_vdso)


@pytest.mark.parametrize("target", ["-p", pytest.param("-a", marks=[needs("whole-cpus"), pytest.mark.once])])
def test_running_processes(program, target):
    with subprocess.Popen(["sh", "-c", f"read line; exec {program} 20000000"], stdin=subprocess.PIPE) as waiting:
        argv = [MEMREC, "--source=timer", "-g", target, *[str(waiting.pid)] * (target == "-p")]
        with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as recorder:
            assert any("recording until" in line for line in recorder.stderr)
            waiting.communicate(b"\n")
            recorder.terminate()
            recorder.communicate()
    found = chains("memrec.data", f"--pid={waiting.pid}")
    assert found & WHOLE and all(chain in WHOLE or chain.endswith("[truncated]") for chain in found)


def holds_secret(data):
    spellings = (struct.pack("=Q", SECRET)[:6], b"%x" % SECRET, b"%d" % SECRET)
    return any(spelling in data for spelling in spellings)


def native_holds_secret(data):
    words = (value for chunk in native.chunks(data) for column in chunk["columns"].values() for value in column)
    return holds_secret(data) or SECRET in words


@pytest.mark.parametrize("source", [FAULTS, ("--source=timer", "-F4000")], ids=["faults", "timer"])
def test_no_stack_reaches_a_trace(program, source):
    """What goes to a pipe is also what its temporary copy has."""
    trace = memrec(*source, "-g", "-o-", program, 2000000, encoding=None).stdout
    Path("memrec.data").write_bytes(trace)
    assert chains() and not native_holds_secret(trace)


@pytest.fixture(scope="module")
def perf_data(program, tmp_path_factory):
    need("perf-dwarf")
    folder = tmp_path_factory.mktemp("perf")
    run(*PERF_RECORD, "dwarf", "-o", folder / "perf.data", "-e", "cpu-clock:u", "-F4000", program, 20000000)
    return folder / "perf.data"


def test_chains_agree_with_perf_script(perf_data):
    assert chains(perf_data) - {"work on_signal [truncated]"} <= CUT and len(chains(perf_data)) == len(CUT)
    ours = perf_chains.of_dump(memrep("-D", "-i", perf_data).stdout)
    theirs = perf_chains.of_script(run("perf", "script", "--no-inline", "-i", perf_data,
                                       *perf_chains.SCRIPT_FIELDS).stdout)
    verdicts = perf_chains.compare(ours, theirs)
    assert verdicts["same"] + verdicts["longer"] >= 0.99 * len(theirs) and verdicts["same"] > len(theirs) / 2


def test_cut_chains_count_once_however_often_they_are_read(perf_data):
    cut = sum(count for callers, count in totals(perf_data, "callers").items() if "[truncated]" in callers)
    for argv in (["-s", "callers", "-j1"], ["export", "--to=memrec", "-o", "copy"], ["-i", "copy"]):
        stderr = memrep(*argv, *["-i", perf_data] * ("-i" not in argv)).stderr
        assert re.findall(r"(\d+) of \S+ call chains", stderr) == [str(cut)]
    assert "call chains" not in memrep("-s", "sym", "-i", perf_data).stderr


@pytest.mark.parametrize("kind", ["memrec", "perf", "folded", "csv", "pprof"])
def test_no_stack_reaches_an_export(perf_data, kind):
    assert holds_secret(perf_data.read_bytes())
    data = memrep("export", "--to", kind, "-i", perf_data, "-o-", encoding=None).stdout
    if kind in ("memrec", "perf"):
        Path("copy").write_bytes(data)
        assert chains("copy") == chains(perf_data)
    if data.startswith(b"\x1f\x8b"):
        data = run("gzip", "-d", input=data, encoding=None).stdout
    assert not (native_holds_secret if kind == "memrec" else holds_secret)(data)


@needs("perf-dwarf")
def test_a_piped_perf_data_and_a_binary_that_has_gone(program):
    shutil.copy(program, "moved")
    piped = run(*PERF_RECORD, "dwarf,16384", *["-z"] * has("perf-zstd"), "-o-", *FAULTS, "-c1", "./moved",
                encoding=None).stdout
    Path("perf.data").write_bytes(piped)
    assert chains("perf.data") == CUT
    os.remove("moved")
    done = memrep("-s", "callers", "--dsos=moved", "--format=csv")
    assert "reached a binary that is missing or was rebuilt, mostly " in done.stderr
    assert set(totals("perf.data", "callers", "--dsos=moved")) == {"[truncated]"}
