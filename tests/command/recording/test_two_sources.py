"""--source timer,sim, which runs the command twice into one trace, and a timer beside other events."""

import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, build, memrec, memrep, rows, run, totals, view, view_json
from machine import needs

TRACE = "memrec.data"
TWICE = ("--source", "timer,sim")
# A script in which $1 runs the first time, and $2 the second.
IN_TURN = ("sh", "-c", 'if [ -e ran ]; then eval "$2"; else : > ran; eval "$1"; fi', "sh")
both_sources = needs("perf-events", "valgrind")


def twice(*argv, **options):
    return memrec(*TWICE, *argv, **{"stdin": subprocess.DEVNULL, **options})


def origin(row):
    return re.match("[a-z-]+", row["event"])[0]


def outcome():
    provenance = view_json("info")["provenance"]
    return provenance["exit_status"], provenance["signal"], provenance["incomplete"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(ROOT / "tests/workloads/two_runs.c", tmp_path_factory.mktemp("two_runs"))


@pytest.fixture(scope="module")
def whole(program):
    done = twice("-F4000", "-c500", "--heap", "--numa-nodes=2", "-g", "-M", "faults_per_second", program,
                 cwd=program.parent)
    done.trace = program.parent / TRACE
    return done


@both_sources
def test_one_trace_has_both_runs_each_at_its_rate(whole):
    assert whole.stderr.index("will run twice") < whole.stderr.index("chased") < whole.stderr.index("second run")
    assert whole.stderr.count("chased") == 2
    timer, loads, stores = view("info", "-i", whole.trace)
    assert (timer["source"], timer["frequency"], loads["period"]) == ("timer", "4000", "500")
    simulated = int(loads["samples"]) + int(stores["samples"])
    assert f"{int(timer['samples']):,} timer samples and {simulated:,} simulated samples" in whole.stderr
    provenance = view_json("info", "-i", whole.trace)["provenance"]
    assert (provenance["exit_status"], provenance["incomplete"]) == (0, None)
    assert provenance["cpus"] == os.sysconf("SC_NPROCESSORS_ONLN")


@both_sources
@needs("zydis")
def test_each_run_keeps_its_own_process_and_allocations(whole):
    chases = [row for row in rows(whole.trace, "sym,pid,alloc") if row["sym"] == "chase" and row["alloc"]]
    sites = {(origin(row), row["alloc"].split()[0]) for row in chases}
    assert sites == {("cpu-clock", "make_ring"), ("simulated", "make_ring")}
    assert len({row["pid"] for row in chases}) == 2


@both_sources
@needs("zydis")
def test_simulated_levels_get_the_measured_time(whole):
    seconds = {"cpu-clock": 0, "simulated": 0}
    for row in rows(whole.trace, "mem,sym", "-F", "seconds"):
        seconds[origin(row)] += float(row["seconds"] or 0) * (row["sym"] == "chase")
    assert seconds["cpu-clock"] / 2 < seconds["simulated"] < seconds["cpu-clock"] * 1.01


@both_sources
def test_counts_are_those_of_the_native_run(whole):
    assert [row["status"] for row in view("stat", "-i", whole.trace)] == ["ok"]
    assert whole.stdout.count("page-faults") == 1


@both_sources
def test_both_runs_start_alike():
    Path("input").write_text("read before\nfor both\n")
    script = "cat; ls /proc/$$/fd > fds.$$; ulimit -n; kill -USR1 0; exit 3"
    with open("input", "rb", buffering=0) as stdin:
        stdin.seek(len("read before\n"))
        done = memrec("--source=SIM,Timer", "sh", "-c", "trap : USR1; " + script, stdin=stdin, status=3,
                      start_new_session=True)
    assert done.stdout.splitlines()[::2] == ["for both"] * 2
    assert outcome() == (3, None, None)
    natively = run("sh", "-c", "ls /proc/$$/fd > fds; cat fds").stdout
    assert natively in [path.read_text() for path in Path().glob("fds.*")]


def test_input_that_only_one_run_could_read_is_refused():
    assert "stdin is a pipe" in twice("touch", "ran", stdin=subprocess.PIPE, status=125).stderr
    with socket.socket(socket.AF_UNIX) as stdin:
        assert "stdin is a socket" in twice("touch", "ran", stdin=stdin, status=125).stderr
    with open(os.pipe()[0]) as pipe:
        name = f"/dev/fd/{pipe.fileno()}"
        assert f"{name} is a pipe" in twice("touch", "ran", name, pass_fds=[pipe.fileno()], status=125).stderr
    assert not os.listdir()


@pytest.mark.parametrize("options, cause", [
    ("--source=timer,sim -p 1", "only a command that it starts"),
    ("--source=timer,sim -a", "only a command that it starts"),
    ("--source=timer,sim -D 5", "-D"),
    ("--source=timer,sim --duration 5", "--duration"),
    ("--source=timer,sim --control fd:0", "--control"),
    ("--source=timer,sim --stat", "add -d"),
    ("--source=timer,sim -e page-faults", "no events to choose"),
    ("--source=timer,sim --cache l1=bad", "l1"),
    ("--source=timer,sim --cache line=512", "lines"),
    ("--source=hardware,timer --no-prefetch", "settings of the simulator"),
    ("--source=hardware,sim", "only the timer"),
    ("--source=auto,timer", "only the timer"),
    ("--source=timer,timer", "only the timer"),
    ("--source=timer,sim,hardware", "only the timer"),
    ("--source=timer,sin", "did you mean sim"),
    ("--source=timer,", "expected"),
])
def test_nothing_runs_if_the_options_do_not_fit(options, cause):
    assert cause in memrec(*options.split(), "touch", "ran", stdin=subprocess.DEVNULL, status=125).stderr
    assert not os.listdir()


@both_sources
@pytest.mark.parametrize("first, second, status, ending, gap", [
    ("kill -KILL $$", "exit 7", -signal.SIGKILL, (None, signal.SIGKILL), "no second run, because the first was killed"),
    ("trap '' TERM; kill $PPID", "exit 7", -signal.SIGTERM, (0, None), "no second run, because memrec was told to end"),
    ("true", "trap '' TERM; kill $PPID", -signal.SIGTERM, (0, None), "the second run was interrupted"),
    ("true", "exit 7", 7, (0, None), "in the second the command exited with status 7"),
    ("exit 2", "true", 2, (2, None), "in the second the command exited with status 0"),
])
def test_the_outcome_tells_what_became_of_each_run(first, second, status, ending, gap):
    assert gap in twice("-q", *IN_TURN, first, second, status=status).stderr
    assert outcome()[:2] == ending and gap in outcome()[2]


@both_sources
def test_what_the_first_run_leaves_behind_is_told_once():
    os.mkfifo("gate")
    done = twice(*IN_TURN, "cat gate >/dev/null 2>&1 &", "true")
    Path("gate").write_text("")
    assert done.stderr.count("left processes running") == 1 and "second run" in done.stderr


@both_sources
@needs("x86-64")
def test_the_timers_half_stays_when_the_simulator_dies(program):
    stderr = twice("-F4000", "-c500", program, "avx512", status=125).stderr
    assert "an AVX-512 instruction" in stderr and "-march=x86-64-v3" in stderr and "--source timer" in stderr
    assert outcome()[0] == 0 and "AVX-512" in outcome()[2]
    report = memrep()
    assert "chase" in report.stdout and "simulated levels" not in report.stdout
    assert "not joined" in report.stderr
    assert totals(TRACE, "event")["simulated/loads/"] > 0
    assert not any(row["seconds"] for row in rows(TRACE, "mem", "-F", "seconds") if origin(row) == "simulated")


@needs("perf-events")
def test_a_timer_samples_beside_other_events_in_one_run(program):
    done = memrec("--source=timer,software", "-F4000", "-c1", program)
    assert done.stderr.count("chased") == 1 and "software samples" in done.stderr
    found = {(origin(row), row["sym"]) for row in rows(TRACE, "sym")}
    assert {("cpu-clock", "chase"), ("page-faults", "make_ring")} <= found
    assert len(totals(TRACE, "pid")) == 1
