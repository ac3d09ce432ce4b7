"""memrep top, and the browser on traces with time. Traces are made up, and grow when a test says so."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import build, memrep, run, wait_until
from machine import has, needs
from synthetic import HEAP, MILLISECOND, SIMULATED, TIMER, access, tick, timed_trace
from terminal import chosen, labels
import native
from perfdata import data_src

SECOND = 1000 * MILLISECOND
SOURCE = """
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
int first(int *p) { return *p; }
int second(int *p) { return *p + 1; }
int third(int *p) { return *p + 2; }
__attribute__((noinline)) void touch(void) { *(volatile char *)mmap(0, 1, 3, MAP_PRIVATE | MAP_ANON, -1, 0) = 1; }
int main(void) { for (;; usleep(20000)) touch(); }
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("top")
    (folder / "busy.c").write_text(SOURCE)
    return build(folder / "busy.c", folder)


@pytest.fixture(scope="module")
def at(program):
    return {name: int(address, 16) for address, _, name in
            map(str.split, run("nm", "--defined-only", program).stdout.splitlines())}


@pytest.fixture(scope="module")
def parts(program, at):
    """A trace's start, its samples at 1 s, 2 s and 30 s, and its end."""
    def chunks(when, **counts):
        samples = [tick(at[name], HEAP + 64 * i, time=when * SECOND + i * MILLISECOND)
                   for name, count in counts.items() for i in range(count)]
        data = timed_trace(program.with_suffix(".data"), program, [samples]).read_bytes()
        return [chunk["bytes"] for chunk in native.chunks(data, decode=False)]
    *start, outcome, early, end = chunks(1, first=30, second=20, third=10)
    return b"".join(start), early, chunks(2, third=90)[-2], chunks(30, first=7)[-2], outcome + end


def append(data):
    with open("grows", "ab") as file:
        file.write(data)


def test_a_growing_file(terminal, parts):
    start, early, later, last, end = parts
    append(start + early + later[:-9])
    terminal.start("-i", "grows", view="top")
    assert labels(terminal.wait("Live  all 0.029 s")) == ["first", "second", "third"]
    terminal.press("j", "2/3")
    append(later[-9:])
    screen = terminal.wait("150 samples, 0.150 s")
    assert labels(screen) == ["third", "first", "second"] and "second" in chosen(screen)

    terminal.press("s r k k Enter", "> second, by line")
    terminal.press("p", "Paused")
    append(last + end)
    assert "20 samples" in terminal.wait("Ended and paused: the command exited with status 0")[2]
    screen = terminal.press("p", "the last 0.006 s")
    assert "0 samples" in screen[2] and "> second, by line" in screen[3]
    screen = terminal.press("Left", "All, by sym")
    assert labels(screen) == ["first"] and "^Seconds" in screen[4] and " 0.007 " in chosen(screen)
    terminal.press("q", "status")
    terminal.assert_restored(0)


def test_a_pipe_that_breaks_off(terminal, parts):
    append(b"".join(parts[:3])[:-9])
    terminal.start("-i", "-", view="top", before="cat grows |")
    assert labels(terminal.wait("Failed: stdin: it broke off")) == ["first", "second", "third"]
    terminal.press("q", "memrep: stdin: it broke off")
    terminal.assert_restored(1)


def test_a_finished_trace_is_shown_whole_and_by_time(terminal, program, at):
    samples = [tick(at["first"], HEAP + 64 * (i % 16), time=(1 + i) * SECOND) for i in range(300)]
    samples += [tick(at["second"], activity=i % 2, period=9 * MILLISECOND) for i in range(100)]
    terminal.start("-i", timed_trace(Path("t"), program, [samples]), view="top", width=100)
    screen = terminal.wait("finished already")
    assert screen[0].startswith("timer samples  1 warning") and "400 samples, 1.200 s of CPU time" in screen[2]
    assert [re.sub("[█▏▎▍▌▋▊▉>]", "", line).split() for line in screen[4:7]] == [
        ["vOverhead", "Seconds", "Samples", "Kernel", "Footprint", "Symbol"],
        ["75.00%", "0.900", "100", "50%", "-", "second"], ["25.00%", "0.300", "300", "0%", "1", "KiB", "first"]]


def test_measured_time_with_simulated_levels(terminal, program, at):
    ticks = [tick(at["first"], HEAP)] * 30 + [tick(at["second"], HEAP)] * 10
    loads = [access(at["first"], HEAP, data_src("L1"), 4)] * 5 + [access(at["second"], HEAP, data_src("RAM"), 300)] * 5
    terminal.start("-i", timed_trace(Path("t"), program, [ticks, loads], (TIMER, SIMULATED)), width=100)
    screen = terminal.wait("All, by sym")
    assert screen[0].startswith("timer samples; levels simulated, not measured")
    assert screen[3].split()[-3:] == ["L1", "RAM", "Symbol"] and screen[5].split()[-3:] == ["0%", "100%", "second"]
    screen = terminal.press("g m e m Enter", "All, by mem")
    assert re.match(r"> +75.00% .* 0.030 .*L1 hit", screen[4]) and re.match(r" +25.00% .* 0.010 .*RAM hit", screen[5])


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.fixture
def target(program):
    """A process whose file has been deleted."""
    run("cp", program, "deleted")
    with subprocess.Popen("./deleted") as process:
        os.unlink("deleted")
        yield process
        process.kill()


@needs("perf-events")
@pytest.mark.parametrize("ending", ["target", "quit", "top killed", "memrec killed"])
def test_its_own_memrec(terminal, target, ending):
    terminal.start("-p", target.pid, "--source=software", "--", "-c", 1, view="top")
    terminal.wait("Live")
    top = int(Path("pid").read_text())
    memrec = int(Path(f"/proc/{top}/task/{top}/children").read_text())
    if ending == "target":
        terminal.wait(" touch")
        assert not [link for link in Path(f"/proc/{memrec}/fd").iterdir() if "/#" in os.path.realpath(link)]
        target.kill()
        assert "touch" in labels(terminal.wait("Ended: the target has ended"))
    elif ending == "memrec killed":
        os.kill(memrec, signal.SIGKILL)
        terminal.wait("Failed: memrec was killed by SIGKILL")
    if ending == "top killed":
        os.kill(top, signal.SIGKILL)
    else:
        terminal.press("q", "status")
        terminal.assert_restored(int(ending == "memrec killed"))
    wait_until(lambda: has_ended(memrec))
    assert sorted(os.listdir()) == ["pid", "script", "socket"]


@needs("perf-events")
def test_a_command_does_not_draw_on_the_screen(terminal):
    terminal.start("--source=software", "--", "sh", "-c", "echo $((6 * 7)) said; exit 3", view="top", height=40)
    assert "42 said" not in "".join(terminal.wait("Ended: the command exited with status 3"))
    terminal.press("i", "42 said")


@pytest.mark.parametrize("before, argv, message", [("", "-p 2147483647", "memrec: there is no process 2147483647"),
                                                   ("cat script |", "-i -", "only a trace in memrec's own format")])
def test_failures_to_start(terminal, before, argv, message):
    terminal.start(*argv.split(), view="top", before=before, width=120)
    terminal.wait(message)
    terminal.assert_restored(1)


@pytest.mark.parametrize("argv, status, message", [
    ("top -p 1", 1, "top needs a terminal"), ("top -a -i x", 2, "but not both"), ("top -i x -i y", 2, "one file"),
    ("top -i x -F 99", 2, "for the memrec that top starts"), ("-a", 2, "goes with: top")])
def test_wrong_usage(argv, status, message):
    if not has("ncurses") and argv.startswith("top"):
        status, message = 1, "libncurses-dev"
    assert message in memrep(*argv.split(), status=status).stderr
