"""diff's exact totals, the edits that it follows, and the pairs of runs that it refuses to judge."""

import functools
import os
import shutil

import pytest
from harness import WORKLOADS, build, memrec, memrep, run, view, view_json
from machine import needs

import native
from perfdata import Writer

pytestmark = pytest.mark.once
CACHE = "--cache=l1=32K:8,l2=128K:8,l3=1M:16"
OUTCOMES = 20  # the kind of their chunk
simulated = needs("valgrind")


def changes(*argv):
    return view("diff", *argv)


def total(*argv):
    return view_json("diff", *argv)["total"][0]


def refused(old, new, why, *argv):
    """No verdict in any format, and a gate that says why."""
    assert why in memrep("diff", old, new, *argv, "--fail-if=cost>5%", status=1).stderr
    for form in "table", "csv", "json":
        done = memrep("diff", old, new, *argv, f"--format={form}")
        assert "better" not in done.stdout and why in done.stderr


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """Builds edits.c with the flags, and gives its trace. The program lies beside that.
    The period keeps the noise of sampled keys far below the thresholds."""
    @functools.lru_cache(maxsize=None)
    def record(*flags):
        program = build(WORKLOADS / "edits.c", tmp_path_factory.mktemp("edit"), *flags)
        memrec(CACHE, "-c", 4, "-o", program.with_name("t"), program)
        return program.with_name("t")
    return record


@simulated
def test_a_small_regression_is_exact_whatever_the_period(edited):
    old, new = edited("-DMORE=110").with_name("sparse"), edited("-DMORE=120").with_name("sparse")
    for trace in old, new:
        memrec(CACHE, "-c", 10 ** 6, "-o", trace, trace.with_name("edits"))
    row, = changes(old, new, "--symbols=lookup", "--comms=edits", "--dsos=edits", "-t", "load")
    # The two loads of each step, and the return.
    assert [row[name] for name in ("old_accesses", "new_accesses", "verdict", "method")] == [
        "220001", "240001", "worse", "exact"]
    assert "exact totals" in memrep("diff", old, new, "--fail-if=cost>5%", status=3).stdout
    memrep("diff", old, new, "--fail-if=cost>10%")
    assert total(old, new, "--sort=mem")["method"] == total(old, new, "--level=L1")["method"] == "sampled"


@simulated
def test_the_environment_changes_no_verdict(edited):
    old = edited()
    memrec(CACHE, "-o", "new", old.with_name("edits"), env={**os.environ, **{f"V{i}": "x" * i for i in range(99)}})
    rows = changes(old, "new")
    assert {row["verdict"] for row in rows} == {"noise"} and any(row["cost_change"] != "0.00" for row in rows)
    assert not memrep("diff", old, "new", "--fail-if=any:cost>5%", "--fail-if=cost>2%").stderr


@pytest.mark.once
@simulated
@pytest.mark.parametrize("sort", ["sym", "srcline", "symline", "symoff", "inline", "sym,srcline", "object", "alloc"])
def test_harmless_edits_pass_and_regressions_among_them_fail(edited, sort):
    gate = f"--sort={sort}", "--fail-if=any:cost>20%"
    for edit in ("-DSHIFT",), ("-DLOOKUP=find",), ("-DSHIFT", "-DLOOKUP=find", "-fpatchable-function-entry=3"):
        memrep("diff", edited(), edited(*edit), *gate)
    for edit in ("-DSHIFT", "-DMORE=150"), ("-DLOOKUP=find", "-DMORE=150"), ("-DSHIFT", "-DADDED"):
        memrep("diff", edited(), edited(*edit), *gate, status=3)


@simulated
def test_a_row_says_what_it_was(edited):
    assert {(row["sym"], row["was"], row["verdict"]) for row in changes(edited(), edited("-DLOOKUP=find"))
            if row["was"]} == {("find", "lookup", "noise")}
    moved = {row["srcline"]: row["was"] for row in changes(edited(), edited("-DSHIFT"), "--sort=srcline", "-t", "load")}
    assert (moved["edits.c:105"], moved["edits.c:106"]) == ("edits.c:104", "edits.c:105")
    assert not any(row["was"] for row in changes(edited(), edited("-DMORE=150"), "--sort=srcline"))


@simulated
def test_the_c_librarys_lines_do_not_move_with_the_path_taken(tmp_path):
    (tmp_path / "find.c").write_text("""#include <string.h>
        _Alignas(4096) char text[8192];
        int main(int argc, char **argv) {
            return !strrchr(memset(text + (argc > 1 ? 4090 : 0), 'a', argc > 1 ? 70 : 5), 'a');
        }""")
    program = build(tmp_path / "find.c", tmp_path, "-fno-builtin")
    memrec(CACHE, "-o", "old", program)
    memrec(CACHE, "-o", "new", program, "across a page")
    assert [row["was"] for row in changes("old", "new", "--sort=srcline") if row["was"]] == []


@simulated
@pytest.mark.parametrize("clone", ["lookup.constprop.0.isra.0", "lookup.part.12", "lookup.cold", "lookup.lto_priv.0",
                                   "lookup.llvm.8234", "_Z6lookupPl.isra.0"])
def test_a_clone_is_its_function(edited, clone):
    program = edited("-DMORE=150").with_name("edits")
    run("objcopy", f"--redefine-sym=lookup={clone}", "--remove-section=.note.gnu.build-id", program, "cloned")
    memrec(CACHE, "-o", "new", "./cloned")
    row, = changes(edited(), "new", "--symbols=lookup", "-t", "load")
    assert (row["sym"], row["was"], row["accesses_change"]) == ("lookup", "", "50.00")


@simulated
def test_unlike_work_is_told(edited):
    assert "different amounts of work" in memrep("diff", edited(), edited("-DMORE=150")).stderr


@simulated
@pytest.mark.parametrize("option, value", [
    ("--comms=edits,other", "--comms other"), ("--symbols=scan,lookup", "--symbols lookup"),
    ("--dsos=edits,libgone.so", "--dsos libgone.so"), ("--where=sym=scan,lookup", "--where sym=lookup"),
    ("--level=L1,remote", "--level remote"), ("--cpu=0,9", "--cpu 9")])
def test_a_value_that_matches_nothing_is_no_gain(edited, option, value):
    refused(edited("-DMORE=150"), edited("-DLOOKUP=find"), f"{value} matches nothing in the new trace", option)


@simulated
def test_a_name_may_hold_a_comma_and_an_event_may_not_go(edited):
    memrec(CACHE, "-t", "load", "-o", "new", shutil.copy(edited().with_name("edits"), "./a,b"))
    memrep("diff", "new", "new", "--comms=a,b", "--fail-if=cost>5%")
    memrep("diff", edited(), "new", "--event=simulated/stores/", "--fail-if=cost>5%", status=1)


@simulated
def test_another_model_is_no_gain(edited):
    memrec(f"{CACHE},l3=16M:16", "-o", "new", edited().with_name("edits"))
    refused(edited(), "new", "models differ (l3=1M:16, then l3=16M:16)")


@simulated
def test_a_run_that_ended_otherwise_is_no_gain():
    for name, script in {"well": ":", "failed": "exit 3", "killed": "kill -ABRT $$"}.items():
        memrec("--source=sim", "-o", name, "sh", "-c", script, status=None)
    refused("well", "failed", "ended differently (the command exited with status 0, then the command exited with")
    refused("killed", "killed", "incomplete: the command was killed by SIGABRT")
    memrep("diff", "failed", "failed", "--fail-if=cost>5%")


@simulated
def test_totals_follow_fork_exec_and_thread_names(tmp_path):
    memrec("--source=sim", "-c", 100, "-o", "t", build(WORKLOADS / "sim_tasks.c", tmp_path))
    stores = {row["sym"]: row["new_accesses"] for row in changes("t", "t", "-t", "store")}
    assert [stores[name] for name in ("in_thread", "in_child", "after_exec", "on_heap")] == ["20000"] * 4
    worker = total("t", "t", "--comms=worker")
    assert worker["method"] == "sampled" and worker["new_accesses"] == pytest.approx(20000, rel=0.1)


@simulated
def test_totals_tell_apart_libraries_at_one_address_and_need_no_binary(tmp_path):
    libraries = [build(WORKLOADS / "remap.c", tmp_path, "-shared", "-fPIC", f"-DLIBRARY={name}", "-DVARIABLE=data",
                       name=f"{name}.so") for name in ("one", "two")]
    program = build(WORKLOADS / "remap.c", tmp_path, "-ldl")
    places = memrec("--source=sim", "-c", 10 ** 9, "-o", "t", program, *libraries, libraries[0]).stdout.split()
    assert len(set(places)) == 1
    for binary in program, *libraries:
        binary.unlink()
    stores = {row["sym"]: row["new_accesses"] for row in changes("t", "t", "-t", "store")}
    assert (stores["one"], stores["two"], stores["in_child"]) == ("64", "32", "32")


@simulated
def test_totals_that_lack_a_killed_child_are_not_used(tmp_path):
    (tmp_path / "killed.c").write_text("""#include <signal.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) { int ends[2], child; char byte;
            if (pipe(ends) || (child = fork()) < 0) return 1;
            for (volatile long i = 0; !child; i++) if (i == 5000000 && write(ends[1], "", 1)) pause();
            return read(ends[0], &byte, 1) < 0 || kill(child, SIGKILL) || wait(0) < 0; }""")
    memrec("--source=sim", "-o", "t", build(tmp_path / "killed.c", tmp_path))
    found = total("t", "t")
    assert found["method"] == "sampled" and found["new_accesses"] > 5000000


def sampled(path, periods, config1=0, throttled=False):
    with Writer(path, [("loads", 0x1cd)], configs=(config1, 0, 0, 0)) as w:
        for period in periods:
            w.sample(100, 1, 1, 1, 1, 0x442, weight=9, period=period)
        if throttled:
            w.throttle(200, 1)
    return path


def test_a_few_long_periods_leave_a_change_undecided():
    old, new = sampled("old", [100] * 2000 + [10 ** 6] * 2), sampled("new", [100] * 2000 + [10 ** 6] * 3)
    assert total(old, new)["verdict"] == "noise"
    for condition in "cost>5%", "any:cost>5%":
        assert "within the noise" in memrep("diff", old, new, f"--fail-if={condition}", status=1).stderr
    memrep("diff", old, new, "--fail-if=cost>50%")
    memrep("diff", old, sampled("new", [1500] * 2000), "--fail-if=cost>50%")


@pytest.mark.parametrize("new, why", [({"config1": 50}, "events differ"), ({"throttled": True}, "throttled")])
def test_fewer_samples_of_the_same_run_are_no_gain(new, why):
    refused(sampled("old", [100] * 900), sampled("new", [100] * 300, **new), why)


@simulated
@pytest.mark.parametrize("offset", [8, -2], ids=["header", "column"])
def test_a_trace_that_lost_its_outcome_to_damage_is_refused(edited, tmp_path, offset):
    kinds, parts = zip(*((kind, bytearray(raw)) for kind, raw in native.split(edited().read_bytes())))
    parts[kinds.index(OUTCOMES)][offset] ^= 0xFF
    (tmp_path / "damaged").write_bytes(b"".join(parts))
    refused(edited(), "damaged", "cut or damaged")
