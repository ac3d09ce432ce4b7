"""The allocation shim, under the simulator and natively."""

import ctypes.util
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter

import pytest
from harness import BUILD, MEMREC, WORKLOADS, build, memrec, run, totals
from machine import needs

PERIOD = 16
SIMULATED = ("--source=sim", "-t", "store", "-c", PERIOD)
NATIVE = ("--source=software", "--heap")
# What touch() does to one block: stores, or faults on the block's pages.
EXPECTED = {SIMULATED: 2048, NATIVE: (1 << 20) / os.sysconf("SC_PAGESIZE")}
NEW_SITES = {"by_new": 1, "by_array": 1, "by_nothrow": 1, "by_aligned": 1}

both_ways = pytest.mark.parametrize("way", [pytest.param(SIMULATED, marks=needs("valgrind"), id="simulated"),
                                            pytest.param(NATIVE, marks=needs("perf-events"), id="native")])


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    return build(WORKLOADS / "heap_calls.c", tmp_path_factory.mktemp("heap"), "-O2", "-D_GNU_SOURCE", "-fno-ipa-icf",
                 compiler="gcc")


@pytest.fixture(scope="module")
def news(tmp_path_factory):
    return build(WORKLOADS / "heap_new.cc", tmp_path_factory.mktemp("heap"), "-std=c++17")


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "trace"


def blocks(trace, way):
    """{function: how many of the blocks that it allocated were touched}"""
    samples = Counter()
    for (function, site), count in totals(trace, "sym,alloc", "-F", "period", column="period").items():
        if function == "touch":
            samples[site.split()[0]] += count
    return {site: round(count / EXPECTED[way]) for site, count in samples.items()}


@both_ways
def test_each_block_goes_to_the_call_that_made_it(way, calls, trace):
    memrec(*way, "-o", trace, calls, "kinds")
    once = """plain zeroed grown on_64 on_128 on_256 on_a_page anonymous stretched
              wrapped in_the_hole not_moved first_owner second_owner"""
    assert blocks(trace, way) == {**dict.fromkeys(once.split(), 1), "wide": 2}


@both_ways
def test_threads_fork_and_exec(way, calls, trace):
    memrec(*way, "-o", trace, calls, "tasks")
    assert blocks(trace, way) == {"in_thread": 4, "before_fork": 1, "in_child": 1, "last_act": 1}


@both_ways
def test_closed_descriptors_and_a_sudden_end_lose_nothing(way, calls, trace):
    memrec(*way, "-o", trace, calls, "crash", status=-signal.SIGTERM)
    assert blocks(trace, way) == {"last_act": 1}


@both_ways
@pytest.mark.parametrize("allocator", ["", pytest.param("jemalloc", marks=needs("jemalloc"))])
def test_new_is_recorded_and_still_throws(way, allocator, news, trace):
    library = ctypes.util.find_library(allocator) if allocator else ""
    done = memrec(*way, "-o", trace, news, env={**os.environ, "LD_PRELOAD": library})
    assert done.stdout == "caught\n"
    assert blocks(trace, way) == NEW_SITES


@needs("perf-events")
def test_a_c_program_may_load_cxx_code_locally(trace, tmp_path):
    plugin = build(WORKLOADS / "heap_new.cc", tmp_path, "-std=c++17", "-shared", "-fPIC")
    script = f"import ctypes, sys; sys.exit(ctypes.CDLL('{plugin}').run())"
    assert memrec(*NATIVE, "-o", trace, sys.executable, "-c", script).stdout == "caught\n"
    assert blocks(trace, NATIVE) == NEW_SITES


@needs("perf-events")
def test_untouched_blocks_take_no_room(calls, trace):
    memrec(*NATIVE, "-o", trace, calls, "churn")
    assert blocks(trace, NATIVE) == {"last_act": 1}
    assert trace.stat().st_size < 50_000


@needs("valgrind")
def test_the_shim_is_not_simulated(calls, trace):
    counts = []
    for flags in [], ["--no-heap"]:
        memrec("--source=sim", *flags, "-o", trace, calls, "churn")
        assert not [name for name in totals(trace, "dso") if "memrec-heap" in name]
        counts.append(sum(totals(trace, "dso").values()))
    assert counts[0] == pytest.approx(counts[1], rel=0.05)


@needs("perf-events")
def test_a_process_may_outlive_memrec(calls, trace):
    argv = [MEMREC, "-q", *NATIVE, "-o", trace, calls, "outlive"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        assert recorder.wait(60) == 0
        assert recorder.communicate(timeout=60)[0] == b"survived\n"


@needs("perf-events")
def test_a_program_survives_a_killed_memrec(calls, trace):
    done = memrec(*NATIVE, "-o", trace, "sh", "-c", f"kill -9 $PPID; '{calls}' churn; echo $?", status=-signal.SIGKILL)
    assert done.stdout == "0\n"


@both_ways
def test_a_path_with_spaces(way, calls, trace, tmp_path):
    prefix = tmp_path / "my tools"
    shutil.copytree(BUILD / "libexec", prefix / "libexec")
    run(shutil.copy(MEMREC, prefix), *way, "-o", trace, calls)
    assert blocks(trace, way) == {"last_act": 1}


@both_ways
def test_a_stripped_static_program_gets_a_note(way, trace, tmp_path):
    program = build(WORKLOADS / "heap_calls.c", tmp_path, "-D_GNU_SOURCE", "-static", "-s")
    assert "allocations were not recorded" in memrec(*way, "-o", trace, program).stderr


@pytest.mark.parametrize("argv, message", [
    (("-p", os.getpid()), "only the allocations of a command that memrec starts"),
    (("-a",), "only the allocations of a command that memrec starts"),
    (("--no-heap", "true"), "rule each other out"),
])
def test_refusals(argv, message, trace):
    assert message in memrec("--heap", "-o", trace, *argv, status=125).stderr
