"""Catalogues: what is built in, Linux's tree, and users' metrics, latency and board files."""

import json

import pytest
from harness import EXAMPLES, ROOT, memrec, memrep, parse_csv, shared

import fakesys

DATA = ROOT / "tests/data/stat"
MTL, LOCKS, USAGE = "GenuineIntel-6-AA-4", "MEM_INST_RETIRED.LOCK_LOADS", "imx8mm_ddr_bandwidth_usage"


def stat(counts, metric, *flags, status=0):
    return memrep("stat", "-i", DATA / counts, "-M", metric, "--format=csv", *flags, status=status)


def value(counts, metric, *flags):
    rows = parse_csv(stat(counts, metric, *flags).stdout)
    return pytest.approx(float(next(row for row in rows if row["metric"] == metric)["value"]), rel=1e-3)


def plan(folder, machine, event, *flags, status=0):
    done = memrec("--dry-run", "--sysfs", fakesys.write(folder / machine, machine), "-e", event, *flags, status=status)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    return done.stderr if status else [event for event in events if event["name"] != "dummy"]


def codes(events):
    return [(event["pmu"], int(event["config"], 16), int(event["config1"], 16)) for event in events]


def save(folder, text, name="file", encoding="utf-8"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes((text if isinstance(text, str) else json.dumps(text)).encode(encoding))
    return folder / name


@pytest.mark.parametrize("machine, cpuid, event, expected", [
    ("meteorlake", MTL, LOCKS.lower(), ("cpu_core", 0x21d0, 0)),
    ("meteorlake", "meteorlake", f"cpu/{LOCKS}/u", ("cpu_core", 0x21d0, 0)),
    ("meteorlake", MTL, f"cpu_core/{LOCKS},cmask=1/", ("cpu_core", 0x10021d0, 0)),
    ("meteorlake", MTL, "cpu_core/CPU_CLK_UNHALTED.THREAD/", ("cpu_core", 0x3c, 0)),
    ("meteorlake", MTL, "EXE_ACTIVITY.BOUND_ON_LOADS", ("cpu_core", 0x50021a6, 0)),
    ("meteorlake", MTL, "OCR.DEMAND_DATA_RD.L3_HIT.SNOOP_HITM", ("cpu_core", 0x12a, 0x10003c0001)),
    ("power9", "0x004e1202", "pm_ict_noslot_ic_l3", ("cpu", 0x3e052, 0)),
    ("imx8mm", "0x00000000410fd034", "imx8mm_ddr.read_cycles", ("imx8_ddr0", 0x2a, 0)),
])
def test_built_in_names_are_encoded(tmp_path, machine, cpuid, event, expected):
    assert codes(plan(tmp_path, machine, event, "--cpuid", cpuid)) == [expected]


def test_an_event_with_an_address_is_sampled_precisely(tmp_path):
    assert plan(tmp_path, "meteorlake", LOCKS, "--cpuid", MTL)[0]["precise_ip"] > 0


def test_a_system_event_needs_its_identifier(tmp_path):
    assert "identifier i.MX8MM" in plan(tmp_path, "power9", "imx8mm_ddr.read", status=125)


def test_list_shows_what_the_machine_has(tmp_path):
    text = memrec("--list", "--sysfs", fakesys.write(tmp_path, "meteorlake"), "--cpuid", MTL).stdout
    assert all(name in text for name in (LOCKS, "tma_lock_latency", "retire_latency", "ipc"))
    assert "imx8mm" not in text and "run_cpi" not in text


def entries(folder):
    files = [json.loads(path.read_text()) for path in folder.glob("*.json")]
    return {(entry.get("Unit"), entry.get("EventName") or entry.get("MetricName")): entry
            for file in files if isinstance(file, list) for entry in file}


@pytest.mark.parametrize("ours, theirs", [("meteorlake", "x86/meteorlake"), ("power9", "powerpc/power9"),
                                          ("imx8mm/sys", "arm64/freescale/imx8mm/sys")])
def test_built_in_facts_are_those_of_linux(tree, ours, theirs):
    def facts(entry):
        return {key: text.replace(" ", "") for key, text in entry.items()
                if "Description" not in key and key not in ("MetricGroup", "MetricParent")}

    built_in, upstream = entries(ROOT / "catalog" / ours), entries(tree / theirs)
    assert {name for _, name in built_in.keys() - upstream.keys()} <= {USAGE}
    for key in built_in.keys() & upstream.keys():
        assert facts(built_in[key]) == facts(upstream[key])


@pytest.mark.parametrize("part", ["..", ".", "x86", "x86/meteorlake/"])
def test_any_level_of_the_tree_will_do(tree, tmp_path, part):
    events = plan(tmp_path, "meteorlake", "BR_INST_RETIRED.ALL_BRANCHES", "--cpuid", MTL, "--catalog", f"{tree}/{part}")
    assert codes(events) == [("cpu_core", 0xc4, 0), ("cpu_atom", 0xc4, 0)]


@pytest.mark.parametrize("part", [".", "arm64/arm/cortex-a53"])
def test_standard_events_of_an_architecture(tree, tmp_path, part):
    events = plan(tmp_path, "imx8mm", "BUS_ACCESS_RD", "--cpuid", "0x00000000410fd034", "--catalog", tree / part)
    assert codes(events) == [("armv8_cortex_a53", 0x60, 0)]


def test_the_counts_choose_among_models(tree):
    assert value("meteorlake-locks.csv", "tma_lock_latency", "--catalog", tree / "x86") == 25
    assert "skylake" in stat("imx8mm.csv", "tma_lock_latency", "--catalog", tree, status=2).stderr
    flags = ["--catalog", tree, "--cpuid", "GenuineIntel-6-55"]
    assert "stepping" in stat("imx8mm.csv", "ipc", *flags, status=2).stderr


def test_built_in_metrics_outlast_a_catalogue(tree):
    assert value("imx8mm.csv", USAGE, "--catalog", tree / "arm64", "--param", "#DDR_clock_hz=800M") == 12.5


def test_ict_is_spelt_out(tree, tmp_path):
    text = memrec("--list", "--sysfs", fakesys.write(tmp_path, "power9"), "--cpuid", "power9", "--catalog", tree).stdout
    lines = [line for line in text.splitlines() if line.startswith("  ict_noslot_")]
    assert len(lines) == 13 and all("Instruction Completion Table" in line for line in lines)


def test_an_unknown_cpu_is_named_only_when_it_matters():
    flags = ["--cpuid", "GenuineIntel-6-1"]
    assert value("imx8mm.csv", USAGE, "--param=ddr_clock_hz=8e8", *flags) == 12.5
    assert "CPU GenuineIntel-6-1" in stat("imx8mm.csv", "tma_lock_latency", *flags, status=2).stderr


def test_a_directory_without_a_catalogue(tmp_path):
    assert "holds no catalogue" in stat("power9.csv", "ipc", "--catalog", tmp_path, status=1).stderr


def without_latency(folder):
    rows = (DATA / "meteorlake-locks.csv").read_text().splitlines(keepends=True)
    return save(folder, "".join(row for row in rows if "/R," not in row), "counts.csv")


def test_intels_latencies_come_with_a_warning(tmp_path):
    args = [without_latency(tmp_path), "tma_lock_latency",
            "--retire-latency", shared("catalogs/gnr-retire-latency.json")]
    assert value(*args) == 63.76 / 1.6
    assert "another CPU (GenuineIntel-6-AD" in stat(*args).stderr


def test_latencies_in_a_models_directory(tmp_path):
    file = save(tmp_path, {"Data": {LOCKS: {"MIN": 1, "MAX": 99, "MEAN": 16}}}, "meteorlake/mtl_retire_latency.json")
    assert value(without_latency(tmp_path), "tma_lock_latency", "--catalog", file.parent) == 10


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_users_metrics(tmp_path, encoding):
    text = '{"metricname": "mine",\r\n "METRICEXPR": "run_cpi * 2", "ScaleUnit": 10, "BriefDescription": "\xb5"}'
    assert value("power9.csv", "mine", "--metrics", save(tmp_path, text, encoding=encoding)) == 40


@pytest.mark.parametrize("option", ["--metrics", "--board", "--retire-latency"])
@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_files_in_another_encoding_are_refused(tmp_path, option, encoding):
    file = save(tmp_path, '{"\xb5": 1}', encoding=encoding)
    assert "iconv -f" in stat("imx8mm.csv", USAGE, option, file, status=1).stderr


def test_a_users_metric_replaces_a_built_in_one(tmp_path):
    assert value("imx8mm.csv", USAGE, "--metrics", save(tmp_path, {"MetricName": USAGE, "MetricExpr": 7})) == 7


@pytest.mark.parametrize("text, message", [
    ('[\n{"MetricName": "m",}]', "file:2:20"),
    ([{"MetricName": "m"}], "m: it has no MetricExpr"),
    ([{"MetricExpr": "1"}], "entry 1: it has no MetricName"),
    ([{"MetricName": "m", "MetricExpr": "1", "ScaleUnit": "%"}], "m: ScaleUnit must be"),
    ([{"MetricName": "m", "MetricExpr": "1", "ScaleUnit": "0,5x"}], "m: ScaleUnit must be"),
    ([{"MetricName": "m", "MetricExpr": "1"}, {"MetricName": "M", "MetricExpr": "2"}], "defined twice"),
    ([{"EventName": "e", "EventCode": "d0"}], "EventCode must be a number"),
    ("", "is empty"),
])
def test_faults_in_users_metrics(tmp_path, text, message):
    assert message in stat("power9.csv", "m", "--metrics", save(tmp_path, text), status=1).stderr


def test_example_boards():
    for memory, percent in ("lpddr4", 12.5), ("ddr4", 16.667):
        assert value("imx8mm.csv", USAGE, "--board", EXAMPLES / f"boards/imx8mm-{memory}.board") == percent


@pytest.mark.parametrize("text", [
    "Board: EVK, rev 2\r\n\r\nDDR_CLOCK_HZ: 800 MHz  # LPDDR4\r\n",
    "name;value\r;\rddr_clock_hz;0,8 GHz;from the data sheet\r",
    '"param_name","value"\n"ddr_clock_hz","800,000,000"\n,\n',
    "sep=,\nddr_clock_hz,800,MHz\n",
    "[ddr]\n#ddr_clock_hz=600M\nexport ddr_clock_hz='8e8'",
    "ddr_clock_hz\t=\t800000000\n",
    "ddr_clock_hz 800000000\n",
    ";name;value\n;ddr_clock_hz;8e8\n;ddr_clock_hz=6e8\n",
    "value,name\n800000000,ddr_clock_hz\n",
    '{"board": "EVK", "#ddr_clock_hz": 8e8}',
])
def test_boards_as_people_save_them(tmp_path, text):
    assert value("imx8mm.csv", USAGE, "--board", save(tmp_path, text, encoding="utf-8-sig")) == 12.5


@pytest.mark.parametrize("text, message", [
    ("\nddr_clock_hz=fast\n", "file:2: ddr_clock_hz: expected a number"),
    ("ddr_clock_hz: 800,000", "thousands or decimals"),
    ("ddr_clock_hz,800000000,2", "one number or two columns"),
    ("ddr_clock_hz=8e8\nddr_clock_hz=6e8", "set twice"),
    ("DDR clock = 800M", "no name"),
    ("#ddr_clock_hz=8e8", "starts a comment"),
])
def test_faults_in_boards(tmp_path, text, message):
    assert message in stat("imx8mm.csv", USAGE, "--board", save(tmp_path, text), status=1).stderr
