"""The window: -D, --duration, --control and the program's own requests, natively and simulated."""

import collections
import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import MEMREC, ROOT, WORKLOADS, build, memrec, memrep, parse_csv, simulate, totals, view_json, wait_until
from machine import has, needs

FAULTS = ("-e", "page-faults", "-c", "1", "--all-user")
SIM = ("--source=sim", "--cache=l1=32K:8,l2=256K:8,l3=4M:16,line=64", "--no-prefetch")
EVERY_STORE = (*SIM, "-c1", "-tstore")
PHASES = {"before", "inside", "between", "after"}

native = needs("perf-events")


def simulated(test):
    return needs("valgrind", "4k-pages")(pytest.mark.once(test))


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(WORKLOADS / "windows.c", tmp_path_factory.mktemp("window"), "-I", ROOT / "include",
                 *["-DCALLGRIND"] * bool(has("valgrind")))


def pages():
    """How many pages each phase of the program touched, if all its faults or stores were sampled."""
    return collections.Counter(sym for sym, _, _, mapping in totals("memrec.data", "sym,pid,page,dso_daddr")
                               if sym in PHASES and "anon" in mapping)


def facts(*argv):
    return view_json(*argv)["provenance"]


@contextlib.contextmanager
def controlled(*argv, status=0):
    """memrec with --control, and a function that sends a command and returns the answer."""
    for name in "ctl", "ack":
        os.mkfifo(name)
    with open("ctl", "r+b", buffering=0) as commands, open("ack", "r+b", buffering=0) as answers, subprocess.Popen(
            [MEMREC, "--control=fifo:ctl,ack", *map(str, argv)], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE, bufsize=0) as recorder:
        def send(command):
            commands.write(command)
            return answers.read(5)

        yield recorder, send
        recorder.printed, recorder.said = (text.decode() for text in recorder.communicate(timeout=300))
        assert recorder.returncode == status, recorder.said


def drive(server, send):
    """Two windows of 100 pages each, which open and close while the server waits in read()."""
    for command, work in (b"ping\n", b"b"), (b"enable\n", b"i"), (b"disable", b"b"), (b"enable\0", b"i"), (
            b"disable\n", b"b"):
        assert send(command) == b"ack\n\0"
        server.stdin.write(work)
        assert server.stdout.read(1) == work


@native
@pytest.mark.parametrize("more", [(), ("--source=software,timer", "--heap")])
def test_control_opens_and_closes_the_window(program, more):
    with controlled(*FAULTS, *more, "-D", -1, program, "serve") as (recorder, send):
        drive(recorder, send)
        assert send(b"snapshot\n") == send(b"enable cycles\n") == b"nak\n\0"
    assert "'snapshot' was refused" in recorder.said
    assert pages() == {"inside": 200}
    assert facts()["windows"] == facts("info")["windows"] == 2 and "2 parts" in memrep().stdout


@native
def test_an_attached_process_outlives_stop(program):
    with subprocess.Popen([program, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as server:
        with controlled(*FAULTS, "-D", -1, "-p", server.pid) as (_, send):
            drive(server, send)
            assert send(b"stop\n") == b"ack\n\0"
        assert server.poll() is None
    assert pages() == {"inside": 200}


@native
def test_counts_are_those_of_the_windows(program):
    with controlled("--stat", "-e", "page-faults:u", "--format=csv", "-D", -1, program, "serve") as (recorder, send):
        drive(recorder, send)
    counts = {row["event"]: row["value"] for row in parse_csv(recorder.printed)}
    assert 200 <= float(counts["page-faults:u"]) < 220
    assert float(counts["duration_time"]) / 1e9 == pytest.approx(facts("stat")["window_seconds"], abs=0.25)


@simulated
def test_the_simulator_follows_control_and_misses_nothing_of_a_server_that_is_killed_later(program):
    with controlled(*EVERY_STORE, "-D", -1, program, "serve", status=-signal.SIGKILL) as (recorder, send):
        drive(recorder, send)
        os.kill(int(Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text()), signal.SIGKILL)
    assert pages() == {"inside": 200} and not facts()["incomplete"]


@native
def test_control_by_descriptors_which_the_command_inherits():
    commands, answers = os.pipe(), os.pipe()
    script = f"echo enable >&{commands[1]}; head -c5 <&{answers[0]}"
    done = memrec(*FAULTS, "-D", -1, f"--control=fd:{commands[0]},{answers[1]}", "bash", "-c", script,
                  pass_fds=commands + answers)
    for fd in commands + answers:
        os.close(fd)
    assert done.stdout == "ack\n\0" and facts()["windows"] == 1


@native
def test_stop_ends_the_command_and_what_it_leaves_and_waits_for_both():
    server = "trap 'echo saved >data; exit' TERM; touch ready; while :; do sleep 0.02; done"
    with controlled(*FAULTS, "-q", "sh", "-c", f'sh -c "{server}"; true') as (recorder, send):
        wait_until(Path("ready").exists)
        assert send(b"stop\n") == b"ack\n\0"
    assert "SIGTERM" in recorder.said and Path("data").read_text() == "saved\n"
    assert (facts()["outcome"], facts()["incomplete"]) == ("memrec ended the command after the window", None)


@pytest.mark.parametrize("source", [pytest.param(FAULTS, marks=native),
                                    pytest.param(SIM, marks=[needs("valgrind"), pytest.mark.once])])
def test_the_duration_counts_from_the_end_of_the_delay(source):
    memrec(*source, "-D", 100, "--duration", 0.2, "sleep", 1000)
    assert facts()["window_seconds"] >= 0.2 and facts()["windows"] == 1 and not facts()["incomplete"]


@native
def test_a_window_that_never_opened_says_so():
    done = memrec(*FAULTS, "-D", -1, "true")
    assert "never opened" in done.stderr and "lower -c" not in done.stderr
    assert "never opened" in memrep().stderr and "never opened" in facts()["incomplete"]


@native
@pytest.mark.parametrize("delay", [0, -1])
def test_only_the_programs_regions_are_recorded(program, delay):
    done = memrec(*FAULTS, "-D", delay, program, "pages", 300)
    assert pages() == {"inside": 30000} and facts()["windows"] == 300
    assert f"{facts()['samples']:,} samples" in done.stderr
    memrec(*FAULTS, "-D", delay, program, "family")
    assert pages() == {"inside": 300}


@native
def test_a_first_start_discards_the_counts_so_far(program):
    done = memrec("--stat", "-e", "page-faults:u", "--format=csv", program, "pages", 2)
    for text in done.stdout, memrep("stat", "--format=csv").stdout:
        assert 200 <= float({row["event"]: row["value"] for row in parse_csv(text)}["page-faults:u"]) < 220


@native
def test_diff_does_not_judge_a_window_by_a_whole_run(program):
    memrec(*FAULTS, "-o", "whole", program, "plain")
    memrec(*FAULTS, "-o", "part", program, "pages", 1)
    assert "only the new trace is of a window" in memrep("diff", "whole", "part").stderr


@simulated
def test_the_window_opens_on_the_caches_of_a_whole_simulation(program):
    simulate(*SIM, "-c1", "-D", -1, program, "levels")
    counts = totals("memrec.data", "sym,mem,miss_kind", "-t", "load")
    expected = {("in_l1", "L1 hit", ""): 8, ("in_l2", "L2 hit", "capacity"): 96, ("in_l3", "L3 hit", "capacity"): 1024,
                ("in_ram", "Local RAM hit", "capacity"): 256, ("untouched", "Local RAM hit", "cold"): 64,
                ("of_thread", "L2 hit", "capacity"): 64}
    assert {key: counts.get(key, 0) * 64 // 1024 for key in expected} == expected
    faults = {sym: count for (sym, activity), count in totals("memrec.data", "sym,activity").items()
              if "fault" in activity and sym in {key[0] for key in expected}}
    assert faults == {"untouched": 16}
    assert not any(sym == "outside" for sym, *_ in counts)


@simulated
@pytest.mark.parametrize("argv, inside", [
    (("-D", -1, "pages", 3, 200), 300),  # the gaps are long enough to skip
    (("-D", 0, "pages", 20), 2000),
    (("-D", -1, "family"), 300),
    (("-D", 0, "PbSi"), 100),
    (("-D", 0, "bSbTiTbP"), 100),
    (("-D", 0, "bZiPb"), 100),
])
def test_the_simulator_counts_the_regions_exactly(program, argv, inside):
    simulate(*EVERY_STORE, *argv[:2], program, *argv[2:])
    assert pages() == {"inside": inside}


@simulated
def test_blocks_from_before_the_window_have_their_sites(program):
    simulate(*SIM[1:], "-c1", "-tload", "-D", -1, program, "blocks")
    made = {site.split()[0]: count for (sym, site), count in totals("memrec.data", "sym,object").items()
            if sym == "in_l1" and "make_" in site}
    assert made == {"make_kept": 200}


@simulated
def test_a_region_shorter_than_the_period_has_samples(program):
    simulate(*SIM, "-D", -1, program, "pages", 1)
    assert totals("memrec.data", "sym")["inside"] > 10
    assert totals("memrec.data", "sym", "-tstore", "-Fperiod", column="period")["inside"] == pytest.approx(100, abs=30)


@native
@simulated
def test_two_runs_are_of_the_same_work(program):
    memrec("--source=timer,sim", program, "pages", 1, stdin=subprocess.DEVNULL)
    assert totals("memrec.data", "sym").keys() & PHASES == {"inside"} and not facts()["incomplete"]
    done = memrec("--source=timer,sim", program, "bSi", stdin=subprocess.DEVNULL)
    assert "callgrind's requests were ignored" in done.stderr and facts()["windows"] is None


@native
@pytest.mark.parametrize("options, cause", [
    ("-D -2", "milliseconds or -1"),
    ("--duration 0", "expected seconds"),
    ("--duration 5s", "expected seconds"),
    ("--control ctl", "expected fifo:CTL"),
    ("--control fifo:ctl,", "expected fifo:CTL"),
    ("--control fifo:missing", "mkfifo"),
    ("--control fifo:/dev/null", "no FIFO"),
    ("--control fifo:ctl,ctl", "a FIFO each"),
    ("--control fd:3", "3 is not open for reading"),
    ("--control fd:x", "number of a descriptor"),
])
def test_wrong_usage(options, cause):
    os.mkfifo("ctl")
    assert cause in memrec(*FAULTS, *options.split(), "touch", "ran", status=125).stderr
    assert os.listdir() == ["ctl"]
