"""Keys, filters, nesting, callers and merging."""

import json
import re
import shutil

import pytest
from harness import WORKLOADS, build, memrec, memrep, rows, totals
from perfdata import COMMON, Writer, data_src

SECOND, LOADS = 10**9, [("loads", 0x1CD)]


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    """Four kinds of sample, of which there are 1, 2, 4 and 8: a total tells which passed."""
    path = tmp_path_factory.mktemp("query") / "t.data"
    with Writer(path, LOADS) as w:
        w.comm(1, 10, 10, "a,b")
        w.comm(1, 20, 20, "second")
        w.fork(1, 20, 21, 20)
        for count, pid, tid, cpu, level, store, weight in (
                (1, 10, 10, 0, "L1", False, 5), (2, 20, 20, 1, "L1", True, 0),
                (4, 20, 21, 9, "RAM", False, 200), (8, 20, 21, 15, "remote RAM", False, 400)):
            for _ in range(count):
                w.sample(count * SECOND + 1, pid, tid, 0x1000, 0x7000 + 40 * count, data_src(level, store=store),
                         weight=weight, cpu=cpu)
    return path


@pytest.mark.parametrize("argv, passed", [
    ("--pid=10", 1), ("--tid=20,21", 14), ("--cpu=1-9", 6), ("-C 0 -C 15", 9), ("--comms=second", 14),
    ("--comms=a,b", 1), ("-t store", 2), ("-t load", 13), ("--level=l1", 3), ("--level=RAM", 12),
    ("--level=local-ram,L1", 7), ("--level=remote", 8), ("--min-latency=200", 12), ("--min-latency=201", 8),
    ("--time=2,4.000000001", 6), ("--time=2,4", 2), ("--time=,1.5", 1), ("--time=3,", 12), ("--time=0%-100%", 15),
    ("--time=50%/1", 7), ("--time=50%/2", 8), ("--where=node=1", 12), ("--pid=20 -t load --level=remote_ram", 8),
    ("--symbols=nothing", 0)])
def test_filters(trace, argv, passed):
    assert sum(totals(trace, "pid", *argv.split()).values()) == passed


@pytest.mark.parametrize("argv", ["--pid=x", "--level=L9", "-t fetch", "--time=4,2", "--time=1e3,", "--time=90%/2",
                                  "--where=nope=1", "--time-quantum=5h"])
def test_wrong_filters(trace, argv):
    assert argv.split("=")[0].split()[0] in memrep("-i", trace, *argv.split(), status=2).stderr


def test_a_filter_is_shown_and_shares_are_of_what_passes(trace):
    assert re.search(r"^Filter +--pid 10$", memrep("-i", trace, "--pid=10").stdout, re.M)
    assert rows(trace, "mem", "--pid=10")[0]["overhead"] == "100.00"
    assert "no sample passes" in memrep("-i", trace, "--sort=mem", "--pid=99").stderr


def test_keys_of_place_and_time(trace):
    assert totals(trace, "node") == {"0": 3, "1": 12}
    assert totals(trace, "socket") == {"": 15}
    assert totals(trace, "time", "--time-quantum=4s") == {"0.000000": 3, "4.000000": 4, "8.000000": 8}
    assert totals(trace, "dcacheline") == {"0x7000": 1, "0x7040": 2, "0x7080": 4, "0x7140": 8}
    assert totals(trace, "page") == {"0x7000": 15}


def test_power_has_lines_of_128_bytes(tmp_path):
    with Writer(tmp_path / "t", LOADS, arch="ppc64le") as w:
        w.sample(1, 1, 1, 1, 0x70c0, 0x142)
    assert totals(tmp_path / "t", "dcacheline") == {"0x7080": 1}


def test_what_a_file_lacks_is_said_with_the_remedy(tmp_path):
    with Writer(tmp_path / "t", LOADS, sample_type=COMMON) as w:
        w.sample(1, 1, 1, 1, 1, 0x142)
    assert "record with --phys-data" in memrep("-i", tmp_path / "t", "--sort=phys_daddr").stderr
    memrec("-e", "page-faults", "-o", tmp_path / "t", "true")
    assert "no memory levels (data_src)" in memrep("-i", tmp_path / "t", "--sort=mem,sym").stderr


def test_hierarchy(trace):
    lines = memrep("-i", trace, "--sort=pid,mem", "--hierarchy").stdout.splitlines()
    first = next(i for i, line in enumerate(lines) if line.startswith("Overhead"))
    column = lines[first].index("PID")
    assert [(line.split()[1], line[column:]) for line in lines[first + 1:first + 7]] == [
        ("14", "20"), ("8", "   Remote RAM (1 hop) hit"), ("4", "   Local RAM hit"), ("2", "   L1 hit"),
        ("1", "10"), ("1", "   L1 hit")]
    assert rows(trace, "pid,mem", "--hierarchy") == rows(trace, "pid,mem")


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calls")
    memrec("-g", "-e", "page-faults", "-c1", "-o", folder / "t", build(WORKLOADS / "callers.c", folder, "-O0"))
    return folder / "t"


def test_callers(calls):
    assert totals(calls, "sym,caller", "--where=var=pages") == {("touch", "often"): 30, ("touch", "seldom"): 10}
    assert re.search(r" 40  touch\n.* 30     <- often <- main.*\n.* 10     <- seldom <- main",
                     memrep("-i", calls, "--sort=sym", "-g", "--where=var=pages").stdout)
    assert rows(calls, "sym", "-g", "-S", "touch", "--dsos=callers")[0]["callers"].startswith("often <- main")


def test_merged_files_add_up_and_share_symbols(calls, trace, tmp_path):
    copy = shutil.copy(calls, tmp_path / "copy")
    assert [(row["sym"], row["samples"]) for row in rows(calls, "sym", "-i", copy, "--where=var=pages")] == [
        ("touch", "80")]
    alone = sum(totals(calls, "event").values())
    assert totals(calls, "file", copy, trace) == {str(calls): alone, str(copy): alone, str(trace): 15}


def test_info(calls):
    text = memrep("info", "-i", calls).stdout
    for part in ("software", "page-faults", "none lost", "-g -e page-faults", "saved in the trace"):
        assert part in text
    info = json.loads(memrep("info", "-i", calls, "--format=json").stdout)
    assert info["rows"][0]["period"] == 1 and "callchain" in info["rows"][0]["fields"]
    assert [row["status"] for row in info["binaries"] if row["path"].endswith("/callers")] == ["saved"]
