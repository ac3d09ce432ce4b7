"""memrep stat: metrics from saved readings. The readings in tests/data/stat are made up."""

import csv
import io
import json

import pytest
from harness import ROOT, memrep, shared

DATA = ROOT / "tests/data/stat"
LOCKS, POWER9, IMX = DATA / "meteorlake-locks.csv", DATA / "power9.csv", DATA / "imx8mm.csv"
USAGE = "imx8mm_ddr_bandwidth_usage"


def table(file, *argv, **options):
    return list(csv.DictReader(io.StringIO(memrep("stat", "-i", file, "--format=csv", *argv, **options).stdout)))


def metric(file, name, *argv, **options):
    (row,) = table(file, "-M", name, *argv, **options)
    return row


def test_lock_latency_needs_its_retire_latency():
    row = metric(LOCKS, "tma_lock_latency")
    assert list(row)[:6] == ["metric", "value", "value_max", "unit", "flagged", "status"]
    assert list(row.values())[:6] == ["tma_lock_latency", "25", "25", "%", "", "ok"]
    without = "".join(line for line in LOCKS.read_text().splitlines(True) if "/R," not in line)
    row = metric("-", "tma_lock_latency", input=without)
    assert (row["value"], row["value_max"], row["status"]) == ("", "", "missing")
    assert "LOCK_LOADS" in row["note"]


def test_a_capped_latency_gives_a_range():
    argv = shared("stat/meteorlake-real.txt"), "tma_dtlb_store", "--param", "smt_on=1"
    row = metric(*argv)
    assert row["status"] == "bounded"
    assert (float(row["value"]), float(row["value_max"])) == pytest.approx((0.558, 0.663), abs=5e-4)
    assert "0.558 to 0.663" in memrep("stat", argv[0], "-M", *argv[1:]).stdout


def test_the_cpi_breakdown_is_a_tree_with_shares():
    rows = {row["metric"]: row for row in table(POWER9, "-M", "cpi_breakdown")}
    for name, value, parent in [("ic_l2", "0.05", "ict_noslot_ic_miss_cpi"),
                                ("disp_held_other", "0.035", "ict_noslot_disp_held_cpi"),
                                ("cyc_other", "0.08", "nothing_dispatched_cpi")]:
        row = rows[f"ict_noslot_{name}_cpi"]
        assert (row["value"], row["parent"], row["coverage"]) == (value, parent, "25.00")
        assert float(row["share"]) == pytest.approx(50 * float(value), abs=0.01)
    assert (rows["stall_cpi"]["status"], rows["stall_cpi"]["value"]) == ("missing", "")
    text = memrep("stat", POWER9, "-M", "cpi_breakdown", "--describe").stdout
    assert "|-nothing_dispatched_cpi" in text and "Instruction Completion Table" in text


def test_a_negative_remainder_is_shown_and_explained():
    skewed = POWER9.read_text().replace("120000000,", "60000000,")
    assert metric("-", "ict_noslot_ic_l2_cpi", input=skewed)["value"] == "-0.01"
    text = memrep("stat", "-", "-M", "cpi_breakdown", input=skewed).stdout
    assert "-0.01" in text and "negative" in text.lower()


@pytest.mark.parametrize("clock, usage", [("800000000", 12.5), ("600MHz", 100 / 6)])
def test_the_ddr_clock_is_a_parameter(clock, usage):
    assert float(metric(IMX, USAGE, "--param", f"ddr_clock_hz={clock}")["value"]) == pytest.approx(usage)


def test_a_missing_parameter_is_named():
    row = metric(IMX, USAGE)
    assert (row["status"], row["value"]) == ("missing", "") and "ddr_clock_hz" in row["note"]
    assert "ddr_clock_hz" in memrep("stat", IMX, "-M", USAGE, "--format=csv").stderr


def test_intervals_come_before_the_whole_run():
    text = "".join(f"{time},{count},,{event},1000,100.00,,\n" for time, event, count in [
        ("1.000000000", "instructions", 100), ("1.000000000", "cycles", 100),
        ("2.000000000", "instructions", 900), ("2.000000000", "cycles", 300)])
    assert [(row["time"], row["value"]) for row in table("-", "-M", "ipc", input=text)] == [
        ("1", "1"), ("2", "3"), ("", "2.5")]
    assert metric("-", "ipc", "--summary", input=text)["value"] == "2.5"


def test_json_has_the_metrics_and_their_counts():
    document = json.loads(memrep("stat", LOCKS, "-M", "tma_lock_latency", "--format=json").stdout)
    assert document["provenance"]["catalog"] == "meteorlake"
    assert [(row["value"], row["flagged"]) for row in document["rows"]] == [(25, None)]
    assert [row["value"] for row in document["counts"]] == [2000000, 40, 320000000]


@pytest.mark.parametrize("argv, status, word", [
    (["stat", LOCKS, "-M", "tma_lock_latancy"], 2, "tma_lock_latency"),
    (["stat", "-i", LOCKS, "-i", IMX], 2, "one file"),
    (["stat", LOCKS, "--pid", "1"], 2, "filters"),
    (["-i", LOCKS, "-M", "ipc"], 2, "stat"),
    (["-i", LOCKS], 1, "memrep stat"),
])
def test_mistakes_are_named(argv, status, word):
    assert word in memrep(*argv, status=status).stderr
