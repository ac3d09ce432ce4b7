#!/usr/bin/env python3
"""Unwind the stacks of `perf record --call-graph dwarf` with memrep and with perf script, and print a Markdown table:
how many chains agree, and the time of each."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

from measure import ROOT, measure, parse_options, print_head, print_row, program, run, scratch_folder

sys.path.insert(0, str(ROOT / "tests/tools"))
import perf_chains  # noqa: E402

RECORD = "record -N --no-bpf-event -o perf.data -e cpu-clock:u -F 20000 -m 64M --call-graph dwarf".split()
QUERY = """create table t(k, v); with recursive n(i) as (select 1 union all select i + 1 from n where i < 700000)
insert into t select i * 7919 % 100003, hex(randomblob(8)) from n; create index i on t(v);
select count(*) from (select k, group_concat(v) from t group by k order by 2);"""
SCRIPT = """import json, re
for i in range(150000):
    sorted(re.findall(r"\\d+", json.dumps(json.loads('{"a": [1, 22, {"b": %d}]}' % i))), key=lambda word: word[::-1])"""


def compare(options, name):
    memrep, script = options.build / "memrep", [options.perf, "script", "--no-inline", "--max-stack", 4096]
    ours = perf_chains.of_dump(run(memrep, "-D", "-i", "perf.data").stdout)
    theirs = perf_chains.of_script(run(*script, *perf_chains.SCRIPT_FIELDS).stdout)
    verdicts = perf_chains.compare(ours, theirs)
    cut = sum(chain.is_cut for chain in ours.values())
    own = measure(memrep, "export", "--to", "folded", "-o", "-", "-i", "perf.data", runs=3)
    other = measure(*script, "-F", "ip,sym")
    print_row(name, f"{len(theirs):,}", *(f"{100 * count / len(theirs):.2f}%" for count in (
        verdicts["same"], verdicts["longer"], verdicts["other"], cut)),
        f"{own.wall:.3f} s, {own.cpu:.3f} s",
        f"{other.wall:.2f} s ({other.wall / own.wall:.1f} x), {other.cpu:.2f} s ({other.cpu / own.cpu:.1f} x)")


def record(options, name, *command):
    if shutil.which(command[0]):
        run(options.perf, *RECORD, "--", *command)
        compare(options, name)


def calls(options):
    run("cc", "-O2", "-fomit-frame-pointer", "-pthread", ROOT / "tests/workloads/deep_calls.c", "-o", "deep_calls")
    record(options, "deep_calls.c", "./deep_calls", 400_000_000)


def sqlite(options):
    record(options, "sqlite3", "sqlite3", ":memory:", QUERY)


def python(options):
    record(options, "python3", "/usr/bin/python3", "-c", SCRIPT)


def redis(options):
    if not shutil.which("redis-check-rdb"):
        return
    Path("redis-server").symlink_to(shutil.which("redis-check-rdb"))  # one program, which goes by its name
    with subprocess.Popen([options.perf, *RECORD, "--", "./redis-server", "--port", "0", "--unixsocket", "socket",
                           "--save", ""], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as recorder:
        try:
            while not Path("socket").exists() and recorder.poll() is None:
                time.sleep(0.05)
            run("redis-benchmark", "-s", "socket", "-n", 300_000, "-P", 64, "-r", 100_000, "-t", "set,get,zadd,hset")
        finally:
            recorder.terminate()
    compare(options, "redis-server")


def add_options(parser):
    parser.add_argument("--perf", type=program, default="perf")


def main():
    options = parse_options(__doc__, [calls, sqlite, python, redis], add_options)
    print_head("Unwinding perf's stack copies, with names; in brackets, over memrep's", "Program", "Samples",
               "Same callers", "perf stops earlier", "Other", "Marked as cut",
               "memrep's wall and CPU time", "perf script's")
    with scratch_folder():
        for section in options.sections:
            section(options)


if __name__ == "__main__":
    main()
