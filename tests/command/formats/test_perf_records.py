"""Records of perf.data beyond plain samples: simpleperf's, counters that samples read, and `perf stat record`."""

import os
import re
from pathlib import Path

import perfstream as ps
import pytest
from harness import WORKLOADS, build, memrep, run, totals, view
from machine import need

CLOCK, FAULTS, SWITCHES = 0, 2, 3
RAW = {"encoding": None}
SYMBOLS = b"ffffffff81000000 T _text\n" * 12000


def write(events, records, form=ps.file_form, **options):
    Path("in").write_bytes(form(events, b"".join(records), **options))
    return "in"


def periods(path, *argv, key="event"):
    """{key: (samples, period)}"""
    return {row[key]: (int(row["samples"]), int(row["period"]))
            for row in view("-i", path, "--sort=" + key, "--fields=period", *argv)}


@pytest.mark.parametrize("other", [
    ps.record(32775, bytes(48)), ps.record(32778, b"odd") * 5, ps.record(5000, bytes(8)),
    ps.split(32769, SYMBOLS), ps.large(32769, SYMBOLS), ps.record(200, bytes(0xFFFF - 8)) * 4,
], ids=["small", "unaligned", "no tool's", "split", "large", "a run of long ones"])
def test_intact_records_of_unknown_types_cost_no_sample(other):
    path = write([ps.event([1], CLOCK, period=1000)], [other, *[ps.sample(1), other] * 3])
    warnings = memrep("-i", path).stderr
    assert "unknown type" in warnings and not re.search("damaged|cut|ends inside", warnings)
    assert totals(path, "event") == {"cpu-clock": 3}


@pytest.mark.parametrize("damage, left", [
    (ps.record(32775, bytes(48))[:-5], 10),
    (ps.record(32775, bytes(8) + ps.sample(1) * 3), 13),
    (ps.record(32775, bytes(48), misc=900), 10),
    (b"\x09\x80" + ps.sample(1)[2:], 10),
    (b"\x09\x00\x01" + ps.sample(1)[3:], 10),
], ids=["short", "hides samples", "too long", "a sample with simpleperf's type", "a sample with no type"])
def test_damage_is_still_found_among_them(damage, left):
    good = [ps.sample(1), ps.record(32775, bytes(48))] * 5
    path = write([ps.event([1], CLOCK, period=1000)], [*good, damage, *good])
    assert "damaged" in memrep("-i", path).stderr
    assert totals(path, "event") == {"cpu-clock": left}


def test_simpleperfs_later_ids_names_and_first_threads_are_read():
    events = [ps.event([1], CLOCK, period=1000), ps.event([2], 91, kind=2, period=1)]
    features = {129: b"simpleperf_version\0001.0\0event_type_info\0cpu-clock,1,0\nsched:sched_switch,2,91\0\0\0",
                134: ps.record(3, ps.words(7 << 32 | 7) + b"app".ljust(8, b"\0"))}
    path = write(events, [ps.sample(1), ps.record(32774, ps.words(1, 1, 50)), ps.sample(50), ps.sample(2)],
                 features=features)
    assert totals(path, "event,comm") == {("cpu-clock", "app"): 1, ("sched:sched_switch", "app"): 2}
    assert not re.search("damaged|unknown", memrep("-i", path).stderr)
    assert "simpleperf 1.0" in memrep("info", "-i", path).stdout


def group(read_format=ps.ID | ps.GROUP, flags=0):
    """cpu-clock leads page-faults. The IDs are 1 and 2 on one CPU, and 11 and 12 on another."""
    options = {"fields": ps.FIELDS | ps.READ, "read_format": read_format, "flags": flags}
    return [ps.event([1, 11], CLOCK, period=1000, **options), ps.event([2, 12], FAULTS, **options)]


def compressed_form(events, records):
    need("zstd")
    packed = run("zstd", "-c", input=records, **RAW).stdout
    return ps.file_form(events, b"".join(ps.record(81, packed[at:at + 5000]) for at in range(0, len(packed), 5000)))


@pytest.mark.parametrize("form", [ps.file_form, ps.pipe_form, compressed_form])
def test_a_groups_other_events_get_their_counters_growth(form):
    """Two threads on two CPUs, over many blocks. Thread 7 has 3 faults in every other sample, and thread 8 none."""
    steps = 8000
    records = [ps.sample(1 + cpu, tid, read=(2, 0, 0, 900 * i, 1 + cpu, 0, i // 2 * 3 * (tid == 7), 2 + cpu, 0))
               for i in range(1, steps + 1) for cpu in (0, 10) for tid in (7, 8)]
    path = write(group(ps.TIMES | ps.ID | ps.GROUP | ps.LOST, ps.INHERIT), records, form)
    expected = {"cpu-clock": (4 * steps, 3600 * steps), "page-faults": (steps, 3 * steps)}
    assert periods(path, "--jobs=1") == periods(path, "--jobs=5") == expected
    assert periods(path, "--tid=8") == {"cpu-clock": (2 * steps, 1800 * steps)}
    # The latency is the leader's.
    assert [row["weight"] for row in view("-i", path, "--sort=event")] == [str(20 * steps), ""]
    for kind in "memrec", "perf":
        memrep("export", "-i", path, "--to", kind, "-o", "copy")
        assert periods("copy") == expected


@pytest.mark.parametrize("flags, head", [(0, b""), (ps.INHERIT, ps.whole_cpus())])
def test_a_cpus_counter_runs_on_from_thread_to_thread(flags, head):
    records = [ps.sample(1, tid, read=(value, 0, 0, 1)) for tid, value in [(7, 100), (8, 130), (7, 135)]]
    path = write(group(ps.TIMES | ps.ID, flags), [head, *records])
    assert periods(path, key="tid") == {"7": (2, 105), "8": (1, 30)}


def test_two_events_that_sample_one_group_do_not_count_twice():
    records = [ps.sample(1 + i % 2, read=(2, 10 * i, 1, i, 2)) for i in range(1, 5)]
    assert periods(write(group(), records)) == {"cpu-clock": (2, 40), "page-faults": (2, 3)}


def test_counters_that_cannot_be_followed_are_named():
    path = write(group(flags=ps.BACKWARD), [ps.sample(1, read=(2, value, 1, value, 2)) for value in (20, 10)])
    assert periods(path) == {"cpu-clock": (2, 2000)}
    assert "--overwrite" in memrep("-i", path).stderr


@pytest.mark.parametrize("flags", ["", "-z", "-g --running-time", "-o -"])
def test_live_leader_sampling_agrees_with_perf_script(tmp_path, flags):
    need("perf", "perf-record", *["perf-zstd"] * ("-z" in flags))
    program = build(WORKLOADS / "touch_pages.c", tmp_path)
    done = run("perf", "record", "-N", "--no-bpf-event", "-e", "{page-faults,minor-faults,task-clock}:Su", "-c7",
               "-o", "live", *flags.split(), program, "20000", **RAW)
    if "-o -" in flags:
        Path("live").write_bytes(done.stdout)
    theirs = {}
    for period, name in re.findall(r"(\d+) +(\S+):", run("perf", "script", "-F", "period,event", "-i", "live").stdout):
        theirs.setdefault(name, []).append(int(period))
    assert len(theirs) == 3
    assert periods("live") == {name: (len(each), sum(each)) for name, each in theirs.items()}


def counts(path, *argv):
    """{(event, time, place): value}"""
    return {(row["event"], row["time"], row["place"]): float(row["value"]) if row["value"] else row["status"]
            for row in view("stat", path, *argv)}


def test_recorded_counts_are_scaled_and_split_into_intervals_and_cpus():
    path = write([ps.event([1, 11], FAULTS), ps.event([], 0, ps.HARDWARE)], [
        ps.whole_cpus(), ps.stat_config(1000, by_cpu=True),
        ps.stat(1, 10, 100, 50, cpu=2), ps.stat(11, 1, 100, 100, cpu=5), ps.stat_round(10**9),
        ps.stat(1, 40, 200, 100, cpu=2), ps.stat(11, 3, 200, 200, cpu=5), ps.stat_round(15 * 10**8),
        ps.stat(1, 999, 300, 150, cpu=2)])
    assert {("page-faults", "1", "CPU2"): 20, ("page-faults", "1.5", "CPU2"): 60, ("page-faults", "1.5", ""): 62,
            ("page-faults", "", "CPU5"): 3, ("page-faults", "", ""): 83, ("cycles", "", ""): "not supported",
            ("duration_time", "1.5", ""): 5e8, ("duration_time", "", ""): 15e8}.items() <= counts(path).items()
    assert "memrep stat" in memrep("-i", path).stdout
    memrep("export", "-i", path, "--to", "memrec", "-o", "copy")
    assert counts("copy") == counts(path)


def test_a_count_that_lost_a_cpu_to_damage_is_not_counted():
    path = write([ps.event([1, 11], FAULTS), ps.event([2], SWITCHES)], [
        ps.stat_config(), ps.stat(1, 10, 9, 9, cpu=0), bytes(48), ps.stat(2, 4, 9, 9, cpu=0), ps.stat_round(9)])
    assert {("page-faults", "", ""): "not counted", ("context-switches", "", ""): 4}.items() <= counts(path).items()


@pytest.mark.parametrize("cpus, ipc", [((ps.NONE, ps.NONE), 2.98), ((0, 1), 2)], ids=["a task", "whole CPUs"])
def test_recorded_counts_of_a_hybrid_cpu(cpus, ipc):
    events = [ps.event([10 * pmu + config], pmu << 32 | config, ps.HARDWARE) for pmu in (4, 8) for config in (0, 1)]
    path = write(events, [ps.stat_config(), ps.stat(40, 990, 100, 99, cpus[0]), ps.stat(41, 2970, 100, 99, cpus[0]),
                          ps.stat(80, 10, 100, 1, cpus[1]), ps.stat(81, 10, 100, 1, cpus[1]), ps.stat_round(100)],
                 ps.pipe_form)
    assert float(view("stat", path, "-M", "ipc")[0]["value"]) == pytest.approx(ipc)


@pytest.mark.parametrize("flags", ["-o live", "-o -", "-o live -I 20"])
def test_live_perf_stat_record_agrees_with_its_report(flags):
    need("perf", "perf-events")
    done = run("perf", "stat", "record", "-e", "page-faults:u,task-clock:u", *flags.split(), "sleep", "0.03", **RAW)
    if "-o -" in flags:
        Path("live").write_bytes(done.stdout)
    report = run("perf", "stat", "report", "-i", "live", env={**os.environ, "LC_ALL": "C"}).stderr
    ours = {row["event"]: row for row in view("stat", "live", "--summary")}
    assert int(ours["page-faults:u"]["value"]) == sum(map(int, re.findall(r"(\d+) +page-faults", report))) > 0
    clocks = [float(value) for value in re.findall(r"([\d.]+) msec task-clock", report)]
    assert ours["task-clock:u"]["unit"] == "msec"
    assert float(ours["task-clock:u"]["value"]) == pytest.approx(sum(clocks), abs=0.01 * len(clocks))
