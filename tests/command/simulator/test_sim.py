"""Recording under the cache simulator."""

import os
import resource
import shutil
import signal
import subprocess

import pytest
from harness import BUILD, EXAMPLES, MEMREC, WORKLOADS, build, memrep, rows, run, simulate, totals
from machine import needs

pytestmark = needs("valgrind")

LOADS, STORES = "simulated/loads/", "simulated/stores/"


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "memrec.data"


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    return build(WORKLOADS / "sim_tasks.c", tmp_path_factory.mktemp("sim"))


@pytest.mark.once
def test_each_chase_is_served_by_its_level(tmp_path, trace):
    simulate("-o", trace, "--cache=l1=32K:8,l2=512K:8,l3=32M:16,line=64", build(EXAMPLES / "levels.c", tmp_path))
    loads = [row for row in rows(trace, "mem,sym") if row["event"] == LOADS]
    expected = {"chase_l1": "L1 hit", "chase_l2": "L2 hit", "chase_l3": "L3 hit", "chase_ram": "Local RAM hit"}
    for function, level in expected.items():
        samples = {row["mem"]: int(row["samples"]) for row in loads if row["sym"] == function}
        assert sum(samples.values()) >= 1000
        assert samples[level] >= 0.9 * sum(samples.values()), function


def list_caches(sysfs, *caches):
    for index, cache in enumerate(caches):
        folder = sysfs / f"devices/system/cpu/cpu0/cache/index{index}"
        folder.mkdir(parents=True)
        for name, value in zip(("type", "level", "size", "ways_of_associativity"), cache):
            (folder / name).write_text(f"{value}\n")


def test_caches_without_sizes_do_not_rule_out_an_l3(tmp_path, trace):
    list_caches(tmp_path, ("Data", 1), ("Instruction", 1), ("Unified", 2))
    simulate("-o", trace, "--sysfs", tmp_path, "true")
    assert "l1=32K:8,l2=512K:8,l3=32M:16,line=64" in memrep("info", "-i", trace).stdout


def test_the_geometry_comes_from_sysfs_unless_overridden(tmp_path, trace):
    list_caches(tmp_path, ("Data", 1, "48K", 12), ("Instruction", 1, "32K", 8), ("Unified", 2, "1280K", 10))
    simulate("-o", trace, "--sysfs", tmp_path, "--cache=L2=1m", "true")
    assert "l1=48K:12,l2=1M:8,l3=0,line=64" in memrep("info", "-i", trace).stdout


def test_every_store_of_threads_and_children_is_seen_and_named(tasks, trace):
    simulate("-o", trace, "-c1", "-t", "store", tasks)
    report = rows(trace, "sym,comm,dso_daddr,pid,tid")
    assert {row["event"] for row in report} == {STORES}
    row_of = {row["sym"]: row for row in report if row["samples"] == "20000"}
    for function, comm, memory in [
        ("in_thread", "worker", "sim_tasks"),
        ("in_child", "sim_tasks", "sim_tasks"),
        ("after_exec", "sim_tasks", "sim_tasks"),
        ("on_heap", "sim_tasks", "[heap]"),
        ("on_stack", "sim_tasks", "[stack]"),
        ("on_anon", "sim_tasks", "anon"),
    ]:
        assert row_of[function]["comm"] == comm
        assert memory in row_of[function]["dso_daddr"]
    assert row_of["in_child"]["pid"] == row_of["after_exec"]["pid"] != row_of["on_heap"]["pid"]
    assert row_of["in_thread"]["tid"] != row_of["on_heap"]["tid"]


def test_a_static_program_is_simulated(tmp_path, trace):
    simulate("-o", trace, "-c1", "-t", "store", build(WORKLOADS / "sim_tasks.c", tmp_path, "-static"))
    assert totals(trace, "sym")["after_exec"] == 20000


def test_streams_and_status_are_the_commands(tmp_path, trace):
    script = "cat; ls /nonexistent; exit 7"
    temp = tmp_path / "temp"
    temp.mkdir()
    (tmp_path / ".valgrindrc").write_text("--no-such-option\n")
    hostile = {"HOME": str(tmp_path), "TMPDIR": str(temp), "VALGRIND_OPTS": "-v", "VALGRIND_LIB": "/nonexistent"}
    options = {"input": "text\n", "status": 7, "env": {**os.environ, **hostile}, "cwd": tmp_path}
    native, simulated = run("sh", "-c", script, **options), simulate("-o", trace, "sh", "-c", script, **options)
    assert simulated.stdout == native.stdout == "text\n"
    assert native.stderr in simulated.stderr.splitlines(keepends=True)
    assert "==" not in simulated.stderr
    assert not list(temp.iterdir())
    assert {"sh", "cat", "ls"} <= set(totals(trace, "comm"))


def test_a_fatal_signal_keeps_the_samples(tmp_path, trace):
    def no_core():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    done = simulate("-o", trace, "sh", "-c", "kill -SEGV $$", status=-signal.SIGSEGV, cwd=tmp_path, preexec_fn=no_core)
    assert "==" not in done.stderr and "missing" not in done.stderr
    assert totals(trace, "comm")["sh"] > 0


def test_a_child_that_outlives_memrec_carries_on(trace):
    # The child waits for input, which comes only after memrec has gone.
    script = "exec 3<&0; (read word <&3; /bin/echo $word) &"
    argv = [MEMREC, "--source=sim", "-c1", "-o", trace, "sh", "-c", script]
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as recorder:
        assert recorder.wait(timeout=120) == 0
        out, err = recorder.communicate("alive\n", timeout=120)
    assert out == "alive\n"
    assert "left processes running" in err


def test_the_tool_is_found_when_installed_under_a_path_with_spaces(tmp_path, trace):
    prefix = tmp_path / "my tools"
    (prefix / "bin").mkdir(parents=True)
    argv = [shutil.copy(MEMREC, prefix / "bin"), "--source=sim", "-o", trace, "env", "-i", "/bin/echo", "hello"]
    assert "my tools/bin/../libexec/memrec" in run(*argv, status=125).stderr
    shutil.copytree(BUILD / "libexec", prefix / "libexec")
    done = run(*argv)
    assert done.stdout == "hello\n" and "LD_PRELOAD" not in done.stderr
    assert totals(trace, "comm")["echo"] > 0
