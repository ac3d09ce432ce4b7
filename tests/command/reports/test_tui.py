"""The terminal browser, driven through a tmux server of each test's own. The trace is synthetic."""

import os
import re
import signal

import pytest
from harness import build, memrec, memrep, rows, run
from machine import has, needs
from perfdata import CALLCHAIN, COMMON, WEIGHT_STRUCT, Writer, data_src
from terminal import chosen, labels

BASE = 0x400000
WIDE, HOSTILE = "日本語", "\x1b]2;bad\x07"
ROW = re.compile(r"([> ]) +(\d+\.\d\d)% [^\d]* ([\d,]+) ")


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    """Two functions called twin, code without a name, 60 threads, and odd thread names."""
    folder = tmp_path_factory.mktemp("tui")
    for name in "ab":
        (folder / f"{name}.c").write_text(
            f"int table_{name}[64];\n__attribute__((used)) static int twin(int i) {{ return table_{name}[i]; }}\n")
    (folder / "main.c").write_text("int main(void) { return 0; }\n")
    program = build(folder / "main.c", folder, folder / "a.c", folder / "b.c")
    names = [line.split() for line in run("nm", "-n", "--defined-only", program).stdout.splitlines()]
    a, b, main, table_a, table_b = (BASE + int(address, 16) for wanted in ("twin", "main", "table_a", "table_b")
                                    for address, _, name in names if name == wanted)
    with Writer(folder / "perf.data", [("loads", 0x1CD), ("stores", 0x2CD)]) as w:
        for tid, name in enumerate(["plain", WIDE, HOSTILE]):
            w.comm(1, 7, 7 + tid, name)
        w.mmap_elf(2, 7, BASE, str(program))
        for count, ip, addr, level, weight in [(60, a, table_a, "RAM", 300), (30, b, table_b, "RAM", 200),
                                               (7, 0x10, 0, "RAM", 100), (90, b, table_b, "L1", 5),
                                               (11, main, table_a, "L2", 14)]:
            for i in range(count):
                w.sample(10, 7, 7 + i % 60, ip, addr, data_src(level), weight=weight)
        for _ in range(5):
            w.sample(10, 7, 7, main, table_a, data_src("L1", store=True), event=1)
        w.lost(11, 7, 42)
    return folder / "perf.data"


def figures(screen):
    return [(row[2], int(row[3].replace(",", ""))) for row in map(ROW.match, screen) if row]


def reported(trace, sort, *argv):
    return [(row["overhead"], int(row["samples"])) for row in rows(trace, sort, *argv) if row["event"] == "loads"]


def test_zoom_is_exact_and_comes_back(terminal, trace):
    terminal.start("-i", trace)
    screen = terminal.wait("All, by mem")
    assert screen[0].startswith("hardware samples  42 lost") and figures(screen) == reported(trace, "mem")
    screen = terminal.press("Enter", "All > Local RAM hit, by sym")
    assert labels(screen) == ["twin", "twin", "[unknown]"]
    assert figures(screen) == reported(trace, "sym", "--level=RAM")
    screen = terminal.press("j Enter", "> twin, by line")
    assert labels(screen) == ["b.c:2"] and "30 samples, 6,000,000 cycles" in screen[1] and " 200.0 " in chosen(screen)
    screen = terminal.press("Enter", "> b.c:2, by data")
    assert labels(screen) == ["table_b"] and figures(screen) == [("100.00", 30)]
    assert "return table_b[i];" in terminal.press("Enter", "by source line")[-3]
    terminal.press("Left z", "Zoom in by:")
    assert len(figures(terminal.press("t i d Enter", "> table_b, by tid"))) > 10
    assert " 30 " in chosen(terminal.press("Left BSpace Escape", "RAM hit, by sym"))
    terminal.press("Down Enter", "Zoom in by:")  # nothing is known of this code or its data
    assert figures(terminal.press("p i d Enter", "> [unknown], by pid")) == [("100.00", 7)]
    terminal.press("q", "status")
    terminal.assert_restored(0)


def test_move_sort_and_search(terminal, trace):
    terminal.start("-i", trace, "--sort=tid")
    terminal.wait("1/60")
    for keys, place in [("End", 60), ("Up k", 58), ("PPage", 41), ("Home", 1), ("NPage", 18)]:
        assert chosen(terminal.press(keys, f"\n{place}/60 "))
    assert labels(terminal.press("S", "^TID"))[:4] == ["7", "8", "9", "10"]
    assert labels(terminal.press("r", "vTID"))[:2] == ["66", "65"]
    assert labels(terminal.press("/ 6 5", "/65_")) == ["65"]
    terminal.press("x", "No row matches")
    terminal.press("Escape", "/60 ")
    terminal.press("g s y m Enter", "All, by sym")
    assert [count for _, count in figures(terminal.press("s s", "vSamples"))] == [120, 60, 11, 7]
    assert [count for _, count in figures(terminal.press("s r", "^Mean"))] == [11, 120, 7, 60]
    assert labels(terminal.press("/ M A Enter", "/MA  ")) == ["main"]


def test_events_filters_and_pages(terminal, trace):
    terminal.start("-i", trace, "--sort=object,sym", "--symbols=main")
    screen = terminal.wait("All, by object")
    assert "main" in screen[0] and figures(screen) == [("100.00", 11)]
    terminal.press("Enter", "table_a, by sym")
    screen = terminal.press("e", "stores (2 of 2)")
    assert figures(screen) == [("100.00", 5)] and "Mean" not in screen[3]
    assert figures(terminal.press("Left", "All, by object")) == [("100.00", 5)]
    assert any("42 lost samples" in line for line in terminal.press("i", "Too few samples"))
    terminal.press("?", "reverse the order")
    terminal.press("q", "All, by object")


@needs("valgrind")
def test_simulated_trace_from_stdin_and_its_findings(terminal, tmp_path):
    (tmp_path / "walk.c").write_text("volatile char big[1 << 24];\nint main(void) { for (int k = 0; k < 9; k++)"
                                     " for (int i = 0; i < 1 << 24; i += 4096) big[i]; }\n")
    memrec("--source=sim", "-c", 7, "-o", tmp_path / "sim.data", build(tmp_path / "walk.c", tmp_path, "-g0"))
    terminal.start("-i", "-", before="cat sim.data |")
    screen = terminal.wait("s of modelled CPU time")
    assert screen[0].startswith("simulated, not measured")
    assert labels(terminal.press("Enter Enter", "Not known for these samples: line")) == ["big"]
    first = next(line for line in memrep("advise", "-i", tmp_path / "sim.data").stdout.splitlines() if line[:2] == "1.")
    assert terminal.press("a", first.partition(" Mended")[0])[0].startswith("simulated, not measured")
    screen = terminal.press("Enter", "No source line is known")
    assert any("main at" in line and "by instruction" in line for line in screen) and "+0x" in chosen(screen)


LIBRARY = """static inline __attribute__((always_inline)) long peek(volatile long *p) { return *p; }
__attribute__((noinline)) long far_peek(long *p) { return *p * 7; }
"""
PROGRAM = """#include "include/c++/library.h"
struct counts { long mine, yours; } counts __attribute__((aligned(64)));
struct other { long cold; } other __attribute__((aligned(64)));
long reader(long *p) { return peek(p); }
void writer(long n) { counts.yours = n; }
long caller(void)
{
    return far_peek(&other.cold) + 1;
}
int main(void) { return 0; }
"""


@pytest.fixture(scope="module")
def sharing(tmp_path_factory):
    """Two threads share a line, one of them through a library's inlined code. A third function calls the library."""
    folder = tmp_path_factory.mktemp("pages")
    (folder / "include/c++").mkdir(parents=True)
    (folder / "include/c++/library.h").write_text(LIBRARY)
    (folder / "own.c").write_text(PROGRAM)
    program = build(folder / "own.c", folder, "-O2", "-fPIE", "-pie")
    at = {name: BASE + int(address, 16)
          for address, _, name in map(str.split, run("nm", "--defined-only", program).stdout.splitlines())}

    def code_of(function, line):
        """The function's first byte that has this line."""
        addresses = range(at[function], at[function] + 32)
        places = run("addr2line", "-e", program, *(hex(address - BASE) for address in addresses)).stdout.splitlines()
        return next(address for address, place in zip(addresses, places) if re.search(rf":{line}\b", place))

    load, store, call = code_of("reader", 1), code_of("writer", 5), code_of("caller", 8)
    with Writer(folder / "perf.data", [("loads", 0x1CD), ("stores", 0x2CD)],
                sample_type=COMMON | WEIGHT_STRUCT | CALLCHAIN) as w:
        w.mmap_elf(2, 7, BASE, str(program))
        for i in range(200):
            w.sample(10 + i, 7, 7, load, at["counts"], data_src("L3", hitm=True), weight=300)
            w.sample(10 + i, 7, 8, store, at["counts"] + 8, data_src("L1", store=True), event=1, cpu=1)
            w.sample(10 + i, 7, 7, at["far_peek"], at["other"], data_src("L2"), weight=14,
                     chain=[2**64 - 512, at["far_peek"], call + 1])
    return folder / "perf.data"


def test_the_zoom_ends_at_the_users_line(terminal, sharing):
    terminal.start("-i", sharing, "--sort=sym")
    terminal.wait("by sym")
    assert labels(terminal.press("Enter", "> reader, by line")) == ["own.c:4"]
    screen = terminal.press("v", "by source line")
    assert re.search(r" 4  long reader", chosen(screen)) and "Samples 200" in screen[-2]
    assert "library.h:1 (inlined at line 4)" in "".join(terminal.press("d", "by instruction"))
    terminal.press("v", "by source line")
    assert labels(terminal.press("q Left j Enter", "> far_peek, by line")) == ["own.c:8"]
    assert "return far_peek" in terminal.press("v", "caller at")[-3]
    terminal.press("d", "far_peek at")


def test_source_that_is_gone_gives_way_to_instructions(terminal, sharing):
    terminal.start("-i", sharing, "--sort=sym")
    terminal.wait("by sym")
    (sharing.parent / "own.c").rename(sharing.parent / "moved.c")
    try:
        assert "+0x" in chosen(terminal.press("v", "Cannot read own.c"))
    finally:
        (sharing.parent / "moved.c").rename(sharing.parent / "own.c")


def test_views_follow_the_zoom_but_judge_the_whole_run(terminal, sharing):
    terminal.start("-i", sharing, "--sort=sym", width=120, height=40)
    terminal.wait("by sym")
    assert "false sharing" in chosen(terminal.press("Enter c", "Contended lines that"))  # of one thread's samples
    assert "counts.yours = n" in terminal.press("n n Enter", "offset 8 of line")[-3]
    assert "false-sharing" in chosen(terminal.press("a", "Findings that"))
    terminal.press("Enter", "reader at")
    assert "struct other" not in "".join(terminal.press("t", "struct counts:"))
    assert "long reader" in terminal.press("Enter", "struct counts.mine")[-3]

    terminal.press("q q Left j Enter", "> far_peek")
    assert "false sharing" not in "".join(terminal.press("c", "Not shown: 1 line outside"))
    terminal.press("Tab", "false sharing")
    assert "false-sharing:" not in "".join(terminal.press("a", "Not shown: 1 finding outside"))
    assert "struct counts" not in "".join(terminal.press("t", "struct other:"))


def test_any_size(terminal, trace):
    terminal.start("-i", trace, "--sort=sym")
    terminal.wait("twin")
    for width, height in [(40, 10), (20, 4), (9, 2), (2, 1)]:
        terminal.resize(width, height)
        screen = terminal.press("? j q v n d End q q t q g Left Enter Left", "hardware"[:width - 1])
        assert screen[0].startswith("h")
    terminal.resize(120, 30)
    assert figures(terminal.wait("RAM Symbol")) == reported(trace, "sym")


@pytest.mark.parametrize("setting, name, colour", [("", WIDE, True), ("LC_ALL=C NO_COLOR=1", "??????", False),
                                                   ("TERM=vt100", WIDE, False)])
def test_names_locales_and_colour(terminal, trace, setting, name, colour):
    terminal.start("-i", trace, "--sort=comm", before=setting)
    assert {name, r"\x1b]2;bad\x07"} <= set(labels(terminal.wait("by comm")))
    assert "bad" not in terminal.tmux("display", "-p", "#{pane_title}")
    assert bool(re.search(r"\x1b\[3[1-6]m", "".join(terminal.wait("by comm", "-e")))) == colour


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signals_restore_the_terminal(terminal, trace, number):
    terminal.start("-i", trace)
    terminal.wait("by mem")
    if number == signal.SIGINT:
        terminal.tmux("send-keys", "C-c")
    else:
        os.kill(int((terminal.folder / "pid").read_text()), number)
    terminal.assert_restored(128 + number)


def test_suspending(terminal, trace):
    terminal.start("-i", trace, after="read -r line; fg; report $?")
    terminal.wait("by mem")
    terminal.tmux("send-keys", "C-z")
    terminal.assert_restored(128 + signal.SIGTSTP)
    terminal.press("Enter", "by mem")
    assert "L1 hit" in chosen(terminal.press("Down", "2/3"))
    terminal.tmux("send-keys", "q")
    terminal.assert_restored(0)


@pytest.mark.parametrize("name, cause", [("nonesuch", "'nonesuch' is unknown"), ("dumb", "cannot move its cursor")])
def test_unfit_terminals(terminal, trace, name, cause):
    terminal.start("-i", trace, before=f"TERM={name}")
    terminal.wait(cause)
    terminal.assert_restored(1)


def test_without_a_terminal(trace):
    assert ("needs a terminal" if has("ncurses") else "libncurses-dev") in memrep("tui", "-i", trace, status=1).stderr


def test_a_filtered_event_is_a_warning(terminal, tmp_path):
    with Writer(tmp_path / "t", [("ibs_op//", 1 << 19 | 1 << 16)], cpuid="AuthenticAMD,25,17,1") as w:
        for i in range(1000):
            w.sample(10 + i, 7, 7, BASE, 0x500000, data_src("RAM"), weight=300)
    terminal.start("-i", tmp_path / "t")
    terminal.wait("1 warning")
    terminal.press("i", "l3missonly")


@needs("perf-events")
def test_the_first_line_tells_of_an_abnormal_end(terminal, tmp_path):
    memrec("--source=software", "-o", tmp_path / "failed.data", "false", status=1)
    terminal.start("-i", "failed.data")
    assert "ended abnormally" in terminal.wait("All, by")[0]
    terminal.press("i", "the command exited with status 1")
