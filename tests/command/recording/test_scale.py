"""Many mappings, files and CPUs. tests/bench/scale.py measures the times."""

import json
import re
import resource
from pathlib import Path

import pytest
from harness import memrec, memrep, totals
from machine import needs

import fakesys  # on the path that harness sets
import perfdata

PID, PAGE, LOAD = 100, 4096, perfdata.data_src("L1")


def write_libraries(path, count):
    """One sample in each of so many libraries, the last first."""
    with perfdata.Writer(path, [("loads", 0x1cd)]) as out:
        for i in range(count):
            out.mmap(1, PID, (i + 1) * PAGE, PAGE, 0, f"/absent/lib{i}.so", prot=5)
        for i in reversed(range(count)):
            out.sample(2, PID, PID, (i + 1) * PAGE, 0, LOAD)
    return path


def test_thousands_of_missing_libraries_make_one_warning():
    done = memrep("-i", write_libraries("many.data", 5000), "--sort=dso,sym", "--format=csv")
    assert len(done.stdout.splitlines()) == 1 + 5000
    assert done.stderr.count("no symbols") == 1
    assert re.search(r"/absent/lib0\.so.*also missing: lib1\.so, lib2\.so and 4997 more", done.stderr)


@pytest.fixture
def fleet():
    return [word for i in range(300) for word in ("-i", write_libraries(f"{i}.data", 2))]


@needs("high-limits")
def test_more_files_than_the_soft_limit(fleet):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    done = memrep(*fleet, "--sort=dso", "--format=csv",
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard)))
    assert done.stdout == memrep(*fleet, "--sort=dso", "--format=csv").stdout
    assert totals(fleet[1], "dso", *fleet[2:]) == {"lib0.so": 300, "lib1.so": 300}


@pytest.mark.parametrize("limit", [64, 304])
def test_more_files_than_the_hard_limit(fleet, limit):
    """With no descriptor left for binaries, the report would lack names."""
    done = memrep(*fleet, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)))
    assert not done.stdout
    assert "300 files" in done.stderr and "ulimit -Hn" in done.stderr


def on_512_cpus(mode, mlock_kb=516, memlock=8 << 20, files=524288):
    """What memrec says to a user without privileges, whose soft limit is 1,024 descriptors."""
    fakesys.write("sys", "sapphirerapids", online="0-511")
    for name, text in {
        "sys/kernel/perf_event_paranoid": 2,
        "sys/kernel/perf_event_mlock_kb": mlock_kb,
        "self/limits": f"Max open files  1024  {files}  files\nMax locked memory  {memlock}  {memlock}  bytes",
    }.items():
        Path("proc", name).parent.mkdir(parents=True, exist_ok=True)
        Path("proc", name).write_text(f"{text}\n")
    return memrec(mode, "--sysfs=sys", "--procfs=proc", "--cpuid=GenuineIntel-6-8F", "--all-user", status=None).stdout


def verdict(topic, **limits):
    return re.search(f"^{topic} +(.*)", re.sub(r"\n +", " ", on_512_cpus("--check", **limits)), re.M)[1]


@needs("4k-pages")
@pytest.mark.parametrize("mlock_kb, memlock, ring", [
    (516, 8 << 20, "512 KiB"), (516, 0, "512 KiB"), (516, "unlimited", "512 KiB"),
    (512, 64 << 10, "256 KiB"), (64, 64 << 10, "32 KiB"), (0, 8 << 20, "8 KiB"),
])
def test_512_cpus_have_one_ring_each_that_fits(mlock_kb, memlock, ring):
    assert re.match(f"yes.* 512 rings of {ring}", verdict("locked memory", mlock_kb=mlock_kb, memlock=memlock))


def test_512_cpus_are_judged_by_the_hard_limits():
    plan = [json.loads(line) for line in on_512_cpus("--dry-run").splitlines()]
    assert [event["cpus"] for event in plan] == 3 * [list(range(512))]
    assert re.match("yes.* 1,536 for a command", verdict("descriptors"))
    assert re.match("no.* 1,536 .*ulimit -Hn", verdict("descriptors", files=1024))
    assert re.match("no.*ulimit -l", verdict("locked memory", mlock_kb=0, memlock=64 << 10))
