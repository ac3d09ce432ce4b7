"""The report of `make check-levels`, with a stand-in for memrec's recording."""

import os
import platform
import shlex
from pathlib import Path

import pytest
from harness import BUILD, MEMREC, TOOLS, build, run
from perfdata import Writer, data_src, symbols

import fakesys  # on the path that harness sets

BASE = 0x10000000
LOOPS = {"chase_l1": ("L1", 5), "chase_l2": ("L2", 14), "chase_l3": ("L3", 50), "chase_ram": ("RAM", 300)}


@pytest.fixture
def check_levels(tmp_path):
    """Gives the report for a machine on which a shell command takes the recording's place."""
    folder = tmp_path / "a secret folder"
    folder.mkdir()
    (folder / "memrep").symlink_to(BUILD / "memrep")

    def check(machine, recording, status):
        real = shlex.join([str(MEMREC), "--sysfs", str(fakesys.write(tmp_path / "sys", machine))])
        (folder / "memrec").write_text(
            f'#!/bin/sh\ncase "$*" in *examples/levels) {recording};; *) {real} "$@";; esac\n')
        (folder / "memrec").chmod(0o755)
        assert "levels-report.txt" in run(TOOLS / "check-levels", folder, status=status).stdout
        report = (folder / "levels-report.txt").read_text()
        assert "secret" not in report and str(tmp_path) not in report and len(report) < 20000
        assert platform.machine() in report and "$ ./memrec --version\nmemrec " in report
        return report
    return check


def test_it_has_the_raw_words_and_latencies_of_each_loop(check_levels, tmp_path):
    Path("p.c").write_text("".join(f"int {name}(int *p) {{ return p[{cycles}]; }}\n"
                                   for name, (_, cycles) in LOOPS.items()) + "int main(void) { return 0; }\n")
    program = build(Path("p.c").resolve(), tmp_path, "-pie")
    with Writer(tmp_path / "made", [("cpu/mem-loads/", 0x1cd)]) as w:
        w.mmap_elf(1, 7, BASE, str(program))
        for name, (level, cycles) in LOOPS.items():
            address = BASE + symbols(program)[name][0]
            for weight in [cycles] * 11 + [1000]:
                w.sample(9, 7, 7, address, 0x1000, data_src(level), weight=weight)
    report = check_levels("skylake", f"cp {shlex.quote(str(tmp_path / 'made'))} levels.data", 0)
    assert '"config": "0x1cd"' in report and "--ldlat=3" in report and report.count("\n# ok ") == 4
    assert f"data_src {data_src('L2'):#x} (L2 hit): 12 samples\n    weight 8-15:11 512-1023:1\n" in report


def test_a_failed_recording_leaves_its_messages_without_names(check_levels):
    said = "cannot use $PWD/x or /srv/secret/y on $(uname -n), see /proc/sys/kernel"
    report = check_levels("skylake", f'echo "{said}" >&2; exit 125', 125)
    host = "root" if os.uname().nodename == "root" else "NAME"
    assert f"cannot use PATH or PATH on {host}, see /proc/sys/kernel\nexit status 125" in report


def test_a_machine_without_a_pmu_has_a_report_too(check_levels):
    assert "this machine has no PMU" in check_levels("vm", "false", 125)
