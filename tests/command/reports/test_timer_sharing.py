"""Sharing as a timer shows it, alone and joined to samples that tell levels.

The samples are made up, and placed on a real program's instructions."""

import random
import re
import shutil
from pathlib import Path

import pytest
from harness import WORKLOADS, build, memrep, rows, run, view, view_json
from machine import needs
from perfdata import data_src
from synthetic import HEAP, LOAD, MILLISECOND, PID, SIMULATED, STORE, TIMER, access, tick, timed_trace

pytestmark = needs("x86-64")
TRACE, ELSEWHERE = Path("memrec.data"), HEAP + (1 << 20)
FORK, EXIT, SHARED = 2, 3, 11
ALL_CLEAR = "No sample shows threads taking a line from each other."


class Code:
    """A build of updates.c, with each function's accesses to `shared->b`."""

    def __init__(self, folder, level):
        self.program = build(WORKLOADS / "updates.c", folder, "-fPIE", "-pie", level)
        listing = run("objdump", "-d", "--no-show-raw-insn", self.program).stdout
        self.bump, (self.peek,), (self.poke,), self.raise_to = (
            [int(at, 16) for at in re.findall(r"(\w+):\t.*[ ,]0x8\(%r", re.search(rf"<{name}>:\n(.+\n)*", listing)[0])]
            for name in ("bump", "peek", "poke", "raise_to"))

    def thread(self, number, addr, periods=range(1000), writes=True, period=MILLISECOND, **columns):
        """A sample in each of the periods. `addr` may be a function of that. Threads' timers are out of step."""
        columns = {"ip": self.poke if writes else self.peek, "data_src": STORE if writes else LOAD,
                   "tid": PID + number, "cpu": number, "period": period, **columns}
        return [tick(addr=addr(n) if callable(addr) else addr, **columns,
                     time=1000 + n * period + number * period * 37 // 100 % period) for n in periods]

    def write(self, *threads, **tables):
        timed_trace(TRACE, self.program, [sum(threads, [])], **tables)


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    return Code(tmp_path_factory.mktemp("updates"), "-O1")


def findings(*argv):
    return [(row["kind"], float(row["share"])) for row in view("advise", *argv)]


def gaps():
    return [(gap["reason"], gap["share"]) for gap in view_json("c2c")["not_evaluated"]]


def by_chance(part, addr, seed):
    generator = random.Random(seed)
    return lambda n: addr if generator.random() < part else ELSEWHERE + 64 * seed


def by_turns(length, turn, addr):
    return lambda n: addr if n // length % 2 == turn else ELSEWHERE + 64 * turn


@pytest.mark.parametrize("offset, size, period, verdict", [
    (8, 8, MILLISECOND, "false sharing"), (0, 8, MILLISECOND, "true sharing"), (8, 16, MILLISECOND, "true sharing"),
    (8, 8, MILLISECOND // 20, "false sharing"), (8, 8, 100 * MILLISECOND, "false sharing")])
def test_bytes_tell_false_from_true_at_any_rate(code, offset, size, period, verdict):
    code.write(code.thread(0, HEAP, period=period, access_size=size), code.thread(1, HEAP + offset, period=period),
               unsampled_time=[{"kernel": 500 * period}])
    [row] = view("c2c")
    assert (row["verdict"], row["contended"], row["share"], row["source"]) == (verdict, "2000", "80.00", "timer")
    assert float(row["seconds"]) == pytest.approx(2000 * period / 1e9)
    assert row["hitm_local"] == row["hitm_remote"] == row["peer"] == ""
    advice = view_json("advise")
    assert [(row["kind"], row["share"]) for row in advice["rows"]] == [(verdict.replace(" ", "-"), 80)]
    assert advice["unexplained"][0]["share"] == 0 and not gaps()


def test_one_sample_tells_nothing_of_contention(code):
    code.write(code.thread(0, HEAP), code.thread(1, HEAP + 8))
    assert [row["contention"] for row in rows(TRACE, "contention")] == [""]
    assert "Seconds" in memrep("c2c").stdout and "HITM" not in memrep("c2c").stdout


@pytest.mark.parametrize("part", [0.5, 0.05])
def test_a_line_used_now_and_then_has_all_its_time(code, part):
    code.write(*(code.thread(n, by_chance(part, HEAP + 8 * n, n), range(4000)) for n in (0, 1)))
    assert findings() == [("false-sharing", pytest.approx(100 * part, rel=0.15))]


def test_an_arrays_lines_are_judged_together(code):
    line = random.Random(1).randrange
    code.write(*(code.thread(n, lambda _: HEAP + 64 * line(40) + 8 * n) for n in (0, 1)))
    assert findings() == [("false-sharing", pytest.approx(100, rel=0.15))]
    code.write(*(code.thread(n, lambda at: HEAP + 64 * line(20) + 4096 * ((at // 50 + n) % 2)) for n in (0, 1)))
    assert findings() == [], "they swap two buffers"


def test_only_the_time_together_counts_and_filters_hide_no_rival(code):
    code.write(code.thread(0, HEAP), code.thread(1, lambda n: HEAP + 8 if n < 200 else ELSEWHERE))
    assert findings() == [("false-sharing", pytest.approx(20, abs=0.2))]
    assert view("c2c", "--time", "0.5,") == []
    assert [(row["verdict"], row["contended"]) for row in view("c2c", "--tid", PID + 1)] == [("unclear", "200")]


def test_a_thread_loses_little_more_than_its_rival(code):
    code.write(code.thread(0, HEAP), code.thread(1, lambda n: ELSEWHERE if n % 10 else HEAP + 8, writes=False))
    assert findings() == [("false-sharing", pytest.approx(15, abs=0.2))]


def test_five_samples_can_show_it(code):
    code.write(code.thread(0, HEAP, range(3)), code.thread(1, HEAP + 8, range(2)))
    assert [row["verdict"] for row in view("c2c")] == ["false sharing"]
    assert [gap["kind"] for gap in view_json("advise")["not_evaluated"] if "memrep c2c" in gap["reason"]] == [
        "false-sharing"]
    code.write(code.thread(0, HEAP, range(3)), code.thread(1, HEAP + 8, range(3)))
    assert findings() == [("false-sharing", 100)]


def test_a_long_recording_is_judged_by_stretches(code):
    code.write(code.thread(0, HEAP, range(4000)),
               code.thread(1, lambda n: HEAP + 8 if n < 2000 else ELSEWHERE, range(4000)))
    inputs = [word for n in range(70) for word in ("-i", shutil.copy(TRACE, f"{n}.data"))]
    assert findings(*inputs) == [("false-sharing", pytest.approx(50, abs=2))]


LOCKED = LOAD | STORE | 2 << 24


def server(code, number, periods, atomic_every=10, addr=HEAP + 8, **columns):
    """A thread that is on the line for 1% of its time, mostly at a load of other bytes before the atomic."""
    samples = code.thread(number, by_chance(0.01, HEAP, number), periods, writes=False, **columns)
    for sample in [sample for sample in samples if sample["addr"] == HEAP][::atomic_every]:
        sample.update(addr=addr, data_src=LOCKED)
    return samples


@pytest.mark.parametrize("periods", [range(5000), range(0, 10000, 2)], ids=["steady", "short turns"])
def test_a_lock_shows_although_no_samples_meet_on_it(code, periods):
    code.write(*(server(code, n, periods) for n in range(3)))
    [row] = view("c2c")
    assert (row["verdict"], float(row["share"])) == ("true sharing", pytest.approx(1, abs=0.2))


@pytest.mark.parametrize("periods, verdict", [(8000, "false sharing"), (1500, "unclear")])
def test_neighbouring_locks_are_false_sharing_unless_chance_explains_it(code, periods, verdict):
    code.write(*(server(code, n, range(periods), addr=HEAP + 8 + 8 * n) for n in range(3)))
    assert [row["verdict"] for row in view("c2c")] == [verdict]


@pytest.mark.parametrize("threads", [
    lambda c: [server(c, n, range(5000), cpu=0) for n in range(3)],
    lambda c: [server(c, n, [at for at in range(10000) if at // 50 % 2 == n]) for n in range(2)],
    lambda c: [server(c, n, range(9000), atomic_every=1000) for n in range(2)],
], ids=["one CPU", "long turns", "mostly read"])
def test_a_lock_without_rivals_is_not_contended(code, threads):
    code.write(*threads(code))
    assert view("c2c") == []


def task(change, number, periods):
    return {"time": 1 + periods * MILLISECOND, "change": change, "pid": PID, "tid": PID + number, "parent_pid": PID}


HARMLESS = {
    "padded": lambda c: [c.thread(0, HEAP), c.thread(1, HEAP + 64)],
    "read-only": lambda c: [c.thread(n, HEAP, writes=False) for n in (0, 1)],
    "a rare reader": lambda c: [c.thread(0, HEAP), c.thread(1, HEAP, range(50, 1000, 140), writes=False)],
    "one hand-off": lambda c: [c.thread(n, by_turns(500, n, HEAP)) for n in (0, 1)],
    "many hand-offs": lambda c: [c.thread(n, by_turns(8, n, HEAP)) for n in (0, 1)],
    "page faults": lambda c: [c.thread(n, HEAP, activity=1) for n in (0, 1)],
    "a guess in one thread": lambda c: [c.thread(0, HEAP, addr_kind=2)],
}


@pytest.mark.parametrize("case", HARMLESS)
def test_harmless_use_is_cleared(code, case):
    code.write(*HARMLESS[case](code))
    assert ALL_CLEAR in memrep("c2c").stdout and findings() == []


def test_threads_that_follow_each_other_are_cleared(code):
    code.write(code.thread(1, HEAP, range(500)), code.thread(2, HEAP, range(501, 1001)),
               tasks=[task(FORK, 1, 0), task(EXIT, 1, 500), task(FORK, 2, 501)])
    assert ALL_CLEAR in memrep("c2c").stdout


def turns(length, turn):
    return [n for n in range(1000) if n // length % 2 == turn]


APART = "not seen running at the same time"
UNEXAMINED = {
    "turns on one CPU": (APART, lambda c: [c.thread(n, HEAP, turns(3, n), cpu=0) for n in (0, 1)]),
    "turns on two CPUs": (APART, lambda c: [c.thread(n, HEAP, turns(3, n)) for n in (0, 1)]),
    "short turns": (APART, lambda c: [c.thread(n, HEAP, turns(1, n)) for n in (0, 1)]),
    "one after the other": (APART, lambda c: [c.thread(n, HEAP, turns(500, n)) for n in (0, 1)]),
    "a rare writer": ("higher -F", lambda c: [c.thread(0, HEAP, writes=False),
                                              c.thread(1, lambda n: ELSEWHERE if n % 50 else HEAP + 8)]),
    "guessed addresses": ("no exact address", lambda c: [c.thread(n, HEAP, addr_kind=2 + n) for n in (0, 1)]),
    "no CPU": ("--sample-cpu", lambda c: [c.thread(n, HEAP, cpu=-1) for n in (0, 1)]),
}


@pytest.mark.parametrize("case", UNEXAMINED)
def test_what_cannot_be_told_is_no_all_clear(code, case):
    words, threads = UNEXAMINED[case]
    code.write(*threads(code))
    [(reason, share)] = gaps()
    assert words in reason and share > 45
    assert view("c2c") == [] and ALL_CLEAR not in memrep("c2c").stdout
    advice = view_json("advise")
    assert not advice["rows"] and {gap["kind"] for gap in advice["not_evaluated"] if gap["reason"] == reason} == {
        "false-sharing", "true-sharing"}


@pytest.mark.needs("zydis")
@pytest.mark.parametrize("level", ["-O0", "-O1"])
def test_the_load_of_an_update_is_a_write(tmp_path, level):
    code = Code(tmp_path, level)
    for load, verdicts in (code.bump[0], ["false sharing"]), (code.raise_to[0], []):
        code.write(*(code.thread(n, HEAP + 8 * n, range(20), writes=False, ip=load) for n in (0, 1)))
        assert [row["verdict"] for row in view("c2c")] == verdicts


def two_processes(code, **mapping):
    """The samples and tables of a child that inherits a mapping, and its parent."""
    return ([code.thread(n, ELSEWHERE + 8 * n, range(1, 1001), pid=PID + n) for n in (0, 1)],
            {"tasks": [{**task(FORK, 1, 0), "time": 10, "pid": PID + 1}],
             "more_mappings": [{"time": 3, "pid": PID, "start": ELSEWHERE, "size": 4096, "flags": SHARED,
                                "path": "/dev/zero (deleted)", **mapping}]})


@pytest.mark.parametrize("mapping, found", [({}, True), ({"inode": 7}, True), ({"flags": 3, "path": "//anon"}, False)])
def test_processes_meet_in_memory_that_they_inherit(code, mapping, found):
    threads, tables = two_processes(code, **mapping)
    code.write(*threads, **tables)
    assert len(view("advise")) == found
    assert all("2 threads of 2 processes use different bytes" in row["evidence"] for row in view("advise"))


def test_processes_meet_in_a_file_wherever_they_map_it(code):
    code.write(code.thread(0, ELSEWHERE + 4096), code.thread(1, HEAP, pid=PID + 1), more_mappings=[
        {"time": 3, "pid": pid, "start": start, "size": 8192, "offset": offset, "flags": SHARED, "inode": 7,
         "path": "/dev/shm/x"} for pid, start, offset in ((PID, ELSEWHERE, 0), (PID + 1, HEAP, 4096))])
    assert findings() == [("true-sharing", 100)]


HARDWARE = {"name": "cpu/mem-loads/P", "provenance": 1, "period": 3000, "precise_ip": 2}


@pytest.mark.needs("zydis")
@pytest.mark.parametrize("event, function, landing, cpus", [
    (SIMULATED, "bump", 0, 2), (SIMULATED, "bump", 1, 1), (HARDWARE, "bump", 1, 2), (HARDWARE, "raise_to", 1, 2)])
def test_a_joined_finding_has_its_updates_time_once(code, event, function, landing, cpus):
    """Hardware marks only the load, and sees the timer's own line."""
    update, modelled = getattr(code, function), event is SIMULATED
    ticks = [sample for n in (0, 1) for half, periods in ((landing, range(540)), (1 - landing, range(540, 600)))
             for sample in code.thread(n, HEAP + 8 * n, periods, half, ip=update[half], cpu=n % cpus)]
    halves = [(data_src("L3", hitm=True), 100), (data_src("L1", store=True, hitm=modelled), 4)]
    accesses = [access(ip, HEAP + 4096 * modelled + 8 * n, *half, tid=PID + n)
                for n in (0, 1) for ip, half in zip(update, halves)]
    timed_trace(TRACE, code.program, [ticks + code.thread(2, ELSEWHERE, range(800), False), accesses * 500],
                [TIMER, event])
    assert [(row["verdict"], float(row["seconds"])) for row in view("c2c")] == [("false sharing", pytest.approx(1.2))]
    advice = view_json("advise")
    assert [(row["kind"], row["share"]) for row in advice["rows"]] == [("false-sharing", 60)]
    assert advice["unexplained"][0]["share"] == 40 and not gaps()


def test_a_line_that_both_saw_processes_share_is_listed_once(code):
    threads, tables = two_processes(code)
    stores = [access(code.poke, ELSEWHERE + 1024 + 8 * n, data_src("L3", store=True, hitm=True), 100, tid=PID + n,
                     pid=PID + n, duration=1, stall=1) for n in (0, 1)]
    timed_trace(TRACE, code.program, [sum(threads, []), stores * 500], [TIMER, SIMULATED], **tables)
    assert [(row["verdict"], float(row["seconds"])) for row in view("c2c")] == [("false sharing", 2)]


def test_a_joined_trace_keeps_sharing_between_processes(code):
    """An older simulator missed it. The same instruction also suffers within one process, which both see."""
    threads, tables = two_processes(code)
    ticks = sum(threads + [code.thread(n, HEAP + 8 * n, range(500)) for n in (2, 3)], [])
    stores = [access(code.poke, addr + 8 * n, data_src("L3", store=True, hitm=hitm), latency, tid=PID + n, pid=pid)
              for n in (0, 1)
              for addr, hitm, latency, pid in ((HEAP, True, 10000, PID), (ELSEWHERE, False, 1, PID + n))]
    timed_trace(TRACE, code.program, [ticks, stores * 500], [TIMER, SIMULATED], **tables)
    assert [(row["line"], float(row["seconds"])) for row in view("c2c")] == [
        (hex(ELSEWHERE), 2), (hex(HEAP), pytest.approx(1, rel=0.01))]
    assert not gaps() and view_json("advise")["unexplained"][0]["share"] < 0.1
