"""Programs that are beyond plain Valgrind: they run under the simulator, or memrec stops with the cause."""

import pytest
from harness import WORKLOADS, build, rows, simulate
from machine import needs

pytestmark = [needs("valgrind"), pytest.mark.once]
on_x86 = needs("x86-64")  # for the size of its address space, and its compiler's flags

SOURCE = WORKLOADS / "sim_limits.c"
AS_CHILD = ["sh", "-c", '"$@"; true', "sh"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def limits(tmp_path_factory):
    return build(SOURCE, tmp_path_factory.mktemp("limits"))


def touched(key):
    """What `key` says of the stores of touch()."""
    return {row[key] for row in rows("memrec.data", f"sym,{key}", "-t", "store") if row["sym"] == "touch"}


@pytest.mark.parametrize("feat", [pytest.param("ring", marks=needs("io-uring")), "lock"])
def test_a_thread_can_wait_for_another_in_the_kernel(limits, feat):
    assert simulate(limits, feat).stdout == "done\n"


@on_x86
def test_terabytes_can_be_reserved(limits):
    assert simulate(limits, "reserve").stdout == "done\n"
    assert len(touched("symbol_daddr")) == 4


def test_60000_mappings(limits):
    assert simulate(limits, "many").stdout == "done\n"
    assert ["pages" in name for name in touched("dso_daddr")] == [True]


def test_the_simulator_knows_what_is_mapped_after_random_changes(limits):
    assert simulate(limits, "shuffle").stdout == "done\n"


@on_x86
@needs("valgrind-pie", "overcommit")
@pytest.mark.parametrize("flags, parent", [(["-pie", "-fpie"], []), (["-no-pie", "-fno-pie"], AS_CHILD)],
                         ids=["pie", "fixed child"])
def test_gigabytes_of_static_data(tmp_path, flags, parent):
    program = build(SOURCE, tmp_path, "-DSTATIC_SIZE=(4200UL << 20)", "-mcmodel=medium", *flags)
    assert simulate(*parent, program, "statics").stdout == "done\n"
    assert ["grid" in name for name in touched("symbol_daddr")] == [True]


@on_x86
@pytest.mark.parametrize("parent", [[], AS_CHILD], ids=["command", "child"])
def test_static_data_that_cannot_fit_is_125_with_cause_and_remedy(tmp_path, parent):
    program = build(SOURCE, tmp_path, "-DSTATIC_SIZE=(70UL << 30)", "-mcmodel=medium")
    stderr = simulate("-q", *parent, program, status=125).stderr
    assert "static data" in stderr and "--source timer" in stderr


def test_a_refused_fixed_mapping_is_explained(limits):
    stderr = simulate(limits, "overlay", status=None).stderr
    assert "refused a mapping" in stderr and "--source timer" in stderr
