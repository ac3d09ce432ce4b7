"""Forms that Linux's catalogues have gained since 6.12, each in a small catalogue of our own."""

import json
import os

import pytest
from harness import memrec, memrep, parse_csv, totals, view_json
from machine import need

import fakesys

NOVA = "GenuineIntel-18-1-0"
CLOCK = r"(software@cpu\-clock\,name\=cpu\-clock@ if #target_cpu else software@task\-clock\,name\=task\-clock@)"
REGISTERS = ["0x3E0,0x3E1,0x3E2,0x3E3", "0x3e1", "0x3e2", "0x3e3"]


def metric(name, formula, **keys):
    return {"MetricName": name, "MetricExpr": formula, **keys}


FILES = {
    "common/common/events.json": [
        {"EventName": "cycles", "LegacyConfigCode": "0"},
        {"EventName": "jumps", "LegacyConfigCode": "4"},
        {"EventName": "far-reads", "LegacyCacheCode": "0x10002"},
        {"EventName": "task-clock", "Unit": "software", "ConfigCode": "1", "ScaleUnit": "1e-6msec"},
        {"EventName": "cgroup-switches", "Unit": "software", "ConfigCode": "11"},
        {"EventName": "duration_time", "Unit": "tool", "ConfigCode": "1"},
        {"EventName": "num_dies", "Unit": "tool", "ConfigCode": "8"},
        {"EventName": "slots", "Unit": "tool", "ConfigCode": "10"}],
    "common/common/metrics.json": [
        metric("CPUs_utilized", CLOCK + " / 1e9 / tool@duration_time@", MetricGroup="Default", DefaultShowEvents="1"),
        metric("stalled", r"stalled\-cycles\-backend / cycles if has_event(stalled\-cycles\-backend) else 0",
               MetricThreshold="stalled > 0.5"),
        metric("whose", "1")],
    "x86/nova/events.json": [
        *({"EventName": f"FAR.R{number}", "EventCode": "0xd6", "UMask": "0x1", "MSRIndex": index, "Unit": "cpu_core",
           "MSRValue": "0xF0000000000001"} for number, index in enumerate(REGISTERS)),
        {"EventName": "UNC_M.TICKS", "EventCode": "0x1", "Unit": "iMC"}],
    "x86/nova/metrics.json": [
        metric("whose", "2"),
        metric("ticks", r"msr@tsc\,cpu=cpu_core@", Unit="cpu_core"),
        metric("ticks", r"msr@tsc\,cpu\=cpu_atom@", Unit="cpu_atom"),
        metric("all_ticks", "msr@tsc@"),
        metric("first_ticks", "msr@tsc,cpu=0-1@"),
        metric("wide", "slots * 2", Unit="cpu_core"),
        metric("apart", "FAR.R0 + FAR.R1", Unit="cpu_core", MetricConstraint="NO_THRESHOLD_AND_NMI"),
        metric("each", "UNC_M.TICKS / aggr_nr(UNC_M.TICKS)"),
        metric("each_here", "aggr_nr(UNC_M.TICKS@cpu=0@)"),
        metric("one_box", "imc_0@event=0x1@"),
        metric("renamed", "FAR.R0@cmask=2,name=FAR.TWICE@", Unit="cpu_core")],
}


@pytest.fixture(name="arch")
def write_catalogue(tmp_path):
    for path, entries in FILES.items():
        (tmp_path / "arch" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "arch" / path).write_text(json.dumps(entries))
    (tmp_path / "arch/x86/mapfile.csv").write_text("GenuineIntel-18-[13],v1,nova,core\n")
    return tmp_path / "arch"


def plan(arch, *flags, machine="meteorlake", status=0):
    done = memrec("--dry-run", "--sysfs", fakesys.write(arch.parent / machine, machine), "--catalog", arch,
                  "--cpuid", NOVA, *flags, status=status)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    return done.stderr if status else [event for event in events if event["name"] != "dummy"]


def places(events):
    return {event["name"]: event["cpus"] for event in events}


def results(arch, wanted, counts, *flags, part=".", cpuid=NOVA):
    """{metric, or (metric, kind of core): its value, or its note if it has none}."""
    file = arch.parent / "counts.csv"
    file.write_text("".join(f"{value},,{event},1000,100.00,,\n" for event, value in counts.items()))
    done = memrep("stat", "-i", file, "--catalog", arch / part, "--cpuid", cpuid, "-M", wanted, "--format=csv", *flags)
    return {(row["metric"], row["pmu"]) if row["pmu"] else row["metric"]:
            float(row["value"]) if row["value"] else row["note"] for row in parse_csv(done.stdout)}


@pytest.mark.parametrize("cpuid", [NOVA, "GenuineIntel-18-3", "GenuineIntel,18,1,2"])
def test_family_18_has_its_model_whose_metrics_replace_the_common_ones(arch, cpuid):
    assert results(arch, "whose", {"cycles": 1}, cpuid=cpuid) == {"whose": 2}
    assert results(arch, "whose", {"cycles": 1}, cpuid="GenuineIntel-6-1") == {"whose": 1}


@pytest.mark.parametrize("number", range(len(REGISTERS)))
def test_each_offmodule_register_is_offcore_rsp(arch, number):
    event, = plan(arch, "--stat", "-e", f"FAR.R{number}")
    assert (event["config"], event["config1"]) == ("0x1d6", "0xf0000000000001")


@pytest.mark.parametrize("part", ["..", "x86", "x86/nova", "common", "common/common"])
@pytest.mark.parametrize("clock", ["task-clock", "cpu-clock"])
def test_common_metrics_take_the_clock_that_was_counted(arch, part, clock):
    assert results(arch, "Default", {clock: 3000, "duration_time": 1000}, part=part) == {"CPUs_utilized": 3}


@pytest.mark.parametrize("flags, name, config", [([], "task-clock", "0x1"), (["-a"], "cpu-clock", "0x0")])
def test_target_cpu_chooses_the_clock_to_count(arch, flags, name, config):
    assert [(e["name"], e["type"], e["config"]) for e in plan(arch, "-M", "Default", "--stat", *flags)] == [
        (name, 1, config)]


def test_built_in_groups_keep_the_metrics_that_a_catalogue_replaces(arch):
    assert results(arch, "software", {"task-clock": 3000, "duration_time": 1000})["CPUs_utilized"] == 3


def test_a_zero_that_stands_for_an_absent_event_is_no_value(arch):
    assert "stalled-cycles-backend is not among" in results(arch, "stalled", {"cycles": 8})["stalled"]
    assert results(arch, "stalled", {"cycles": 8, "stalled-cycles-backend": 0}) == {"stalled": 0}


@pytest.mark.parametrize("event, expected", [
    ("jumps", [(0, 4 << 32 | 4), (0, 8 << 32 | 4)]),
    ("cpu_atom/far-reads/", [(3, 8 << 32 | 0x10002)]),
    ("cgroup-switches", [(1, 11)]),
    ("software/page-faults/", [(1, 2)]),
    ("slots", [(4, 0x400)]),
    ("tool/duration_time/", []),
])
def test_generic_software_and_tool_events(arch, event, expected):
    assert [(e["type"], int(e["config"], 16)) for e in plan(arch, "--stat", "-e", event)] == expected


def test_perfs_constants_are_no_counts(arch):
    assert "#num_dies" in plan(arch, "--stat", "-e", "num_dies", status=125)
    assert results(arch, "wide", {"cpu_core/slots/": 4}) == {("wide", "cpu_core"): 8}


@pytest.mark.parametrize("watchdog, leaders", [(0, 1), (1, 2)])
def test_no_threshold_and_nmi(arch, watchdog, leaders):
    (arch.parent / "proc/sys/kernel").mkdir(parents=True)
    (arch.parent / "proc/sys/kernel/nmi_watchdog").write_text(f"{watchdog}\n")
    events = plan(arch, "--stat", "-M", "apart", "--procfs", arch.parent / "proc")
    assert len(events) == 2 and sum(event["leader"] is None for event in events) == leaders


def test_aggr_nr_counts_instances_on_every_die(arch):
    counts = {"uncore_imc_0/UNC_M.TICKS/": 10, "uncore_imc_1/UNC_M.TICKS/": 14}
    assert results(arch, "each", counts, "--param=num_dies=3") == {"each": 4}
    assert "--param aggr_nr=" in results(arch, "each", counts)["each"]
    assert results(arch, "each", {"UNC_M.TICKS": 24}, "--param=aggr_nr=8") == {"each": 3}
    limited = {"uncore_imc_0/UNC_M.TICKS,cpu=0/": 10}
    assert "--param aggr_nr=" in results(arch, "each_here", limited, "--param=num_dies=3")["each_here"]


def test_an_instance_is_not_added_to_the_sum_that_holds_it(arch):
    counts = {"UNC_M.TICKS [uncore_imc]": 24, "UNC_M.TICKS [uncore_imc_0]": 10}
    assert results(arch, "each", counts, "--param=aggr_nr=1") == {"each": 24}


def test_uncore_may_be_left_out_of_a_pmus_name(arch):
    assert [event["pmu"] for event in plan(arch, "--stat", "-M", "one_box", machine="skylake")] == ["uncore_imc_0"]


def test_an_event_is_found_by_the_name_that_its_formula_gives_it(arch):
    event, = plan(arch, "--stat", "-M", "renamed")
    assert results(arch, "renamed", {event["name"]: 5}) == {("renamed", "cpu_core"): 5}


def test_a_metrics_events_on_different_cpus_are_counted_apart(arch):
    events = plan(arch, "--stat", "-M", "ticks,all_ticks,first_ticks")
    assert places(events) == {"msr/tsc,cpu=cpu_core/": [0, 1, 2, 3], "msr/tsc,cpu=cpu_atom/": [4, 5, 6, 7],
                              "msr/tsc/": list(range(8)), "msr/tsc,cpu=0-1/": [0, 1]}
    assert all(event["leader"] is None for event in events)


def test_counts_on_different_cpus_are_different_counts(arch):
    counts = {"msr/tsc,cpu=cpu_core/": 10, "msr/tsc,cpu=cpu_atom/": 20, "msr/tsc,cpu=0/": 1, "msr/cpu=1,tsc,cpu=0/": 3}
    assert results(arch, "ticks,all_ticks,first_ticks", counts) == {
        ("ticks", "cpu_core"): 10, ("ticks", "cpu_atom"): 20, "first_ticks": 3,
        "all_ticks": "msr/tsc/ is not among the counts"}


@pytest.mark.parametrize("mode", [[], ["--stat"]])
@pytest.mark.parametrize("flags, expected", [
    (["-e", "page-faults/cpu=0,cpu=5-6/"], {"page-faults/cpu=0,cpu=5-6/": [0, 5, 6]}),
    (["-e", "cycles/cpu=cpu_atom/"], {"cpu_atom/cycles,cpu=cpu_atom/": [4, 5, 6, 7]}),
    (["-e", "cycles/cpu=3-4/"], {"cpu_core/cycles,cpu=3-4/": [3], "cpu_atom/cycles,cpu=3-4/": [4]}),
    (["-e", "faults/cpu='1,3'/", "-C", "2-7"], {"faults/cpu='1,3'/": [3]}),
    (["-e", "{faults/cpu=1-2/,cs/cpu=2,cpu=1/}"], {"faults/cpu=1-2/": [1, 2], "cs/cpu=2,cpu=1/": [1, 2]}),
])
def test_cpu_limits_an_event(arch, mode, flags, expected):
    assert places(plan(arch, *mode, *flags)) == expected


def test_an_added_leader_is_on_its_members_cpus(arch):
    assert places(plan(arch, "--stat", "-e", "cpu_core/topdown-retiring,cpu=1/")) == {
        "cpu_core/slots,cpu=1/": [1], "cpu_core/topdown-retiring,cpu=1/": [1]}
    assert [event["cpus"] for event in plan(arch, "-e", "cpu_core/mem-loads,cpu=1/", machine="alderlake")] == [[1], [1]]


@pytest.mark.parametrize("mode", [[], ["--stat"]])
@pytest.mark.parametrize("machine, event, message", [
    ("meteorlake", "cycles/cpu=8/", "CPU 8 is not online"),
    ("meteorlake", "cycles/cpu=3-1/", "is no CPU"),
    ("meteorlake", "cycles/cpu/", "expected cpu=CPU"),
    ("meteorlake", "cpu_core/cycles,cpu=cpu_atom/", "none of the CPUs"),
    ("meteorlake", "{cycles/cpu=0/,instructions}", "the same cpu="),
    ("skylake", "cycles/cpu=cpu_atom/", "no PMU of this machine"),
    ("skylake", "cas_count_read/cpu=0-1/", "does not count on CPU 1"),
])
def test_faults_in_cpu(arch, mode, machine, event, message):
    assert message in plan(arch, *mode, "-e", event, machine=machine, status=125)


@pytest.mark.parametrize("event", ["user_time/cpu=0/", "tool/user_time,cpu=0/"])
def test_a_time_cannot_be_kept_to_some_cpus(arch, event):
    assert "a time takes no cpu=" in plan(arch, "--stat", "-e", event, status=125)


@pytest.fixture(name="two_cpus")
def cpus_to_run_on():
    need("two-cpus", "perf-events")
    return sorted(os.sched_getaffinity(0))[:2]


def record_on_the_first(two_cpus, trace, *flags):
    """Run a command on one CPU, with an event for that CPU, one for the other, and one for all."""
    here, there = two_cpus
    return memrec(*flags, "-o", trace, "-e", f"faults/cpu={here},name=here/,faults/cpu={there},name=there/,faults",
                  "true", preexec_fn=lambda: os.sched_setaffinity(0, {here}))


def test_a_task_is_counted_only_on_the_cpus_given(two_cpus, tmp_path):
    record_on_the_first(two_cpus, tmp_path / "trace", "--stat")
    report = view_json("stat", "-i", tmp_path / "trace")
    counts = {count["event"].removesuffix(":u"): count["value"] for count in report["rows"]}
    assert counts["here"] == counts["faults"] > 0 and counts["there"] == 0


def test_a_task_is_sampled_only_on_the_cpus_given(two_cpus, tmp_path):
    record_on_the_first(two_cpus, tmp_path / "trace")
    samples = totals(tmp_path / "trace", "event")
    assert samples["here"] == samples["faults"] > 0 and "there" not in samples
