"""memrep stat: metrics from saved readings. The readings in tests/data/stat are made up."""

import json

import pytest
from harness import ROOT, memrep, shared, view, view_json

DATA = ROOT / "tests/data/stat"
LOCKS, POWER9, IMX = DATA / "meteorlake-locks.csv", DATA / "power9.csv", DATA / "imx8mm.csv"
USAGE = "imx8mm_ddr_bandwidth_usage"


def table(file, *argv, **options):
    return view("stat", "-i", file, *argv, **options)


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
    document = view_json("stat", LOCKS, "-M", "tma_lock_latency")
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


def hybrid(form, shares=(99, 1), enabled=(1e9, 1e9), time=None, header="./app", pmus=("cpu_core", "cpu_atom")):
    """What perf prints for IPC 3 on the first kind of core and 1 on the second, with 1e9 cycles on each."""
    lines = [f" Performance counter stats for '{header}':"] * (form == "plain" and not time)
    for name, values in ("cycles", (10**9, 10**9)), ("instructions", (3 * 10**9, 10**9)):
        for pmu, value, share, whole in zip(pmus, values, shares, enabled):
            event, ran, stamp = f"{pmu}/{name}:u/", int(whole * share / 100), f"{time:.9f}" if time else ""
            lines.append({
                "plain": f"{stamp} {value:18,}      {event}    ( +- 1.00% )  ({share:.2f}%)",
                "x": f"{stamp}{',' * bool(time)}{value},,{event},1.00%,{ran},{share:.2f},,",
                "j": json.dumps({**({"interval": time} if time else {}), "counter-value": str(value), "event": event,
                                 "event-runtime": ran, "pcnt-running": share}),
            }[form])
    return "\n".join(lines) + "\n"


def ipc(text):
    return [(pytest.approx(float(row["value"])), row["coverage"]) for row in table("-", "-M", "ipc", input=text)]


@pytest.mark.parametrize("form", ["plain", "x", "j"])
def test_each_kind_of_core_weighs_as_long_as_the_task_ran_there(form):
    assert ipc(hybrid(form)) == ipc(hybrid(form, pmus=("armv8_cortex_a76", "armv8_cortex_a55"))) == [(2.98, "100.00")]
    assert ipc(hybrid(form, shares=(45, 5))) == [(2.8, "50.00")]
    assert ipc(hybrid(form, time=1.0) + hybrid(form, (25, 75), time=2.0)) == [
        (2.98, "100.00"), (1.5, "100.00"), (2.24, "100.00")]
    assert [row["value"] for row in table("-", input=hybrid(form))][:2] == ["990000000", "10000000"]


def test_a_count_without_its_percentage_is_scaled_as_its_kind_of_core():
    assert ipc(hybrid("x").replace(",99.00,", ",,", 1)) == [(2.98, "100.00")]


@pytest.mark.parametrize("form", ["plain", "x", "j"])
@pytest.mark.parametrize("shares", [(100, 100), (60, 40)], ids=["always", "multiplexed"])
def test_counts_of_whole_cpus_keep_perfs_scaling(form, shares):
    text = hybrid(form, shares, enabled=(12e9, 8e9), header="system wide")
    assert ipc(text) == [(2, f"{shares[1]}.00")]


@pytest.mark.parametrize("atom_cycles, value", [("<not counted>", "3"), (5, "2.985"), (500, "")])
def test_a_sum_does_without_a_kind_of_core_only_if_that_hardly_ran(atom_cycles, value):
    text = "".join(f"{count},,{event},9,100.00,,\n" for count, event in [
        (1000, "cpu_core/cycles/"), (atom_cycles, "cpu_atom/cycles/"),
        (3000, "cpu_core/instructions/"), ("<not counted>", "cpu_atom/instructions/")])
    assert metric("-", "ipc", input=text)["value"][:5] == value


@pytest.mark.parametrize("lost, verdicts", [(30, ["1", "0", "1", "0"]), (2200, [""] * 4), (100, ["1", "0", "0", "0"])])
def test_an_impossible_share_and_what_comes_from_it_get_no_verdict(tmp_path, lost, verdicts):
    formulas = [("wasted", "cs / cycles", "100%", "wasted > 0.1"), ("rest", "1 - wasted", "100%", "rest > 0.9"),
                ("clamped", "max(rest, 0)", "1", "clamped > 0.5"), ("other", "cycles", "1", "wasted < 0.1")]
    (tmp_path / "m.json").write_text(json.dumps(
        [dict(zip(("MetricName", "MetricExpr", "ScaleUnit", "MetricThreshold"), each)) for each in formulas]))
    argv = "--metrics", tmp_path / "m.json", "-M", "wasted,rest,clamped,other"
    text = f"{lost},,cs,9,50.00,,\n100,,cycles,9,50.00,,\n"
    rows = table("-", *argv, input=text)
    assert [row["flagged"] for row in rows] == verdicts
    assert ["cannot be right" in row["note"] for row in rows] == [not verdict for verdict in verdicts]
    assert ("fine" in memrep("stat", "-", *argv, input=text).stdout) == any(verdicts)


@pytest.mark.parametrize("setting, cause", [
    ("ddr_clock_hz=-800MHz", "above 0"), ("ddr_clock_hz=0", "above 0"), ("system_tsc_freq=-1", "above 0"),
    ("ddr=-1GHz", "above 0"), ("num_dies=1.5", "whole number"), ("smt_on=2", "on, off"), ("bus_width=-4", "negative"),
])
def test_impossible_parameters_are_refused(tmp_path, setting, cause):
    assert cause in memrep("stat", IMX, "-M", USAGE, "--param", setting, status=2).stderr
    for board in setting, json.dumps(dict([setting.split("=")])):
        (tmp_path / "board").write_text(board)
        assert cause in memrep("stat", IMX, "-M", USAGE, "--board", tmp_path / "board", status=1).stderr
