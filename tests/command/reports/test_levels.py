"""Levels and latencies of each architecture, on synthetic perf.data files whose answers are known."""

import json
import re

import pytest
from harness import TOOLS, build, memrep, rows, run, totals
from perfdata import COMMON, REGS_INTR, Writer, symbols

MARKED, NOTHING, BASE = [("cpu/PM_MRK_GRP_CMPL/", 0x40030)], 0x1E05080021, 0x10000000


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    run(TOOLS / "mkcases", folder)
    return folder


def test_every_case_gives_its_rows(cases):
    for name, case in json.loads((cases / "expected.json").read_text()).items():
        found = {}
        for label, samples in totals(cases / name, case["sort"]).items():
            label = re.sub(r"( \(\d hops?\))? hit$", "", label)
            found[label] = found.get(label, 0) + samples
        assert found == case["samples"], name


def test_hybrid_has_a_retire_latency_and_losses(cases):
    assert [row["retire_lat"] for row in rows(cases / "hybrid.data", "retire_lat")] == ["12"]
    for argv in ([], ["--sort=mem"], ["--sort=mem", "--format=csv"], ["-D"]):
        done = memrep("-i", cases / "hybrid.data", *argv)
        assert "77 lost samples" in done.stdout + done.stderr


def test_power7_sources_and_hitm(cases):
    found = set(totals(cases / "power7-mainline.data", "source,snoop"))
    assert {source for source, snoop in found if snoop == "HitM"} == {"L21_MOD", "L31_MOD", "RL2L3_MOD", "DL2L3_MOD"}
    assert {"L2", "L3", "LMEM", "RMEM", "DMEM", "N/A"} < {source for source, _ in found}


def test_power7_reads_the_instruction_when_nothing_missed(tmp_path):
    words = {"a_load": "0xe8,0x64,0,0", "a_store": "0xf8,0x64,0,0", "an_add": "0x7c,0x64,0x2a,0x14"}
    (tmp_path / "p.c").write_text("int main(void) { return 0; }\n" + "".join(
        f'__asm__(".text; .balign 4; .type {name},@function; {name}: .byte {data}; .size {name},4");\n'
        for name, data in words.items()))
    program = build(tmp_path / "p.c", tmp_path, "-pie")

    def write(cpuid):
        with Writer(tmp_path / "t", MARKED, sample_type=COMMON | REGS_INTR, regs_intr=1 << 44, big_endian=True,
                    arch="ppc64", cpuid=cpuid) as w:
            w.mmap_elf(1, 7, BASE, str(program))
            for name in words:
                w.sample(9, 7, 7, BASE + symbols(program)[name][0], 2**64 - 1, NOTHING, regs=[1])
        return tmp_path / "t"

    assert totals(write("77,256"), "mem") == {"N/A": 3}  # POWER8's MMCRA means something else
    assert set(totals(write("63,513"), "sym,op,mem,symbol_daddr")) == {
        ("a_load", "LOAD", "L1 hit", ""), ("a_store", "STORE", "N/A", ""), ("an_add", "N/A", "N/A", "")}
    program.unlink()
    assert totals(tmp_path / "t", "mem") == {"N/A": 3}


@pytest.mark.parametrize("arch, retire, stage", [("x86_64", "9", ""), ("ppc64le", "", "9"), ("aarch64", "", "")])
def test_weights_are_named_by_the_files_architecture(tmp_path, arch, retire, stage):
    with Writer(tmp_path / "t", MARKED, arch=arch) as w:
        w.sample(1, 7, 7, 1, 1, 0x442, weight=14, ins_lat=20, var3=9)
    (by_key,) = rows(tmp_path / "t", "local_weight,ins_lat,local_ins_lat,retire_lat,p_stage_cyc")
    assert [by_key[key] for key in ("local_weight", "ins_lat", "local_ins_lat", "retire_lat", "p_stage_cyc")] == [
        "14", "20", "20", retire, stage]
    (row,) = rows(tmp_path / "t", "mem", "--fields=weight_p90,ins_lat,ins_lat_max,retire_lat_median,p_stage_cyc_p99")
    assert list(row.values())[5:] == ["14", "20.00", "20", retire, stage]


def test_instructions_that_access_no_memory_dilute_no_share(tmp_path):
    with Writer(tmp_path / "t", [("ibs_op//", 0)], cpuid="AuthenticAMD,25,1,1") as w:
        for src, weight in [(0x142, 0)] * 3 + [(0x1042, 300)] + [(NOTHING, 0)] * 6:
            w.sample(1, 7, 7, 1, 0, src, weight=weight)
    (row,) = rows(tmp_path / "t", "pid", "--fields=l1,ram,mean")
    assert (row["l1"], row["ram"], row["mean"]) == ("75.00", "25.00", "300.00")
    assert re.search(r"^L1 hit +3 +75.00%", memrep("-i", tmp_path / "t").stdout, re.M)


@pytest.mark.parametrize("options, cause", [
    ({}, "the CPU gave none"),
    ({"pmu": (11, "ibs_op"), "cpuid": "AuthenticAMD,25,1,1"}, "only from Linux 6.1"),
    ({"pmu": (1, "software")}, "from a PMU or the simulator"),
])
def test_samples_without_a_level_get_the_cause_that_fits_their_source(tmp_path, options, cause):
    with Writer(tmp_path / "t", [("event", 2)], **options) as w:
        w.sample(9, 7, 7, BASE, BASE, NOTHING)
    assert cause in " ".join(memrep("-i", tmp_path / "t").stdout.split())
    assert cause in memrep("html", "-i", tmp_path / "t", "-o", "-").stdout
