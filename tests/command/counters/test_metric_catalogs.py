"""Linux's own events and metrics, for every CPU, are encoded, planned and worked out."""

import json
import os
import re
from pathlib import Path

import pytest
from harness import memrec, memrep, parse_csv, shared

import pmu_events


def all_rows(tree, model, wanted, counts, *flags):
    done = memrep("stat", "-i", counts, "--catalog", tree, "--cpuid", model, "-M", wanted, "--format=csv", *flags)
    assert ": character " not in done.stdout + done.stderr  # which is how a faulty formula is reported
    return parse_csv(done.stdout)


def stat(tree, model, wanted, counts=None):
    return {row["metric"]: row for row in all_rows(tree, model, wanted, counts or shared("stat/power9.csv"))}


def power9_metrics(tree):
    return pmu_events.entries(tree, tree / "powerpc/power9", "MetricName")


@pytest.fixture(name="linux")
def tree_to_check(request):
    """The pmu-events/arch that PMU_EVENTS names, or else that of Linux 6.12."""
    return Path(os.environ["PMU_EVENTS"]) if os.environ.get("PMU_EVENTS") else request.getfixturevalue("tree")


def dry_run(linux, model, machine, *flags):
    done = memrec("--dry-run", "--stat", "--sysfs", machine, "--catalog", linux, "--cpuid", model.name, *flags)
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def check_encodings(linux, model, entries, machine, identifier=None):
    expected = {f"{pmu_events.pmu_of(entry)}/{entry['EventName'].lower()}/": pmu_events.words_of(entry)
                for entry in entries}
    pmu_events.write_machine(machine, {text.split("/")[0]: {} for text in expected}, identifier)
    events, errors = dry_run(linux, model, machine, *(word for text in expected for word in ("-e", text)))
    assert {event["name"]: (int(event["config"], 16), int(event["config1"], 16)) for event in events} == expected
    assert errors == ""
    return len(expected)


@pytest.mark.once
def test_every_event_of_every_model_is_encoded(linux, tmp_path):
    counts = [check_encodings(linux, model, pmu_events.entries(linux, model, "EventName"), tmp_path / model.name)
              for model in pmu_events.models(linux)]
    print(f"{sum(counts)} events of {len(counts)} models")
    assert sum(counts) > 30000


def test_every_event_and_metric_of_system_pmus_is_planned(linux, tmp_path):
    model, events, metrics = linux / "arm64/arm/cortex-a53", 0, 0
    for number, folder in enumerate(sorted(linux.glob("arm64/**/sys"))):
        entries, formulas = (pmu_events.entries(linux, folder, key) for key in ("EventName", "MetricName"))
        for compat in {entry["Compat"] for entry in entries}:
            identifier = re.match(r"\(?([^|]*)", compat)[1]
            machine = tmp_path / f"{number}-{identifier}"
            events += check_encodings(linux, model, [e for e in entries if e["Compat"] == compat], machine, identifier)
            names = [entry["MetricName"] for entry in formulas if entry["Compat"] == compat]
            if names:
                assert unexplained(dry_run(linux, model, machine, "-M", ",".join(names))[1], set()) == []
            metrics += len(names)
    print(f"{events} events and {metrics} metrics of system PMUs")
    assert events > 100 and metrics > 50


def unexplained(errors, defined):
    """memrec's complaints, but for those about parameters and about what only a kernel's sysfs would define."""
    def is_true(line):
        lacked = re.search(r"no PMU named '(\w+)'|unknown event or term '([\w.-]+)'|([\w.-]+): unknown event", line)
        return "the metrics use #" in line or (lacked and lacked[lacked.lastindex].lower() not in defined)

    return [line for line in errors.splitlines() if not is_true(line)]


@pytest.mark.once
def test_every_metric_of_every_model_is_planned_and_finds_its_counts(linux, tmp_path):
    common = pmu_events.entries(linux, linux / "common/common", "MetricName")
    own_metrics = 0
    for model in pmu_events.models(linux):
        entries, metrics = (pmu_events.entries(linux, model, key) for key in ("EventName", "MetricName"))
        pmus = {pmu_events.pmu_of(entry) for entry in entries}
        pmus |= set() if "cpu_core" in pmus else {"cpu"}
        defined = {entry["EventName"].lower() for entry in entries} | {
            name.removeprefix(start) for pmu in pmus for name in (pmu, pmu.removesuffix("_0"))
            for start in ("", "uncore_")}
        machine = dict.fromkeys(pmus, {}) | {"msr": {"tsc": "event=0"}}
        events, errors = dry_run(linux, model, pmu_events.write_machine(tmp_path / model.name, machine), "-M", "all")
        assert unexplained(errors, defined | {"msr", "tsc", "software"}) == [], model.name

        counts = tmp_path / f"{model.name}.csv"
        counts.write_text("".join(f"{1000 + number};;{event['name']};1000;100.00;;\n"
                                  for number, event in enumerate(events)) +
                          "".join(f"9;ns;{kind}_time;9;100.00;;\n" for kind in ("duration", "user", "system")))
        rows = all_rows(linux, model.name, "all", counts, "--param=core_wide=0")
        shown = {(row["metric"].lower(), row["pmu"]) for row in rows}
        for entry in metrics + common:
            name, unit = entry["MetricName"].lower(), entry.get("Unit", "")
            assert any(metric in (name, name + "_0") and (pmu == unit or unit not in pmu_events.CORES)
                       for metric, pmu in shown), (model.name, name)
        absent = {text for row in rows for text in re.findall(r"(\S+) is not among the counts", row["note"])}
        formulas = " ".join(entry["MetricExpr"] for entry in metrics + common).replace("\\", "").replace("@", "/")
        optional = re.findall(r"has_event\(([^)]*)\)", formulas)
        assert [text for text in absent if f"not supported: {text}: " not in errors
                and not any(name in text for name in optional)] == [], model.name
        own_metrics += len(metrics)
    print(f"{own_metrics} metrics of models, and {len(common)} of every CPU")
    assert own_metrics > 5000


def test_all_of_cpi_breakdown_hangs_under_run_cpi(tree):
    entries = power9_metrics(tree)
    group = {e["MetricName"] for e in entries if "cpi_breakdown" in e.get("MetricGroup", "")}
    rows = stat(tree, "power9", "cpi_breakdown")
    assert len(group) == 95 and group <= set(rows)
    assert [name for name, row in rows.items() if not row["parent"]] == ["run_cpi"]
    assert rows["ict_noslot_ic_l2_cpi"]["parent"] == "ict_noslot_ic_miss_cpi"
    assert float(rows["ict_noslot_ic_l2_cpi"]["value"]) == pytest.approx(0.05)


def test_the_parts_of_thread_blocking_are_those_of_its_remainder(tree):
    formula, = (e["MetricExpr"] for e in power9_metrics(tree)
                if e["MetricName"] == "other_thread_cmpl_stall")
    whole, *parts = formula.split(" - ")
    rows = stat(tree, "power9", "cpi_breakdown")
    assert {name for name, row in rows.items() if row["parent"] == whole} == set(parts) & set(rows)


def test_a_remainder_with_wrong_signs_says_so(tree, tmp_path):
    events = {word for e in power9_metrics(tree) for word in re.findall(r"PM_\w+", e["MetricExpr"])}
    counts = dict.fromkeys(events, 0) | {"PM_RUN_INST_CMPL": 1, "PM_CMPLU_STALL_LSU": 10,
                                         "PM_CMPLU_STALL_DCACHE_MISS": 7}
    (tmp_path / "counts").write_text("".join(f"{count},,{event},1000,100.00,,\n" for event, count in counts.items()))
    row = stat(tree, "power9", "lsu_other_stall_cpi", tmp_path / "counts")["lsu_other_stall_cpi"]
    assert float(row["value"]) == 17 and "too high by twice dcache_miss_stall_cpi" in row["note"]
