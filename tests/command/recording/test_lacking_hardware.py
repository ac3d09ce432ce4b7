"""What memrec says and chooses where the hardware is there in part, on described machines."""

import json
from pathlib import Path

import pytest
from harness import memrec

import fakesys  # on the path that harness sets

PMUS = Path("sys/bus/event_source/devices")


def put(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"{text}\n")


def ask(*argv, status=0):
    return memrec("--sysfs=sys", "--procfs=proc", *argv, status=status)


def planned_pmus(done):
    return [json.loads(line)["pmu"] for line in done.stdout.splitlines()]


@pytest.fixture(autouse=True)
def permissive_kernel(tmp_path):
    put(tmp_path / "proc/sys/kernel/perf_event_paranoid", -1)


@pytest.mark.parametrize("listed", ["", "4-7"])
def test_a_pmu_without_online_cpus_is_not_called_absent(listed):
    fakesys.write("sys", "alderlake", "0-3")
    put(PMUS / "cpu_atom/cpus", listed)
    put(PMUS / "cpu_atom/events/only-here", "event=1")
    for event in "cpu_atom/cycles/", "only-here", "cycles/cpu=cpu_atom/":
        for mode in [], ["--stat"]:
            assert "cpu_atom has no CPU online" in ask("--dry-run", *mode, "-e", event, status=125).stderr
    assert "cpu_atom has no CPU online" in memrec("--sysfs=sys", "--list").stdout
    assert set(planned_pmus(ask("--dry-run"))) == {"cpu_core"}


def test_spe_without_online_cpus():
    fakesys.write("sys", "neoverse-n1")
    put(PMUS / "arm_spe_0/cpumask", "")
    assert "has no CPU online" in ask("--dry-run", "--source=hardware", status=125).stderr


@pytest.mark.parametrize("flags, bios", [("fpu sse2", True), ("fpu hypervisor", False)])
def test_zen_without_ibs_is_sent_to_the_bios_on_bare_metal(flags, bios):
    put(PMUS / "cpu/type", 4)
    put("proc/cpuinfo", f"processor\t: 0\nvendor_id\t: AuthenticAMD\nflags\t\t: {flags}")
    assert ("BIOS" in ask("--check", status=None).stdout) == bios
    assert ("BIOS" in ask("--dry-run").stderr) == bios
    assert ("BIOS" in ask("--dry-run", "--source=hardware", status=125).stderr) == bios


@pytest.mark.parametrize("release, caps, levels", [
    ("5.15.0-91-generic", False, False), ("6.0.19", True, False), ("6.1.0-18-amd64", True, True),
    ("7.0.0", True, True), ("5.14.0-362.el9.x86_64", True, True),
])
def test_auto_takes_ibs_only_where_it_gives_levels(release, caps, levels):
    for name, text in {"cpu/type": 4, "ibs_op/type": 11, "ibs_op/format/cnt_ctl": "config:19"}.items():
        put(PMUS / name, text)
    if caps:
        (PMUS / "ibs_op/caps").mkdir()
    put("proc/sys/kernel/osrelease", release)
    auto, forced = ask("--dry-run", "-a"), ask("--dry-run", "--source=hardware")
    assert (planned_pmus(auto), planned_pmus(forced)) == (["ibs_op" if levels else "software"], ["ibs_op"])
    for said in auto.stderr, forced.stderr, ask("--check", "--source=hardware", status=0 if levels else 125).stdout:
        assert ("before Linux 6.1" in said) != levels
