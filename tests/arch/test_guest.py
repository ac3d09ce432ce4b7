"""The everyday path on another architecture. `run` starts this in the guest, with the workloads compiled."""

import os
import platform
import signal
from collections import Counter
from pathlib import Path

import pytest
from harness import ROOT, memrec, memrep, rows, run, totals, view

PROGRAMS, TRACE = Path("/workloads"), "memrec.data"
WAYS_TO_ADD = sorted(PROGRAMS.glob("atomics*"))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def simulate(*argv, **options):
    """QEMU's POWER9 has a PMU, which never samples. On arm64 memrec must choose the simulator by itself."""
    return memrec(*(["--source=sim"] if platform.machine() == "ppc64le" else []), *argv, **options)


def share(counts, group, value):
    """Of the samples in `group`, those with `value`. `counts` is by both."""
    total = sum(count for (name, _), count in counts.items() if name == group)
    assert total >= 100, counts
    return counts.get((group, value), 0) / total


def test_each_chase_is_served_by_its_level(capsys):
    simulate("-d", PROGRAMS / "levels", timeout=1800)
    counts = {(sym, mem): count for (mem, sym), count in totals(TRACE, "mem,sym").items()}
    levels = {"chase_l1": "L1 hit", "chase_l2": "L2 hit", "chase_l3": "L3 hit", "chase_ram": "Local RAM hit"}
    shares = {function: share(counts, function, level) for function, level in levels.items()}
    with capsys.disabled():
        print(", ".join(f"{function} {part:.1%}" for function, part in shares.items()), end=" ")
    assert min(shares.values()) >= 0.9, counts


def test_the_model_has_the_machines_page_and_line():
    simulate("true")
    info = memrep("info").stdout
    assert f"page={os.sysconf('SC_PAGESIZE') // 1024}K," in info
    assert f"line={128 if platform.machine() == 'ppc64le' else 64}," in info


@pytest.mark.parametrize("program", WAYS_TO_ADD, ids=lambda path: path.name)
def test_an_atomic_counter_is_right_and_contended(program):
    assert simulate("-c", 300, program, 1000000).stdout.split() == ["2000000"] * 4
    counts = totals(TRACE, "var,snoop")
    assert share(counts, "added", "contended") > 0.8
    assert share(counts, "swapped", "contended") > 0.8
    assert share(counts, "own", "contended") == 0
    verdicts = {(row["object"], row["verdict"]) for row in view("c2c")}
    assert verdicts >= {("added", "true sharing"), ("swapped", "true sharing")}


@pytest.mark.parametrize("program", WAYS_TO_ADD, ids=lambda path: path.name)
def test_an_atomic_add_is_one_load_and_one_store_even_if_both_are_sampled(program):
    """A sample makes a system call, which a reservation does not survive."""
    assert simulate("-c", 1, program, 1000, timeout=120).stdout.split() == ["2000"] * 4
    counts = {(row["event"], row["locked"]): int(row["samples"]) for row in rows(TRACE, "locked", "--where=var=own")}
    # An interrupt may cost a store-conditional its reservation, and then the load is made again.
    assert 2000 <= counts["simulated/loads/", "Yes"] < 2100
    assert counts["simulated/stores/", "Yes"] == 2000


def test_call_chains_survive_every_way_out():
    simulate("-g", "-c1", "-t", "store", PROGRAMS / "sim_calls")
    report = [row for row in rows(TRACE, "sym", "-g", "-t", "store", "--where=var=cell") if row["callers"]]
    chains = {row["sym"]: row["callers"].replace(".cold", "").split(" <- ") for row in report}
    assert len(chains) == len(report)
    for function in "after_return", "after_jump", "after_throw", "after_tail_call", "after_signal", "in_child":
        assert chains[function][:2] == ["outer", "main"], function
    assert chains["in_handler"][0] == "handler" and "outer <- main" in " <- ".join(chains["in_handler"])
    assert chains["in_thread"][0] == "worker" and "main" not in chains["in_thread"]
    assert set(chains["in_depth"]) == {"descend"}
    assert set(totals(TRACE, "caller", "--where=sym=outer")) == {"main"}


@pytest.mark.parametrize("source", ["sim", "software"])
def test_heap_blocks_have_their_sites(source):
    memrec("--source", source, "--heap", "-c1", PROGRAMS / "heap_calls", "kinds")
    counts = {site.split(" ")[0]: count for site, count in totals(TRACE, "alloc", "--where=sym=touch").items()}
    # Each block has 1 MiB, and a store in every 512 bytes. Natively malloc has touched its first page.
    most = 2048 if source == "sim" else (1 << 20) // os.sysconf("SC_PAGESIZE")
    for site in "plain", "zeroed", "grown", "on_128", "wrapped", "anonymous", "first_owner", "second_owner":
        assert most - (source == "software") <= counts[site] <= most, counts


@pytest.mark.parametrize("program", ["sim_tasks", "sim_tasks-static"])
def test_threads_and_children_are_followed(program):
    simulate("-c1", "-t", "store", PROGRAMS / program)
    row_of = {row["sym"]: row for row in rows(TRACE, "sym,comm,dso_daddr,pid,tid") if row["samples"] == "20000"}
    for function, memory in [("in_thread", program), ("in_child", program), ("after_exec", program),
                             ("on_heap", "[heap]"), ("on_stack", "[stack]"), ("on_anon", "anon")]:
        assert memory in row_of[function]["dso_daddr"]
    assert row_of["in_thread"]["comm"] == "worker"
    assert row_of["in_child"]["pid"] == row_of["after_exec"]["pid"] != row_of["on_heap"]["pid"]


def test_a_pipeline_of_real_programs_behaves_as_natively():
    argv = ["sh", "-c", "seq 9999 | gzip | sha256sum; exit 3"]
    simulated = simulate(*argv, status=3)
    assert simulated.stdout == run(*argv, status=3).stdout != "", simulated.stderr
    assert totals(TRACE, "comm")["gzip"] > 0


def test_a_program_can_execute_itself_through_proc():
    simulate(PROGRAMS / "sim_feats", "spawn", "/proc/self/exe")
    assert totals(TRACE, "sym,dso")["work", "sim_feats"] > 100


@pytest.mark.parametrize("feat", ["abort", "trap"])
def test_a_crash_is_the_programs_own(feat):
    status = run(PROGRAMS / "sim_feats", feat, status=None).returncode
    assert -status in (signal.SIGABRT, signal.SIGTRAP)
    assert "--source timer" not in simulate(PROGRAMS / "sim_feats", feat, status=status).stderr
    assert totals(TRACE, "sym")["work"] > 100


def test_software_events_have_addresses_and_callers():
    memrec("--source=software", "-g", "-c1", PROGRAMS / "callers")
    assert totals(TRACE, "sym,caller", "--where=var=pages") == {("touch", "often"): 30, ("touch", "seldom"): 10}


on_arm64 = pytest.mark.skipif(platform.machine() != "aarch64", reason="the workload is in arm64's assembly")


def instructions_of(function, trace):
    """{mnemonic: its samples}."""
    counts = Counter()
    for row in view("annotate", function, "-i", trace):
        counts[row["instruction"].split(" ")[0]] += int(row["samples"])
    return counts


@pytest.fixture(scope="module")
def by_perf(tmp_path_factory):
    """memrec keeps no addresses here, as its test of where samples land fails. perf's registers are taken on trust."""
    trace = tmp_path_factory.mktemp("timer") / "perf.data"
    run("perf", "record", "-Bqe", "cpu-clock", "-c", 1000000, "--user-regs", "-o", trace, PROGRAMS / "page_ends")
    return trace


@on_arm64
@pytest.mark.parametrize("function, array, op, kind", [
    ("chase", "chased", "LOAD", "next node"), ("by_index", "indexed", "LOAD", "exact"),
    ("post_index", "walked", "LOAD", "exact"), ("store", "stored", "STORE", "exact")])
def test_a_timers_registers_give_the_address(by_perf, function, array, op, kind):
    found = totals(by_perf, "addr_kind,var,field,op", "-S", function, "--where=activity=user")
    with_address = {key: count for key, count in found.items() if key[0] != "none"}
    assert set(with_address) == {(kind, array, "struct cell.used", op)}
    assert sum(with_address.values()) >= 20


@on_arm64
def test_a_timers_page_faults_have_the_address(by_perf):
    found = totals(by_perf, "addr_kind,var,op", "-S", "fault", "--where=activity=page fault")
    assert found["exact", "fresh", "STORE"] >= max(20, 0.9 * sum(found.values()))


@on_arm64
def test_the_timer_keeps_time_and_the_kernels_part_where_its_rule_fails():
    """An emulator has no slow loads for an interrupt to wait for."""
    assert "no addresses" in memrec("--source=timer", PROGRAMS / "page_ends").stderr
    assert "no addresses" in memrep().stderr
    counts = totals(TRACE, "sym,activity")
    for function in "chase", "by_index", "post_index", "store":
        assert share(counts, function, "user") > 0.7
    assert share(counts, "fault", "page fault") > 0.7
    for function in "getppid", "__kernel_clock_gettime":
        assert counts[function, "system call"] >= 10 + 5 * counts.get((function, "kernel"), 0), counts
    assert instructions_of("fault", TRACE).most_common(1)[0][0] == "strb"
    assert instructions_of("getppid", TRACE)["svc"] == counts["getppid", "system call"]


def test_counting():
    memrec("--stat", "-e", "page-faults", PROGRAMS / "callers")
    assert "page-faults" in memrep("stat").stdout


def test_the_machines_own_compiler_links_the_simulator(tmp_path):
    """Everything else here was cross-compiled. configure's probe is to build the tool."""
    run("scripts/configure", tmp_path / "config.mk", cwd=ROOT, env={**os.environ, "CC": "gcc", "WERROR": "1"},
        timeout=1800)
    assert "-DHAVE_VALGRIND=1" in (tmp_path / "config.mk").read_text()
