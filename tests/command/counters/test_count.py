"""memrec as a counter: live on software events, and as plans for made-up machines."""

import csv
import json
import os
import resource
import signal
import subprocess

import pytest
from harness import MEMREC, WORKLOADS, build, memrec, memrep, parse_csv, run, shared, totals, view, view_json
from machine import need, needs

import fakesys  # on the path that harness sets
import perfdata

FAULTS = 3000
MACHINES = {"meteorlake": "GenuineIntel-6-AA-4", "power9": "0x004e1202", "imx8mm": "0x00000000410fd034",
            "skylake": "GenuineIntel-6-55-4"}


def by_event(rows):
    """Without the :u that an unprivileged user gets."""
    return {row["event"].removesuffix(":u"): row for row in rows}


@pytest.fixture(scope="module")
def faulting(tmp_path_factory):
    return [build(WORKLOADS / "touch_pages.c", tmp_path_factory.mktemp("count")), FAULTS]


@pytest.fixture
def stat(tmp_path):
    """Runs memrec --stat; the CSV is the result's `rows`."""
    need("perf-events")

    def count(*argv, **options):
        done = memrec("--stat", "--format=csv", "-o", count.trace, *argv, **options)
        done.rows = parse_csv(done.stdout)
        return done
    count.trace = tmp_path / "counts.data"
    return count


@needs("perf")
def test_counts_agree_with_perf(stat, faulting):
    command = ["sh", "-c", '"$0" "$1"; "$0" "$1"; true', *faulting]
    theirs = run("perf", "stat", "-x,", "-e", "page-faults,minor-faults", *command, env={**os.environ, "LC_ALL": "C"})
    ours = {row["event"]: row for row in stat("-e", "page-faults,minor-faults", *command).rows}
    lines = list(csv.reader(theirs.stderr.splitlines()))
    assert len(lines) == 2
    for value, _, event, *_ in lines:
        assert int(value) > 2 * FAULTS
        assert float(ours[event]["value"]) == pytest.approx(int(value), rel=0.01)


def test_default_events_and_status(stat):
    counts = by_event(stat("sh", "-c", "exit 7", status=7).rows)
    assert counts["task-clock"]["unit"] == "msec" and counts["page-faults"]["coverage"] == "100.00"
    assert all(counts[name]["status"] == "ok" for name in ("duration_time", "user_time", "system_time"))
    assert all((row["value"] != "") == (row["status"] == "ok") for row in counts.values())
    assert any("cycles" in name for name in counts)


def test_the_trace_gives_the_same_rows_and_survives_export(stat, faulting, tmp_path):
    done = stat("-A", "-I", "10", "-e", "{page-faults,task-clock}", "sh", "-c", '"$0" "$1"; true', *faulting)
    memrep("export", "--to=memrec", "-i", stat.trace, "-o", tmp_path / "copy")
    for trace in stat.trace, tmp_path / "copy":
        assert memrep("stat", "-i", trace, "--format=csv").stdout == done.stdout
    assert "counter readings" in memrep("export", "--to=perf", "-i", stat.trace, "-o", tmp_path / "p", status=1).stderr

    sums = {}
    for row in done.rows:
        if row["event"].startswith("page-faults") and row["value"]:
            assert row["coverage"] == "100.00"  # time on another CPU is not multiplexing
            key = bool(row["time"]), bool(row["place"])
            sums[key] = sums.get(key, 0) + float(row["value"])
    assert len(sums) == 4
    assert set(sums.values()) == {sums[False, False]}
    assert FAULTS < sums[False, False] < FAULTS + 1000


def test_json_comes_once_and_stdout_can_take_the_trace(stat):
    done = run(MEMREC, "--stat", "-q", "-I", "20", "--format=json", "-o", "-", "-e", "page-faults", "sleep", "0.1",
               encoding=None)
    assert view_json("stat", "-i", "-", input=done.stdout, encoding=None)["rows"] \
        == json.loads(done.stderr)["rows"]


def test_a_delay_that_outlasts_the_command_counts_nothing(stat):
    done = stat("-D", "60000", "-e", "page-faults", "true")
    assert {row["status"] for row in done.rows} == {"not counted"} and "delay" in done.stderr


def test_a_task_that_sleeps_counts_0(stat):
    with subprocess.Popen(["sleep", "600"]) as target:
        target.send_signal(signal.SIGSTOP)
        os.waitpid(target.pid, os.WUNTRACED)
        try:
            done = stat("-p", target.pid, "-I", "20", "-e", "page-faults", "sleep", "0.1")
        finally:
            target.kill()
    assert {(row["value"], row["status"]) for row in done.rows if "page-faults" in row["event"]} == {("0", "ok")}


def test_attaching_counts_all_threads(stat, tmp_path):
    with subprocess.Popen([build(WORKLOADS / "waiting_threads.c", tmp_path)], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        try:
            few = stat("-p", target.pid, "-e", ",".join(["cs"] * 30), "true", status=125,
                       preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
            done = stat("-p", target.pid, "-e", "page-faults", "sh", "-c",
                        f"echo >/proc/{target.pid}/fd/0; exec sleep 1000")
        finally:
            target.kill()
    assert "too few descriptors" in few.stderr and "120" in few.stderr
    assert 16 <= float(by_event(done.rows)["page-faults"]["value"]) < 200


@pytest.fixture
def own_metric(tmp_path):
    path = tmp_path / "own.json"
    path.write_text(json.dumps([{"MetricName": "faults", "MetricExpr": "page\\-faults"},
                                {"MetricName": "share", "MetricExpr": "faults / #pages", "ScaleUnit": "100%"}]))
    return path


def test_definitions_travel_and_a_parameter_can_come_later(stat, faulting, own_metric):
    done = stat("--metrics", own_metric, "-M", "share", *faulting)
    assert "#pages" in done.stderr and done.rows[0]["status"] == "missing"
    own_metric.unlink()
    [row] = view("stat", "-i", stat.trace, "--param", f"pages={FAULTS}")
    assert 100 < float(row["value"]) < 130 and row["unit"] == "%"


def test_counting_beside_samples(stat, faulting, own_metric, tmp_path):
    done = memrec("-d", "-e", "page-faults", "--metrics", own_metric, "-M", "faults", "--format=csv", "-o", stat.trace,
                  *faulting)
    assert [float(row["value"]) for row in parse_csv(done.stdout)] == [sum(totals(stat.trace, "comm").values())]
    assert "dropped" in memrep("export", "--to=perf", "-i", stat.trace, "-o", tmp_path / "p").stderr


def test_a_software_event_has_no_retire_latency(stat):
    assert by_event(stat("-e", "page-faults:R", "true").rows)["page-faults:R"]["status"] == "not supported"


@pytest.mark.parametrize("argv, message", [
    (["--stat", "-e", "no-such-event"], "unknown event"), (["-M", "no_such_metric"], "no_such_metric"),
    (["-I", "10"], "add --stat"), (["--stat", "--heap"], "add -d"), (["--stat", "-M", ","], "-M needs"),
    (["--stat", "-e", "page-falts:u"], "did you mean page-faults?"), (["-e", "LLC-load-mises"], "LLC-load-misses?"),
    (["-e", "page-faults/perod=3/"], "did you mean period?"), (["-e", "sofware/config=2/"], "did you mean software?"),
    (["--stat", "-C", "9999"], "not online")])
def test_mistakes_are_named_before_the_command_runs(tmp_path, argv, message):
    assert message in memrec(*argv, "touch", "ran", cwd=tmp_path, status=125).stderr
    assert not list(tmp_path.iterdir())


def test_retire_latencies_come_from_samples(tmp_path):
    latencies = {"cpu_core/MEM_INST_RETIRED.LOCK_LOADS/p": [0, 10, 50, 65535],
                 "MEM_INST_RETIRED.SPLIT_LOADS:pp": [1, 2],
                 "MEM_INST_RETIRED.STLB_HIT_LOADS:R": [], "cycles": [0, 0]}

    def write(name, arch="x86_64", factor=1):
        with perfdata.Writer(tmp_path / name, [(event, 1) for event in latencies], arch=arch,
                             cpuid="GenuineIntel,6,170,4") as out:
            for event, values in enumerate(latencies.values()):
                for i, value in enumerate(values):
                    out.sample(i + 1, 1, 1, 0x1000, 0, 0, weight=7, ins_lat=9, var3=value * factor, event=event,
                               period=10 ** i)
        return view_json("stat", "-i", tmp_path / name)

    def summary(result):
        return {row["event"]: (row["status"], row["value"], row["samples"], row["sum"]) for row in result["rows"]}
    # The means are weighted by period; the samples and their sum are not.
    locks, splits = pytest.approx((10 * 10 + 50 * 100 + 65535 * 1000) / 1111), pytest.approx((1 + 2 * 10) / 11)
    assert summary(write("known")) == {"cpu_core/MEM_INST_RETIRED.LOCK_LOADS/R": ("ok", locks, 4, 65595),
                                       "MEM_INST_RETIRED.SPLIT_LOADS:R": ("ok", splits, 2, 3),
                                       "MEM_INST_RETIRED.STLB_HIT_LOADS:R": ("not counted", None, 0, 0)}
    assert "GenuineIntel-6-AA-4" in json.dumps(write("known"))
    latencies["MEM_INST_RETIRED.STLB_HIT_LOADS:R"] = [3]
    for result in write("zeros", factor=0), write("power", arch="ppc64le"):
        assert summary(result) == {"MEM_INST_RETIRED.STLB_HIT_LOADS:R": ("not supported", None, None, None)}


def test_retire_latency_samples_are_no_accesses(tmp_path):
    class Mixed(perfdata.Writer):
        def _attr(self, config):
            attr = bytearray(super()._attr(config))
            if config == 0x21d0:
                attr[24:32] = self.pack("Q", self.sample_type & ~(perfdata.ADDR | perfdata.DATA_SRC))
            return bytes(attr)

    trace = tmp_path / "mixed"
    with Mixed(trace, [("locks:R", 0x21d0), ("loads", 0x1cd)]) as out:
        for time in range(1, 6):
            out.sample(time, 1, 1, 0x1000, 0x5000, perfdata.data_src("L3"), weight=40, event=1)
            out.record(9, 2, out.pack("QQIIQIIQQ", 1, 0x1000, 1, 1, time, 0, 0, 1000, 900 | 12 << 48))
    found = view("-i", trace, "--sort=mem")
    assert {(row["event"], row["mem"], row["samples"], row["overhead"]) for row in found} == {
        ("loads", "L3 hit", "5", "100.00"), ("locks:R", "N/A", "5", "100.00")}
    text = memrep("-i", trace).stdout
    assert "loads: 5 samples" in text and "Also locks:R, 5 samples" in text


@pytest.fixture
def plan(tmp_path):
    """The groups that memrec would open on a machine, each a list of events."""
    def groups(machine, *argv, stat=True):
        done = memrec("--dry-run", *["--stat"] * stat, "--sysfs", fakesys.write(tmp_path / machine, machine),
                      "--cpuid", MACHINES[machine], *argv)
        found = []
        for event in map(json.loads, done.stdout.splitlines()):
            event["config"] = int(event["config"], 16)
            if event["leader"] is None:
                found.append([])
            assert event["leader"] in (None, found[-1] and found[-1][0]["name"])
            found[-1].append(event)
        return [group for group in found if group[0]["name"] != "dummy"]
    return groups


def configs(group):
    return {event["config"] for event in group}


@pytest.fixture(scope="module", params=["built in", "from Linux"])
def catalog(request, tmp_path_factory):
    if request.param == "built in":
        return []
    folder = tmp_path_factory.mktemp("catalog")
    run("tar", "-xf", shared("catalogs/linux-6.12-pmu-events.tar.zst"), "-C", folder, "--wildcards", "*/mapfile.csv",
        "*/meteorlake/*", "*/power9/*")
    return ["--catalog", next(folder.glob("**/x86/mapfile.csv")).parents[1]]


def test_meteor_lake_locks(plan, catalog):
    [sampled], counted = plan("meteorlake", *catalog, "-M", "tma_lock_latency")
    assert (sampled["config"], sampled["precise_ip"], sampled["cpus"]) == (0x21d0, 1, [0, 1, 2, 3])
    assert "WEIGHT_STRUCT" in sampled["sample_type"] and not {"ADDR", "DATA_SRC"} & set(sampled["sample_type"])
    assert counted[0]["config"] == 0x400
    assert configs(counted) == {0x400, 0x8000, 0x8100, 0x8200, 0x8300, 0x8700, 0x21d0, 0x3c, 0x50021a6, 0x3000347}
    assert all((event["type"], event["precise_ip"], event["sample_type"], event["cpus"]) == (4, 0, [], [0, 1, 2, 3])
               for event in counted)
    assert plan("meteorlake", *catalog, "-M", "tma_lock_latency", "--no-retire-latency") == [counted]


def test_meteor_lake_stores_beside_memory_samples(plan, catalog):
    events = sum(plan("meteorlake", *catalog, "-d", "-M", "tma_dtlb_store", stat=False), [])
    assert [event["config"] for event in events if event["sample_type"]] == [0x1cd, 0x2cd, 0x5d0, 0x6d0, 0xad0]
    assert {0xad0, 0x400} <= configs(event for event in events if not event["sample_type"])


def test_hybrid_and_topdown_events(plan):
    groups = plan("meteorlake", "-e", "{cycles,instructions},topdown-retiring,topdown-be-bound")
    assert [([event["config"] for event in group], group[0]["cpus"]) for group in groups] == [
        ([4 << 32, 4 << 32 | 1], [0, 1, 2, 3]), ([8 << 32, 8 << 32 | 1], [4, 5, 6, 7]),
        ([0x400, 0x8000, 0x8300], [0, 1, 2, 3]), ([0xc2], [4, 5, 6, 7]), ([0x74], [4, 5, 6, 7])]


def test_power9_groups_fit_the_pmcs(plan, catalog):
    groups = plan("power9", *catalog, "-M", "cpi_breakdown")
    for group in groups:
        pmcs = [code >> 16 & 15 for code in configs(group) - {0x400fa, 0x200f4, 0x500fa, 0x600f4}]
        assert len(pmcs) <= 4 and all(pmcs.count(pmc) <= 1 for pmc in (1, 2, 3, 4))
    for code in 0x100f8, 0x2d01a, 0x3e052, 0x4e010, 0x4d01e, 0x34058, 0x4e01a, 0x30018, 0x2d01e, 0x4d01c, 0x10064:
        assert any({code, 0x400fa} <= configs(group) for group in groups)
    assert len(groups) <= (30 if catalog else 6)


def test_imx8mm_counts_on_its_cpumask(plan):
    [group] = plan("imx8mm", "-C", "2", "-M", "imx8mm_ddr_bandwidth_usage")
    assert [(event["pmu"], event["type"], event["config"], event["cpus"]) for event in group] == [
        ("imx8_ddr0", 9, 0x2a, [0]), ("imx8_ddr0", 9, 0x2b, [0])]


@pytest.mark.parametrize("machine, formula, constraint, sizes", [
    ("imx8mm", "imx8_ddr0@cycles@ + imx8_ddr0@read@ + imx8_ddr0@write@ + imx8_ddr0@read\\-cycles@", "", [4]),
    ("imx8mm", "imx8_ddr0@write\\-cycles@ + imx8_ddr0@read@ + imx8_ddr0@write@ + imx8_ddr0@read\\-cycles@", "", [3, 1]),
    ("skylake", "r11 + r12 + r13 + r14 + instructions", "", [5]),
    ("skylake", "r11 + r12 + r13 + r14 + cycles", "", [4, 1]),  # the watchdog has the fixed counter
    ("skylake", "r11 + r12", "NO_GROUP_EVENTS_NMI", [1, 1])])
def test_what_does_not_fit_is_split(plan, tmp_path, machine, formula, constraint, sizes):
    (tmp_path / "m.json").write_text(json.dumps([{"MetricName": "m", "MetricExpr": formula,
                                                  "MetricConstraint": constraint}]))
    assert [len(group) for group in plan(machine, "--metrics", tmp_path / "m.json", "-M", "m")] == sizes


def test_a_mistyped_event_in_a_formula_is_found_before_the_command_runs(tmp_path):
    metrics = tmp_path / "metrics.json"
    metrics.write_text('[{"MetricName": "m", "MetricExpr": "cs / pagefults"}]')
    done = memrec("--stat", "--metrics", metrics, "-M", "m", "-o", tmp_path / "t", "touch", tmp_path / "ran",
                  status=125)
    assert "character 6" in done.stderr and "pagefults" in done.stderr and not (tmp_path / "ran").exists()
