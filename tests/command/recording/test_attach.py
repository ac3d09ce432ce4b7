"""memrec on running tasks and whole CPUs, with a delay, into a pipe, and --check."""

import os
import pty
import re
import resource
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import MEMREC, WORKLOADS, build, memrec, run, sampled, totals, wait_until
from machine import has, need, needs

FAULTS = ("-e", "page-faults:u")
PAGES = 4
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.fixture(scope="module")
def waiter(tmp_path_factory):
    need("perf-events")
    return build(WORKLOADS / "waiting_threads.c", tmp_path_factory.mktemp("waiter"))


@contextmanager
def started(*argv, **options):
    with subprocess.Popen([str(word) for word in argv], **PIPES, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def recording(*argv, **options):
    with started(MEMREC, *argv, **options) as recorder:
        said = ""
        while "recording until" not in said:
            line = recorder.stderr.readline()
            assert line, said
            said += line
        recorder.said = said
        yield recorder


def touched(trace="memrec.data"):
    """{thread: its faults in the workload's array}"""
    return {key[0]: count for key, count in totals(trace, "tid,sym,var").items() if key[1:] == ("touch", "pages")}


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (16, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))


@pytest.mark.parametrize("argv", [[], ["racing"]])
def test_each_thread_counts_once(waiter, argv):
    with started(waiter, *argv) as target:
        target.stdout.readline()
        with recording(*FAULTS, "-p", target.pid, preexec_fn=few_descriptors) as recorder:
            threads = int(target.communicate("x")[0])
            assert recorder.wait(60) == 0
    assert list(touched().values()) == [PAGES] * threads
    assert set(totals("memrec.data", "comm")) == {"waiting_threads"}


def test_several_processes(waiter):
    with started(waiter) as one, started(waiter) as other:
        one.stdout.readline(), other.stdout.readline()
        with recording("-p", f"{one.pid},{other.pid},{one.pid}", "--source=software") as recorder:
            one.communicate("x"), other.communicate("x")
            assert recorder.wait(60) == 0
    assert list(touched().values()) == [PAGES] * 8


def test_one_thread(waiter):
    with started(waiter) as target:
        tid = target.stdout.readline().strip()
        assert f"-p {target.pid}" in memrec(*FAULTS, "-p", tid, status=125).stderr
        with recording(*FAULTS, "--tid", tid) as recorder:
            target.communicate("x")
            assert recorder.wait(60) == 0
    [(thread, count)] = touched().items()
    assert tid in thread and count == PAGES


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_recording_but_not_the_target(waiter, number):
    Path("empty").mkdir()
    with started(waiter) as target:
        with recording("--sysfs=empty", "-p", target.pid) as recorder:
            recorder.send_signal(number)
            assert recorder.wait(60) == 0
            assert "using the timer" in recorder.said and "written to" in recorder.stderr.read()
        assert target.poll() is None


def test_an_accompanying_command(waiter):
    with started(waiter) as target:
        memrec(*FAULTS, "-p", target.pid, "sh", "-c", "exit 3", status=3)
        assert target.poll() is None
        memrec(*FAULTS, "-p", target.pid, "sh", "-c", f"kill {target.pid}; exec sleep 1000")


@needs("whole-cpus")
def test_whole_cpus(waiter):
    cpu = max(os.sched_getaffinity(0))
    for option in ("-a", f"-C{cpu}"):
        with started(waiter, preexec_fn=lambda: os.sched_setaffinity(0, {cpu})) as target:
            target.stdout.readline()
            with recording(*FAULTS, option) as recorder:
                target.communicate("x")
                recorder.terminate()
                assert recorder.wait(60) == 0
        found = totals("memrec.data", "pid,sym,var")
        assert [n for key, n in found.items() if str(target.pid) in key[0] and key[2] == "pages"] == [4 * PAGES]
    assert [int(name) for name in totals("memrec.data", "cpu")] == [cpu]


def test_delay(waiter):
    done = memrec(*FAULTS, "-D", 1000000, waiter, input="x")
    assert "0 samples" in done.stderr and "before the delay" in done.stderr
    # The program is mapped during the delay, and touches its pages after it.
    script = f"(while [ ! -e go ]; do /bin/true; done) | {waiter}"
    with started(MEMREC, *FAULTS, "-D", 200, "sh", "-c", script) as recorder:
        try:
            wait_until(sampled("comm", "true"))
        finally:
            Path("go").touch()
        assert recorder.wait(60) == 0
    assert list(touched().values()) == [PAGES] * 4


def test_pipe_carries_the_symbols(waiter):
    run("cp", waiter, "program")
    done = memrec(*FAULTS, "-o", "-", "./program", input=b"x", encoding=None)
    os.unlink("program")
    Path("piped").write_bytes(done.stdout)
    assert b"\n4\n" in done.stderr and b"written to stdout" in done.stderr
    assert list(touched("piped").values()) == [PAGES] * 4


def test_a_terminal_is_refused(waiter):
    ours, theirs = pty.openpty()
    done = memrec(*FAULTS, "-o-", waiter, capture_output=False, stdout=theirs, stderr=subprocess.PIPE, status=125)
    os.close(ours), os.close(theirs)
    assert "is a terminal" in done.stderr


@pytest.mark.parametrize("size, pages", [("3", 4), ("1M", (1 << 20) // resource.getpagesize())])
def test_ring_size(waiter, size, pages):
    maps = memrec(*FAULTS, "-m", size, "sh", "-c", "grep perf_event /proc/$PPID/maps").stdout
    sizes = {int(end, 16) - int(start, 16) for start, end in re.findall(r"^(\w+)-(\w+)", maps, re.M)}
    doorbell = 2 * resource.getpagesize()
    assert sizes - {doorbell} == {(pages + 1) * resource.getpagesize()}


@pytest.mark.parametrize("argv, message", [
    (["-p", "0"], "expected IDs"),
    (["-p", "2147483647"], "there is no process"),
    (["-p", "1", "-a"], "give one"),
    (["-a", "--source=sim"], "simulator runs only"),
    (["-C", ""], "expected CPUs"),
    (["-C", "60000", *FAULTS], "60000"),
    (["-m", "0", "true"], "number of pages"),
])
def test_wrong_usage(argv, message):
    assert message in memrec(*argv, status=125).stderr


def check(*argv, paranoid=2, caps=0, seccomp=0, memlock=8 << 20, mlock_kb=516, files=1024, cpuinfo="", status=None):
    """{topic: its text} from --check on a described machine with four CPUs and no PMU."""
    for name, text in {
        "proc/sys/kernel/perf_event_paranoid": paranoid,
        "proc/sys/kernel/perf_event_mlock_kb": mlock_kb,
        "proc/self/status": f"Name:\tmemrec\nCapEff:\t{caps:016x}\nSeccomp:\t{seccomp}",
        "proc/self/limits": f"Max open files  8  {files}  files\nMax locked memory  {memlock}  unlimited  bytes",
        "proc/cpuinfo": cpuinfo,
        "sys/devices/system/cpu/online": "0-3",
    }.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")
    text = memrec("--check", "--sysfs=sys", "--procfs=proc", *argv, status=status).stdout
    return {line[:15].strip(): line[15:] for line in re.sub(r"\n +", " ", text).splitlines()}


@pytest.mark.parametrize("paranoid, caps, allowed", [
    (-1, 0, 3), (0, 0, 3), (1, 0, 2), (2, 0, 1), (3, 0, 0), (4, 0, 0),
    (2, 1 << 38, 3), (3, 1 << 38, 0), (3, 1 << 21, 3),
])
def test_check_paranoid_levels(paranoid, caps, allowed):
    found = check(paranoid=paranoid, caps=caps)
    for rank, topic in enumerate(["software", "kernel mode", "whole CPUs"]):
        assert found[topic].startswith("yes" if rank < allowed else "no")
        assert rank < allowed or f"kernel.perf_event_paranoid={2 - rank}" in found[topic]


@pytest.mark.parametrize("topic, probe", [("software", "perf-events"), ("kernel mode", "kernel-sampling"),
                                          ("timer", "perf-events"),
                                          ("whole CPUs", "whole-cpus"), ("simulator", "valgrind")])
def test_check_agrees_with_this_machine(topic, probe):
    said = re.search(rf"^{topic} +(.*)", memrec("--check", status=None).stdout, re.M)[1]
    assert said.startswith("yes" if has(probe) else "no")


def test_check_names_each_obstacle():
    assert "hypervisor" in check("--source=hardware", cpuinfo="flags\t: fpu hypervisor", status=125)["hardware"]
    assert "only on bare metal" in check(cpuinfo="CPU implementer\t: 0x41")["hardware"]
    assert "seccomp" in check(seccomp=2)["settings"]
    assert "4 rings of 2 MiB" in check("--source=software", status=0)["locked memory"]
    assert "ulimit -l" in check("--source=software", memlock=0, mlock_kb=0, status=125)["locked memory"]
    assert "lower -m" in check("-m", "64M")["locked memory"]
    assert "ulimit -Hn" in check(files=14)["descriptors"]


@needs("valgrind")
def test_auto_says_why_it_falls_back():
    pmu = {"type": "65000", "format/event": "config:0-63", "events/mem-loads": "event=0x34340401e0"}
    for name, text in pmu.items():
        path = Path("sys/bus/event_source/devices/cpu", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    argv = ("--sysfs=sys", "--cpuid=004e0202", "true")
    failed = memrec("--source=hardware", *argv, status=125).stderr
    refusal = re.search(r"memrec: (.*sample \S*mem-loads[^;\n]*)", failed)
    fallen = memrec(*argv).stderr
    assert refusal[1] in fallen and "using the cache simulator" in fallen
