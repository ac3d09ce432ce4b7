"""Linux's own metrics, for every CPU, go through the formula reader."""

import csv
import io
import json
import re

import pytest
from harness import memrep, shared


def stat(tree, model, wanted, counts=None):
    flags = ["--catalog", tree, "--cpuid", model, "-M", wanted, "--format=csv"]
    done = memrep("stat", "-i", counts or shared("stat/power9.csv"), *flags)
    assert ": character " not in done.stdout + done.stderr  # which is how a faulty formula is reported
    return {row["metric"]: row for row in csv.DictReader(io.StringIO(done.stdout))}


def models(tree):
    for mapfile in sorted(tree.glob("*/mapfile.csv")):
        rows = [line.split(",") for line in mapfile.read_text().splitlines() if not line.startswith("#")]
        yield from sorted({mapfile.parent / row[-2] for row in rows if len(row) >= 4})


def metrics_in(folder):
    files = [json.loads(path.read_text()) for path in folder.glob("*.json")]
    return [entry for entries in files if isinstance(entries, list) for entry in entries if "MetricName" in entry]


def test_every_formula_and_threshold_is_read(tree):
    read = 0
    for model in models(tree):
        names = {entry["MetricName"] for entry in metrics_in(model) if "Compat" not in entry}
        if not names:
            continue
        shown = set(stat(tree, model.name, "all"))
        assert {name for name in names if not {name, name + "_0"} & shown} == set(), model.name
        read += len(names)
    assert read > 5000


def test_all_of_cpi_breakdown_hangs_under_run_cpi(tree):
    entries = metrics_in(tree / "powerpc/power9")
    group = {e["MetricName"] for e in entries if "cpi_breakdown" in e.get("MetricGroup", "")}
    rows = stat(tree, "power9", "cpi_breakdown")
    assert len(group) == 95 and group <= set(rows)
    assert [name for name, row in rows.items() if not row["parent"]] == ["run_cpi"]
    assert rows["ict_noslot_ic_l2_cpi"]["parent"] == "ict_noslot_ic_miss_cpi"
    assert float(rows["ict_noslot_ic_l2_cpi"]["value"]) == pytest.approx(0.05)


def test_the_parts_of_thread_blocking_are_those_of_its_remainder(tree):
    formula, = (e["MetricExpr"] for e in metrics_in(tree / "powerpc/power9")
                if e["MetricName"] == "other_thread_cmpl_stall")
    whole, *parts = formula.split(" - ")
    rows = stat(tree, "power9", "cpi_breakdown")
    assert {name for name, row in rows.items() if row["parent"] == whole} == set(parts) & set(rows)


def test_a_remainder_with_wrong_signs_says_so(tree, tmp_path):
    events = {word for e in metrics_in(tree / "powerpc/power9") for word in re.findall(r"PM_\w+", e["MetricExpr"])}
    counts = dict.fromkeys(events, 0) | {"PM_RUN_INST_CMPL": 1, "PM_CMPLU_STALL_LSU": 10,
                                         "PM_CMPLU_STALL_DCACHE_MISS": 7}
    (tmp_path / "counts").write_text("".join(f"{count},,{event},1000,100.00,,\n" for event, count in counts.items()))
    row = stat(tree, "power9", "lsu_other_stall_cpi", tmp_path / "counts")["lsu_other_stall_cpi"]
    assert float(row["value"]) == 17 and "too high by twice dcache_miss_stall_cpi" in row["note"]
