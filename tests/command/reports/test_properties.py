"""What must hold for any trace, tried on random synthetic ones. MEMREC_SEEDS=FIRST-LAST tries others."""

import os
import random
import re
from collections import Counter
from types import SimpleNamespace

import pytest
from harness import WORKLOADS, build, memrep, rows
from perfdata import Writer, data_src, symbols

FIRST, LAST = map(int, os.environ.get("MEMREC_SEEDS", "1-2").split("-"))
BASE, HEAP, CPUS = 0x555500000000, 0x7F0000000000, 8
EVENTS = [("cpu/mem-loads/P", 0x1CD), ("cpu/mem-stores/P", 0x2CD), ("cpu/mem-loads,ldlat=50/P", 0x1CD)]
LEVELS = ["L1", "LFB", "L2", "L3", "RAM", "remote RAM", "remote cache"]
SUMS = ("samples", "weight", "period")
SORTS = ["mem,op,snoop,tlb", "comm,pid,tid,cpu,node", "dso,sym,srcline", "dso_daddr,var,object", "time,ins_lat"]


def write_trace(path, seed, programs, count):
    """Returns the true sums, by (event, "samples" or "weight" or "period")."""
    rng, truth = random.Random(seed), Counter()
    with Writer(str(path), EVENTS, big_endian=seed % 2, cpus=CPUS) as w:
        def execute(time, pid):
            program = rng.choice(list(programs))
            w.comm(time, pid, pid, program.name, exec_=True)
            w.mmap_elf(time + 1, pid, BASE, str(program))
            return programs[program]

        threads, images, time = [(100, 100)], {100: execute(1, 100)}, 10
        for _ in range(count):
            time += rng.randrange(3, 10**9 // count)
            pid, tid = rng.choice(threads)
            change, new = rng.randrange(count // 8), 100 + len(threads)
            if change == 0:
                threads.append((new, new))
                images[new] = images[pid]
                w.fork(time, new, new, pid)
            elif change == 1:
                threads.append((pid, new))
                w.fork(time, pid, new, pid)
            elif change == 2:
                images[pid] = execute(time, pid)
            elif change == 3:
                w.comm(time, pid, tid, f"renamed{rng.randrange(3)}")
            elif change < 7:
                w.mmap(time, pid, HEAP + rng.randrange(8) * 4096, rng.randrange(1, 8) * 4096, 0,
                       rng.choice(["//anon", "[heap]", "/absent/table", "/absent/index"]))
            event = rng.choice([0, 0, 0, 0, 0, 0, 1, 2])
            (code, size), (data, _) = rng.choice(images[pid]), rng.choice(images[pid])
            weight, period = rng.choice([0, 4, rng.randrange(2000)]), rng.choice([1000, rng.randrange(1, 10**6)])
            # Some come late, as from another CPU's ring.
            w.sample(max(time - rng.choice([0, 0, 10**6]), 5), pid, tid, BASE + code + rng.randrange(size + 2),
                     rng.choice([0, BASE + data, HEAP + rng.randrange(8192) * 8]),
                     data_src(rng.choice(LEVELS), event == 1, rng.random() < 0.1, rng.random() < 0.1),
                     weight=weight, ins_lat=rng.randrange(4), cpu=rng.randrange(CPUS), period=period, event=event)
            for column, amount in zip(SUMS, (1, weight, period)):
                truth[EVENTS[event][0], column] += amount
    return truth


def sums(trace, sort, *argv, by=()):
    found = Counter()
    for row in rows(trace, sort, "--fields=weight,period", *argv):
        for column in SUMS:
            found[(row["event"], column, *(row[key] for key in by))] += int(row[column] or 0)
    return found


def convert(trace, to):
    out = trace.with_name(f"{trace.name}.{to}")
    memrep("export", "-i", trace, "--to", to, "-o", out)
    return out


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """{path: the (address, size) of its symbols}"""
    folder = tmp_path_factory.mktemp("programs")
    built = [build(WORKLOADS / name, folder, "-fPIE", "-pie") for name in ("globals.c", "inlined.c")]
    return {path: [(at, min(size, 64)) for at, size in symbols(path).values()] for path in built}


def make_case(folder, seed, programs, count):
    perf = folder / "random.data"
    truth = write_trace(perf, seed, programs, count)
    return SimpleNamespace(seed=seed, perf=perf, truth=truth, native=convert(perf, "memrec"))


@pytest.fixture(scope="module", params=range(FIRST, LAST + 1))
def case(request, tmp_path_factory, programs):
    return make_case(tmp_path_factory.mktemp("case"), request.param, programs, 1500)


def test_round_trips_give_equal_reports(case):
    again = convert(case.native, "perf")
    for sort in SORTS:
        first, *others = (rows(trace, sort, "--fields=period,median") for trace in (case.perf, case.native, again))
        assert others == [first, first], sort


def test_totals_are_equal_under_every_key(case):
    keys = re.findall(r"^  (\w+)", memrep("--help").stdout.split("\nKeys:\n")[1].split("\n\n")[0], re.M)
    assert {"mem", "field", "file"} <= set(keys)
    for i, key in enumerate(keys):
        assert sums((case.perf, case.native)[(i + case.seed) % 2], key) == case.truth, key


def test_a_merge_is_the_sum_of_its_parts(case, programs):
    other = case.perf.with_name("other.data")
    write_trace(other, case.seed + 1001, programs, 500)
    for sort in ("mem,snoop", "comm,dso,sym", "var,cpu"):
        by = sort.split(",")
        parts = sums(case.perf, sort, by=by) + sums(other, sort, by=by)
        assert sums(case.native, sort, "-i", other, by=by) == parts


def test_filters_partition_the_total(case):
    rng = random.Random(case.seed)
    cpu, share, instant = rng.randrange(CPUS - 1), rng.randrange(1, 100), rng.randrange(10**8, 4 * 10**8)
    partitions = [["--type=load", "--type=store"], [f"--cpu=0-{cpu}", f"--cpu={cpu + 1}-{CPUS}"],
                  [f"--time=0%-{share}%", f"--time={share}%-100%"],
                  [f"--time=,0.{instant}", f"--time=0.{instant + 1},"],
                  ["--level=L1,LFB", "--level=L2,L3,local-ram", "--level=remote"]]
    for option, key in (("--pid=", "pid"), ("--comms=", "comm"), ("--symbols=", "sym"), ("--where=var=", "var")):
        values = sorted({row[key] or "[unknown]" for row in rows(case.perf, key)})
        partitions.append([option + ",".join(half) for half in (values[::2], values[1::2]) if half])
    for i, parts in enumerate(partitions):
        trace = (case.perf, case.native)[(i + case.seed) % 2]
        assert sum((sums(trace, "mem", part) for part in parts), Counter()) == case.truth, parts


@pytest.mark.once
def test_any_jobs_give_the_same_bytes(tmp_path, programs):
    """The first event fills more than a chunk, and the perf.data several blocks."""
    case = make_case(tmp_path, FIRST, programs, 90000)
    assert sums(case.perf, "sym") == sums(case.native, "sym") == case.truth
    views = [[], ["--sort=comm,sym,var", "--fields=p99"], ["--sort=mem,srcline", "-H"], ["--sort=type,field"], ["info"],
             ["annotate", "main"], ["advise"], ["c2c"], ["layout"], ["diff", case.perf, case.native]]
    formats = ["table", "csv", "json"]
    commands = [[*view, "--format", formats[(i + FIRST) % 3]] for i, view in enumerate(views)]
    commands += [["html", "-o-"], ["-D"]]
    commands += [["export", "--to", to, "-o-"] for to in ("memrec", "perf", "pprof", "folded", "csv")]
    for i, command in enumerate(commands):
        source = [] if "diff" in command else ["-i", (case.perf, case.native)[(i + FIRST) % 2]]
        one, many = (memrep(*command, *source, "-j", jobs, encoding=None) for jobs in (1, 2 + (i + FIRST) % 6))
        assert one.stdout and (one.stdout, one.stderr) == (many.stdout, many.stderr), command
