"""What memrec would open on machines that are described by made-up sysfs trees."""

import json

import pytest
from harness import memrec, shared
from machine import needs

import fakesys  # on the path that harness sets

ALL, P_CORES, E_CORES = list(range(8)), [0, 1, 2, 3], [4, 5, 6, 7]
FIELDS = ["name", "pmu", "type", "config", "config1", "precise_ip", "sample_type", "cpus", "leader"]


@pytest.fixture(scope="module")
def on(tmp_path_factory):
    """Runs memrec on a machine; the plan's lines are the result's `events`."""
    root = tmp_path_factory.mktemp("sysfs")
    for machine in fakesys.MACHINES:
        fakesys.write(root / machine, machine)

    def dry_run(machine, *argv, mode="--dry-run", status=0):
        done = memrec(mode, "--sysfs", root / machine, *argv, status=status)
        done.events = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
        return done
    return dry_run


def codes(events):
    return [(event["type"], int(event["config"], 16), int(event["config1"], 16)) for event in events]


def column(events, name):
    return [event[name] for event in events]


E_CORE, IBS = 8, 9  # the PMUs' types
LOADS, STORES, AUX, DUMMY = (4, 0x1cd, 30), (4, 0x2cd, 0), (4, 0x8203, 0), (1, 9, 0)
ATOM = [(E_CORE, 0x5d0, 30), (E_CORE, 0x6d0, 0)]


@pytest.mark.parametrize("machine, cpuid, expected, precise", [
    ("nehalem", "GenuineIntel-6-1A", [(4, 0x100b, 30)], [2]),
    ("skylake", "GenuineIntel-6-55-4", [LOADS, (4, 0x82d0, 0)], [3, 3]),
    ("sapphirerapids", "GenuineIntel,6,143,8", [AUX, LOADS, STORES], [0, 2, 3]),
    ("alderlake", "GenuineIntel-6-97", [AUX, LOADS, STORES, *ATOM], [0, 2, 3, 2, 3]),
    ("meteorlake", "GenuineIntel-6-AA-4", [LOADS, STORES, *ATOM], [2, 3, 3, 3]),
    ("zen3", "AuthenticAMD-25-1", [(IBS, 1 << 19, 0)], [0]),
    ("zen5", "AuthenticAMD-26-2-1", [(IBS, 1 << 19, 0)], [0]),
    ("neoverse-n1", "0x00000000410fd0c0", [(9, 0x600010001, 0), DUMMY], [0, 0]),
    ("power7", "63,513", [(4, 0x40030, 0)], [0]),
    ("power7", "0x004a0201", [(4, 0x40030, 0)], [0]),
    ("power8", "004d0200", [(4, 0x10401e0, 0)], [0]),
    ("power9", "0x004e1202", [(4, 0x34340401e0, 0), (4, 0x343c0401e0, 0)], [0, 0]),
    ("power10", "0x00800200", [(4, 0x35340401e0, 0), (4, 0x353c0401e0, 0)], [0, 0]),
])
def test_default_plan(on, machine, cpuid, expected, precise):
    events = on(machine, "-d", "--cpuid", cpuid).events
    assert (codes(events), column(events, "precise_ip")) == (expected, precise)
    assert on(machine).events == events
    for event in events:
        assert list(event) == FIELDS
        assert event["cpus"] == {"cpu_core": P_CORES, "cpu_atom": E_CORES}.get(event["pmu"], ALL)
        silent = codes([event])[0] in (AUX, DUMMY)
        assert ({"ADDR", "DATA_SRC", "WEIGHT_STRUCT"} <= set(event["sample_type"])) != silent
        assert ("REGS_INTR" in event["sample_type"]) == (machine == "power7")
        needs_aux = AUX in expected and event["config"] == "0x1cd"
        assert event["leader"] == (events[0]["name"] if needs_aux else None)


@pytest.mark.parametrize("machine, argv, expected", [
    ("skylake", "-t load --ldlat 64", [(4, 0x1cd, 64)]),
    ("sapphirerapids", "-t store", [STORES]),
    ("alderlake", "-t load -C 5", [ATOM[0], DUMMY]),
    ("zen5", "--ldlat 256 --all-user", [(IBS, 1 << 19, 256)]),
    ("zen5", "-e ibs_op/l3missonly=1/", [(IBS, 1 << 19 | 1 << 16, 0)]),
    ("zen5", "-e ibs_op/cnt_ctl=0/", [(IBS, 0, 0)]),
    ("zen5", "-e ibs_op/config=0/", [(IBS, 0, 0)]),
    ("neoverse-n1", "-t store --phys-data", [(9, 0x400010003, 0), DUMMY]),
    ("power9", "-t store", [(4, 0x343c0401e0, 0)]),
    ("vm", "-a", [(1, 0, 0)]),
    ("vm", "-a -c 1", [(1, 2, 0)]),
    ("vm", "-a --data-page-size", [(1, 2, 0)]),
    ("skylake", "--source timer -D 5", [(1, 0, 0), DUMMY]),
    ("skylake", "--source software", [(1, 2, 0)]),
    ("skylake", "-e cpu/mem-loads/pp", [(4, 0x1cd, 3)]),
    ("skylake", "-e CPU/ldlat=30,MEM-LOADS/P --ldlat 50", [LOADS]),
    ("skylake", "-e mem-loads:u --ldlat 50", [(4, 0x1cd, 50)]),
    ("skylake", "-e cpu/event=0xd1,umask=0x20,cmask=2,inv/,r1a8:k", [(4, 0x28020d1, 0), (4, 0x1a8, 0)]),
    ("skylake", "-e cpu/r0x1a8,config1=7/,instructions,cpu/instructions/", [(4, 0x1a8, 7), (0, 1, 0), (4, 0xc0, 0)]),
    ("skylake", "-e L1-dcache-load-misses,LLC-stores,branch-misses", [(3, 0x10000, 0), (3, 0x102, 0), (0, 5, 0)]),
    ("skylake", "-e uncore_imc/cas_count_read/,faults/period=5/", [(14, 0x304, 0), (1, 2, 0), DUMMY]),
    ("zen3", "-e cpu/event=0x28f,umask=3/,ibs_op/cnt_ctl=1/", [(4, 0x20000038f, 0), (IBS, 1 << 19, 0)]),
    ("zen3", "-e cycles:pp,r76:p,rc1:p,cycles", [(IBS, 0, 0), (IBS, 0, 0), (IBS, 1 << 19, 0), (0, 0, 0)]),
    ("sapphirerapids", "-e cpu/mem-loads,ldlat=30/", [AUX, LOADS]),
    ("sapphirerapids", "-e r1cd --ldlat 30", [AUX, LOADS]),
    ("sapphirerapids", "-e {cpu/mem-loads-aux/,cpu/mem-loads,ldlat=30/}:P", [AUX, LOADS]),
    ("alderlake", "-e cycles,r3c", [(0, 4 << 32, 0), (0, E_CORE << 32, 0), (4, 0x3c, 0), (E_CORE, 0x3c, 0)]),
    ("alderlake", "-e mem-loads --ldlat 30", [AUX, LOADS, ATOM[0]]),
    ("alderlake", "-e cpu_atom/cycles/", [(0, E_CORE << 32, 0), DUMMY]),
    ("neoverse-n1", "-e arm_spe/load_filter=1/", [(9, 0x200000001, 0), DUMMY]),
    ("power7", "-e cpu/PM_MRK_GRP_CMPL/,pm_mrk_data_from_l2", [(4, 0x40030, 0), (4, 0x1d040, 0)]),
])
def test_options_and_named_events(on, machine, argv, expected):
    assert codes(on(machine, *argv.split()).events) == expected


def test_a_group_becomes_one_for_each_kind_of_core(on):
    events = on("alderlake", "-e", "{cycles,instructions:p}:up").events
    assert column(events, "leader") == [None, "cpu_core/cycles/up", None, "cpu_atom/cycles/up"]
    assert column(events, "cpus") == [P_CORES, P_CORES, E_CORES, E_CORES]
    assert column(events, "precise_ip") == [1, 2, 1, 2]


def test_names_and_sample_fields(on):
    named, timed = on("skylake", "-e", "cpu/event=1,name='a,/\"b',period=9/, cycles/freq=9/", "-g", "--phys-data",
                      "--data-page-size").events
    assert named["name"] == 'a,/"b'
    assert {"CALLCHAIN", "PHYS_ADDR", "DATA_PAGE_SIZE"} <= set(named["sample_type"])
    assert "PERIOD" in timed["sample_type"] and "PERIOD" not in named["sample_type"]


def test_power7_records_mmcra_for_marked_events_only(on):
    events = on("power7", "-e", "r40030,r3003e,PM_CYC,cycles").events
    assert ["REGS_INTR" in fields for fields in column(events, "sample_type")] == [True, True, False, False]


def test_cpus_are_those_online(tmp_path):
    for online, expected in [("0,2,5", [[0, 2], [5]]), (None, [P_CORES, E_CORES]), ("1", [[1]])]:
        tree = fakesys.write(tmp_path / str(online), "meteorlake", online)
        lines = memrec("--dry-run", "--sysfs", tree, "-t", "load").stdout.splitlines()
        assert [json.loads(line)["cpus"] for line in lines] == expected


@pytest.mark.parametrize("machine, argv, message", [
    ("vm", "", "cache simulator"),
    ("guest", "", "no PEBS"),
    ("vm", "-a", "levels are unknown"),
    ("nehalem", "", "no store event"),
    ("ivybridge", "--cpuid GenuineIntel-6-3E", "take turns on one counter"),
    ("zen3", "-c 1000", "the period is 992"),
    ("zen3", "-e cycles:p -c 1000", "the period is 992"),
    ("zen3", "--ldlat 200", "--ldlat has no effect"),
    ("zen3", "-t load", "cannot be limited to loads"),
    ("neoverse-n1", "-c 10", "the period is 1024"),
    ("neoverse-n1", "-g", "no callers"),
])
def test_it_says_where_it_gives_less(on, machine, argv, message):
    assert message in on(machine, *argv.split()).stderr


@pytest.mark.parametrize("machine, argv, message", [
    ("vm", "--source hardware", "no PMU"),
    ("vm", "-e cpu/mem-loads/", "no PMU named 'cpu'"),
    ("absent", "", "not a directory"),
    ("nehalem", "-t store", "no event that samples stores"),
    ("skylake", "--ldlat 2", "3 to 65535"),
    ("skylake", "--ldlat 65536", "3 to 65535"),
    ("zen5", "--ldlat 30", "128 to 2048"),
    ("neoverse-n1", "--ldlat 4096", "1 to 4095"),
    ("neoverse-n1", "-F 99", "-c"),
    ("zen3", "--all-user", "swfilt"),
    ("zen3", "-e cycles:upp", "IBS cannot sample user or kernel mode alone"),
    ("zen3", "-e {cycles,ibs_op//}", "another PMU"),
    ("alderlake", "-e cpu_atom/mem-loads/ -C 0", "none of the CPUs"),
    ("skylake", "-C 8", "not online"),
    ("skylake", "--cpuid skylake", "expected a CPU id"),
    ("skylake", "--all-user --all-kernel", "rule each other out"),
    ("skylake", "-e mem-stores -t load", "samples no loads"),
    ("skylake", "-e cpu/event=0x100/", "the most is 255"),
    ("skylake", "-e cpu/colour=1/", "term 'colour'"),
    ("skylake", "-e cpu/event=x/", "'event' needs a number"),
    ("skylake", "-e cpu/mem-loads,mem-stores/", "both events"),
    ("skylake", "-e cpu/event=1", "character 12"),
    ("skylake", "-e cpu/event=1/z", "character 13"),
    ("skylake", "-e {cycles,{faults}}", "character 9"),
    ("skylake", "-e cycles:pppp", "three times"),
])
def test_refusals(on, machine, argv, message):
    done = on(machine, *argv.split(), status=125)
    assert message in done.stderr and not done.stdout


@needs("pfm", "x86-64")
def test_vendor_names(on):
    done = on("skylake", "--cpuid=GenuineIntel-6-55-4", "-e", "mem_load_retired.l3_miss:pp", "-e",
              "MEM_TRANS_RETIRED.LOAD_LATENCY:ldlat=64:precise=2")
    assert codes(done.events) == [(4, 0x20d1, 0), (4, 0x1cd, 64)]
    assert column(done.events, "precise_ip") == [2, 2]
    assert "need --cpuid" in on("skylake", "-e", "mem_load_retired.l3_miss", status=125).stderr
    assert "MEM_LOAD_RETIRED.L3_MISS" in on("skylake", "--cpuid=GenuineIntel-6-55-4", mode="--list").stdout


def test_list(on):
    listed = on("skylake", mode="--list").stdout
    assert all(word in listed for word in ["cpu/mem-loads,ldlat=30/", "page-faults", "uncore_imc_0/cas_count_read/"])
    assert ".unit" not in listed
    assert "cycles" not in on("vm", mode="--list").stdout


@pytest.mark.parametrize("machine, trace", [
    ("ivybridge", "ivb-2node-rhel6-c9973"), ("ivybridge", "ivb-4node-mem-b"), ("skylake", "cfl-c2c-callchain-a"),
    ("skylake", "cml-c2c-perf6.15"), ("skylake", "skx-2node-ldlat64-wstruct"),
])
def test_the_plan_has_what_perf_opened(on, machine, trace):
    data = shared(f"traces/{trace}.data").read_bytes()
    size, start, length = (int.from_bytes(data[at:at + 8], "little") for at in (16, 24, 32))
    opened = {(int.from_bytes(data[at:at + 4], "little"), int.from_bytes(data[at + 8:at + 16], "little"))
              for at in range(start, start + length, size)} - {DUMMY[:2]}
    assert opened and opened <= {code[:2] for code in codes(on(machine).events)}


@pytest.mark.parametrize("machine", ["sapphirerapids", "alderlake", "zen5", "neoverse-n1"])
@pytest.mark.parametrize("target", ["", "-a"])
def test_a_timer_goes_beside_the_hardware_and_leaves_its_events_alone(on, machine, target):
    options = f"-c 5000 -t load {target}".split()
    both = on(machine, "--source=hardware,timer", "-F", "200", *options).events
    assert [(event["cpus"], event["leader"]) for event in both if event["name"] == "cpu-clock"] == [(ALL, None)]
    assert [event for event in both if event["name"] != "cpu-clock"] == on(machine, *options).events


def test_without_a_pmu_two_runs_are_offered(on):
    stderr = on("vm", "--source=timer,hardware", status=125).stderr
    assert "no PMU" in stderr and "--source timer,sim" in stderr
