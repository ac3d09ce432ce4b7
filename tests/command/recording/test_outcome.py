"""A trace knows how its run ended and what is missing from it, and every report says so."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import MEMREC, ROOT, WORKLOADS, build, memrec, memrep, parse_csv, run, view, view_json
from machine import need, needs

pytestmark = pytest.mark.once
SIM, SOFTWARE, STAT = ["--source=sim", "-c100"], ["--source=software"], ["--stat", "-e", "page-faults"]
WAYS = {"sim": SIM, "software": SOFTWARE, "heap": [*SOFTWARE, "--heap"], "stat": STAT}
VIEWS = ["", "--sort=sym", "--sort=sym --format=csv", "-H --sort=dso,sym", "-D", "advise", "c2c", "layout",
         "annotate work", "info", "diff memrec.data memrec.data", "html",
         *(f"export -o out --to={name}" for name in ("pprof", "folded", "csv", "memrec", "perf"))]
METRIC = [{"MetricName": "faults", "MetricExpr": "page\\-faults", "MetricThreshold": "faults > 1e9"}]


@pytest.fixture(scope="module")
def endings(tmp_path_factory):
    return build(WORKLOADS / "endings.c", tmp_path_factory.mktemp("endings"))


@pytest.fixture(params=WAYS)
def way(request):
    need("valgrind" if request.param == "sim" else "perf-events")
    return WAYS[request.param]


@pytest.fixture
def open_pipe():
    """Its reader waits until the test is over."""
    reader, writer = os.pipe()
    yield reader
    os.close(reader)
    os.close(writer)


@pytest.fixture
def metric():
    need("jansson")
    Path("metric.json").write_text(json.dumps(METRIC))
    return ["--metrics=metric.json", "-M", "faults"]


@pytest.fixture
def privileged(endings):
    need("root", "perf-events", "setuid-drops-events")
    os.chown(shutil.copy(endings, "privileged"), 65534, -1)
    os.chmod("privileged", 0o4755)
    return "./privileged"


def report_on(way):
    return view_json("stat" if way is STAT else "info")


@pytest.mark.parametrize("script, status, expected", [
    ("exit 0", 0, ["the command exited with status 0", 0, None]),
    ("exit 3", 3, ["the command exited with status 3", 3, None]),
    ("kill -TERM $$", -signal.SIGTERM, ["the command was killed by SIGTERM", None, signal.SIGTERM]),
])
def test_the_end_is_stored(way, script, status, expected):
    assert memrec("-q", *way, "sh", "-c", script, status=status).stderr == ""
    found = report_on(way)
    assert [found["provenance"][name] for name in ("outcome", "exit_status", "signal")] == expected
    assert found["provenance"]["incomplete"] is None
    assert any(expected[0] in warning for warning in found["warnings"]) == (status != 0)


@needs("valgrind")
def test_a_clean_run_adds_nothing(endings):
    memrec(*SIM, "sh", "-c", f"{endings} | cat; {endings} & wait")
    done = memrep()
    assert done.stderr == "" and "Outcome" not in done.stdout


def test_an_older_trace_has_an_unknown_end():
    facts = view_json("info", "-i", ROOT / "tests/data/v1/software.data")["provenance"]
    assert facts["outcome"] is None and facts["exit_status"] is None


@needs("valgrind")
def test_every_view_shows_a_bad_end_a_gap_and_a_note_of_a_quiet_run(open_pipe):
    static = build(WORKLOADS / "endings.c", Path.cwd(), "-static")
    run("strip", "--keep-symbol=work", static)  # and so not malloc
    memrec("-q", *SIM, static, "detach", "abort", stdin=open_pipe, status=-signal.SIGABRT)
    told = ["killed by SIGABRT", "left processes running", "allocations were not recorded"]
    for words in VIEWS:
        stderr = memrep(*words.split()).stderr
        assert [text for text in told if text not in stderr] == [], words
    profile = run("gzip", "-dcf", input=memrep("export", "--to=pprof", "-o-", encoding=None).stdout, encoding=None)
    memrep("export", "--to=memrec", "-o", "copy.data")
    for text in str(profile.stdout), Path("memrep.html").read_text(), str(view_json("-i", "copy.data")["warnings"]):
        assert all(part in text for part in told)
    assert "killed by SIGABRT; the recording is incomplete" in memrep().stdout


@needs("perf-events")
def test_several_files_are_as_good_as_the_worst():
    memrec(*SOFTWARE, "-o", "good", "true")
    memrec(*SOFTWARE, "-o", "bad", "false", status=1)
    found = view_json("info", "-i", "good", "bad")
    assert found["provenance"]["exit_status"] == 1
    assert [row["outcome"][-1] for row in found["files"]] == ["0", "1"]


def test_a_daemon_makes_the_recording_incomplete(way, endings, open_pipe):
    assert "left processes running" in memrec(*way, endings, "detach", stdin=open_pipe).stderr
    found = report_on(way)
    assert "left processes running" in found["provenance"]["incomplete"]
    if way is STAT:
        assert [row["status"] for row in found["rows"]] == ["partial", "ok", "partial", "partial"]
        assert found["rows"][1]["event"] == "duration_time"


@needs("perf-events")
def test_neither_an_orphan_that_has_ended_nor_a_child_of_the_shell_is_left_behind(open_pipe):
    orphan = "(true &) | cat"
    run("sh", "-c", f'exec 3<&0; cat <&3 >&- 2>&- & exec "$0" --source=software sh -c "{orphan}"', MEMREC,
        stdin=open_pipe)
    assert view_json("info")["provenance"]["incomplete"] is None


@pytest.mark.parametrize("script", ["{}; true", "exec {}"])
def test_a_privileged_child_makes_counts_and_metrics_partial(privileged, metric, script):
    command = ["sh", "-c", script.format(privileged)]
    live = parse_csv(memrec("-q", *STAT, "--format=csv", *command).stdout)
    assert live == view("stat")
    assert [row["status"] for row in live] == ["partial", "ok", "ok", "ok"]
    assert "(privileged)" in live[0]["note"] and float(live[0]["value"]) > 0
    assert "partial" in memrep("stat").stdout

    live = json.loads(memrec("--stat", *metric, "--format=json", *command).stdout)
    for found in live, view_json("stat"):
        assert [(row["status"], row["flagged"]) for row in found["rows"]] == [("partial", None)]
        assert "(privileged)" in found["rows"][0]["note"] and "(privileged)" in found["provenance"]["incomplete"]


def test_a_privileged_child_is_missed_in_samples(privileged):
    memrec("-q", *SOFTWARE, "sh", "-c", f"{privileged}; true")
    assert "(privileged)" in view_json("info")["provenance"]["incomplete"]


@needs("whole-cpus")
def test_whole_cpus_lose_no_privileged_child(privileged):
    memrec(*STAT, "-d", *SOFTWARE, "-a", "sh", "-c", f"{privileged}; true")
    found = view_json("stat")
    assert found["rows"][0]["status"] == "ok" and found["provenance"]["incomplete"] is None


@needs("perf-events")
@pytest.mark.parametrize("options", [STAT, SOFTWARE])
def test_many_short_programs_are_not_taken_for_privileged(options):
    memrec(*options, "sh", "-c", "for i in $(seq 150); do /bin/true & env /bin/true; done; wait")
    assert report_on(options)["provenance"]["incomplete"] is None


@needs("valgrind", "perf-events")
def test_valgrind_is_not_counted_for_the_command(metric):
    done = memrec(*SIM, *metric, "-I10", "--format=json", "true")
    for found in json.loads(done.stdout), view_json("stat"):
        assert [(row["status"], row["value"]) for row in found["rows"]] == [("missing", None)]
        assert {row["value"] for row in found["counts"]} == {None}
        assert "would measure Valgrind" in str(found["warnings"])
    assert view_json("info")["provenance"]["samples"] > 0


@needs("valgrind")
@pytest.mark.parametrize("parent", [[], ["sh", "-c", '"$@"; true', "sh"]], ids=["command", "child"])
def test_valgrinds_own_failure_is_125_with_cause_and_remedy(endings, parent):
    stderr = memrec("-q", *SIM, *parent, endings, "mappings", status=125).stderr
    assert "too many mappings" in stderr and "--source timer" in stderr and "rebuild" not in stderr
    facts = view_json("info")["provenance"]
    assert "too many mappings" in facts["incomplete"] and facts["exit_status"] == (0 if parent else None)


@needs("valgrind")
@pytest.mark.parametrize("name", ["KILL", "TERM"])
def test_only_a_child_that_is_killed_outright_takes_samples_with_it(name):
    os.mkfifo("fifo")
    memrec(*SIM, "sh", "-c", f"cat fifo & exec 3>fifo; kill -{name} $!; wait")
    assert ("killed outright" in str(view_json("info")["provenance"]["incomplete"])) == (name == "KILL")


@needs("valgrind", "x86-64")
def test_quiet_still_says_why_the_command_died():
    feats = build(WORKLOADS / "sim_feats.c", Path.cwd(), "-ldl")
    assert "AVX-512" in memrec("-q", *SIM, feats, "avx512", status=-signal.SIGILL).stderr
    assert "AVX-512" in view_json("info")["provenance"]["incomplete"]


@needs("perf-events")
def test_the_recorders_own_failure_is_stored():
    with open("/dev/full", "w") as full:
        assert subprocess.run([MEMREC, *STAT, "true"], stdout=full, stderr=subprocess.DEVNULL).returncode == 125
    assert "memrec failed" in view_json("stat")["provenance"]["incomplete"]


@needs("perf-events")
def test_the_copy_of_a_cut_trace_is_incomplete():
    memrec(*SOFTWARE, "true")
    os.truncate("memrec.data", os.path.getsize("memrec.data") - 1)
    memrep("export", "--to=memrec", "-o", "copy")
    assert "cut or damaged" in view_json("info", "-i", "copy")["provenance"]["incomplete"]
