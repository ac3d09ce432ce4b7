"""memrep's histogram, first screen, dump and errors, on synthetic and on public recordings."""

import csv
import re

import pytest
from harness import TOOLS, memrec, memrep, rows, run, shared, totals, view_json
from machine import needs
from perfdata import Writer, data_src

LOADS = [("cpu/mem-loads/P", 0x1CD)]


def read_tsv(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    run(TOOLS / "mkbench", folder, 40000)
    return folder


@pytest.fixture
def small(tmp_path):
    """100 L2 loads of latency 1..100 and one L1 load without a latency; 3 stores."""
    with Writer(tmp_path / "perf.data", LOADS + [("cpu/mem-stores/P", 0x2CD)]) as w:
        w.comm(1, 7, 7, "=cmd\x1b[2J")
        for latency in range(1, 101):
            w.sample(10, 7, 7, 0x1000, 0x2000, 0x442, weight=latency)
        w.sample(10, 7, 7, 0x1000, 0x2000, 0x142)
        for _ in range(3):
            w.sample(10, 7, 7, 0x1000, 0x2000, data_src("L1", store=True), event=1)
    return tmp_path / "perf.data"


def test_levels_of_public_recordings():
    expected = read_tsv(shared("traces/levels.tsv"))
    for name in {row["file"] for row in expected}:
        for column in ("samples", "weight"):
            assert totals(shared("traces/" + name), "mem", column=column) == {
                row["mem"]: int(row[column]) for row in expected if row["file"] == name}


def test_levels_by_function_are_exact(bench):
    names = {"LFB": "LFB/MAB", "RAM": "Local RAM", "remote RAM": "Remote RAM (1 hop)",
             "remote cache": "Remote cache (1 hop)"}
    for column in ("samples", "weight"):
        assert totals(bench / "bench.data", "mem,sym", column=column) == {
            (names.get(row["level"], row["level"]) + " hit", row["symbol"]): int(row[column])
            for row in read_tsv(bench / "truth.tsv")}


@pytest.mark.parametrize("argv", [[], ["--sort=comm,mem,symbol_daddr", "--fields=p99,ram", "--format=json"],
                                  ["-n", "--mem-mode", "--stdio", "--sort=mem,sym,dso,symbol_daddr,dso_daddr"]])
def test_output_is_the_same_for_any_jobs(bench, argv):
    assert len({memrep("-i", bench / "bench.data", "--jobs", jobs, *argv).stdout for jobs in (1, 2, 7)}) == 1


def test_csv_columns_and_unknowns(small):
    assert memrep("-i", small, "--sort=mem,sym,weight,event", "--format=csv").stdout == (
        "event,mem,sym,samples,weight,overhead\n"
        "cpu/mem-loads/P,L2 hit,,100,5050,100.00\n"
        "cpu/mem-loads/P,L1 hit,,1,,0.00\n"
        "cpu/mem-stores/P,L1 hit,,3,,100.00\n")


def test_statistics_leave_out_samples_without_a_latency(small):
    loads, stores = rows(small, "pid", "--fields=mean,median,p90,p99,max,l2,period")
    assert [loads[name] for name in ("mean", "median", "p90", "p99", "max", "l2", "period")] == [
        "50.50", "50", "90", "99", "100", "99.01", "101000"]
    assert stores["median"] == ""


def test_percent_limit(small):
    assert [row["local_weight"] for row in rows(small, "local_weight", "--percent-limit=1.95")] == ["100", "99", ""]


def test_json_has_rows_and_provenance(small):
    report = view_json("-i", small, "--sort=mem")
    assert report["provenance"]["source"] == "hardware" and report["provenance"]["samples"] == 104
    assert report["rows"][2] == {"event": "cpu/mem-stores/P", "mem": "L1 hit", "samples": 3, "weight": None,
                                 "overhead": 100}
    assert report["warnings"] == []


def test_names_stay_text(small):
    assert "\x1b" not in memrep("-i", small, "--sort=comm").stdout
    assert rows(small, "comm")[0]["comm"] == r"'=cmd\x1b[2J"


def test_dump_gives_raw_words_and_their_meaning(small):
    text = memrep("-i", small, "-D").stdout
    assert text.count("data_src: 0x442 (load, L2 hit)") == 100 and text.count("(store, L1 hit") == 3


def test_first_screen(bench, small):
    text = memrep("-i", bench / "bench.data").stdout
    assert max(map(len, text.splitlines())) <= 100
    for part in ("hardware", "40,000; none lost", "Local RAM hit", "Latency, cycles", "Median", "p99", "work_0"):
        assert part in text
    assert "Too few" not in text
    assert "Too few samples" in memrep(cwd=small.parent).stdout


def test_first_screen_tells_of_ldlat_and_averages_only_known_latencies():
    text = memrep("-i", shared("traces/cml-c2c-perf6.15.data")).stdout
    assert "ldlat=31 hid the fast loads" in text and "name says 30, but the CPU was given 31" in text
    assert re.search(r"^L3 miss +18 .* 87$", text, re.M)  # 81 for 8 loads and 88 for 51; the others have none


@needs("perf-events", "zstd")
def test_zstd_checks_a_trace(tmp_path):
    memrec("-e", "page-faults", "-o", tmp_path / "t", "true")
    run("zstd", "-t", tmp_path / "t")


@pytest.mark.parametrize("content, cause", [(None, "No such file"), (b"", "empty"), (b"hello\n" * 99, "not a memrec"),
                                            (b"PERFILE2h", "cut")])
def test_unusable_files(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "t").write_bytes(content)
    done = memrep("-i", tmp_path / "t", status=1)
    assert cause in done.stderr and done.stderr.count("\n") == 1 and not done.stdout


@pytest.mark.parametrize("argv, cause", [(["--sort=mem,nope"], "valid are: mem, "), (["--fields=nope"], "p99"),
                                         (["--format=xml"], "table|csv|json"), (["--jobs=0"], "above 0"),
                                         (["--nope"], "--nope"), (["nope"], "report"), (["-i"], "needs a value")])
def test_wrong_usage(tmp_path, argv, cause):
    done = memrep(*argv, status=2, cwd=tmp_path)
    assert cause in done.stderr and done.stderr.count("\n") == 1
