"""Real recordings keep the right names, whatever happens to the address space or to the files."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import WORKLOADS, build, memrec, memrep, record_in_steps, sampled, totals
from machine import need, needs

pytestmark = pytest.mark.once
SOFTWARE, SIMULATOR = ("--source=software", "-c1"), ("--source=sim", "-c1", "-tstore")
PAGES = 32
OWN = {("after_split", "split"): PAGES, ("in_child", "inherited"): PAGES}


def usable(source):
    need("valgrind" if source == SIMULATOR else "perf-events")
    return source


@pytest.fixture(params=[SOFTWARE, SIMULATOR], ids=["perf", "sim"])
def source(request):
    return usable(request.param)


@pytest.fixture
def unshare():
    need("namespaces")
    return ["unshare", "-Urm"]


def remap(name, *flags):
    return build(WORKLOADS / "remap.c", Path.cwd(), *flags, "-ldl", name=name)


def after_runs(*counts, name="program"):
    """Steps that wait for memrec to have seen so many runs of remap.c, which forks once."""
    return [sampled("comm", name, 2 * count) for count in counts]


def assert_found(expected, keys="sym,var"):
    """Huge pages make page faults fewer, so a count is an upper limit."""
    found = totals("memrec.data", keys)
    assert all(0 < found.get(key, 0) <= count for key, count in expected.items()), found


def test_names_follow_the_address_space(source):
    libraries = [remap(f"lib{n}.so", "-shared", "-fPIC", f"-DLIBRARY=in_{n}", f"-DVARIABLE=of_{n}") for n in "ab"]
    done = memrec(*source, "sh", "-c", 'exec "$@"', "sh", remap("program"), *libraries)
    assert len(set(done.stdout.split())) == 1, "both libraries must have had the same address"
    for library in libraries:
        library.unlink()
    assert_found({**OWN, ("in_a", "of_a"): PAGES, ("in_b", "of_b"): PAGES})
    assert_found({("under", "anon"): PAGES, ("over", "backing"): PAGES}, "sym,dso_daddr")
    assert not {("in_a", "of_b"), ("in_b", "of_a")} & set(totals("memrec.data", "sym,var"))


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("replace", ["rm program; cp second program", "cp second program"])
def test_a_program_rebuilt_during_the_recording(build_id, replace):
    remap("program", f"-Wl,--build-id={build_id}")
    remap("second", f"-Wl,--build-id={build_id}", "-Dafter_split=renamed", "-Dsplit=moved", "-O2")
    script = f"./program; read x; {replace}; ./program; read x; rm program second"
    record_in_steps(*usable(SOFTWARE), "sh", "-c", script, steps=after_runs(1, 2))
    assert_found({("after_split", "split"): PAGES, ("renamed", "moved"): PAGES})


def test_each_version_without_a_build_id_has_its_own_number():
    remap("model", "-Wl,--build-id=none")
    script = "for i in 1 2 3 4; do rm -f app; cp model app; ./app; read x; done"
    record_in_steps(*usable(SOFTWARE), "sh", "-c", script, steps=after_runs(1, 2, 3, 4, name="app"))
    found = {dso for dso in totals("memrec.data", "dso") if dso.startswith("app")}
    assert found == {"app", "app (2)", "app (3)", "app (4)"}


def test_a_program_too_large_to_copy_is_known_again_until_it_changes():
    for name, flags in ("program", []), ("second", ["-Dafter_split=renamed", "-Dsplit=moved"]):
        os.truncate(remap(name, *flags), 9 << 20)
    script = "./program; ./program; read x; cp second program; ./program; ./program; read x"
    record_in_steps(*usable(SOFTWARE), "sh", "-c", script, steps=after_runs(2, 4))
    assert_found({("renamed", "moved"): 2 * PAGES})


@pytest.fixture
def inside(unshare):
    """The start of a command that runs a script where inner/program is not what it is outside."""
    os.mkdir("inner")
    remap("program", "-static", "-Wl,--build-id=none", "-DWAITS")
    remap("inner/program", "-Dafter_split=impostor", "-Wl,--build-id=none")
    return [*unshare, "sh", "-c", 'PATH=$PATH:/usr/sbin; mount -t tmpfs none inner; cp program inner; eval "$0"']


def test_a_program_that_has_ended_in_a_namespace(source, inside):
    record_in_steps(*source, *inside, "inner/program </dev/null; read x", steps=after_runs(1))
    assert "impostor" not in totals("memrec.data", "sym")
    assert_found(OWN)


def test_a_program_in_a_chroot(inside):
    record_in_steps(*usable(SOFTWARE), *inside, "chroot inner /program", steps=after_runs(1))
    assert_found(OWN)


def test_a_chroot_that_is_gone_before_memrec_looks(inside):
    memrec(*usable(SOFTWARE), *inside, "kill -STOP $PPID; chroot inner /program; kill -CONT $PPID", input="")
    assert not {"impostor", "after_split"} & set(totals("memrec.data", "sym"))
    assert "came too late" in memrep("--sort=sym").stderr


def test_attaching_to_a_process_in_a_namespace(inside):
    usable(SOFTWARE)
    with subprocess.Popen([*inside, "echo; read x; inner/program </dev/null"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        memrec(*SOFTWARE, "-p", target.pid, "sh", "-c", f"echo >/proc/{target.pid}/fd/0; exec sleep 1000")
    assert_found(OWN)


def test_a_jit_map_and_the_vdso_are_saved():
    program = build(WORKLOADS / "made_code.c", Path.cwd())
    os.remove(record_in_steps(*usable(SOFTWARE), program, steps=[sampled("var", "area")]).strip())
    assert_found({("made at run time@1", "area"): PAGES})
    os.remove(memrec("-e", "page-faults", "-e", "cpu-clock", "-c", "20000", program, input="").stdout.strip())
    assert any(dso == "[vdso]" and "clock_gettime" in sym for dso, sym in totals("memrec.data", "dso,sym"))


def test_a_jit_map_inside_a_namespace(unshare):
    build(WORKLOADS / "made_code.c", Path.cwd())
    record_in_steps(*usable(SOFTWARE), *unshare, "-pf", "sh", "-c", "mount -c -t tmpfs none /tmp; ./made_code",
                    steps=[sampled("var", "area")])
    assert_found({("made at run time@1", "area"): PAGES})


@needs("kernel-sampling", "kernel-addresses")
def test_kernel_functions_are_saved():
    memrec(*usable(SOFTWARE), "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=1")
    listed = Path("/proc/kallsyms").read_text().splitlines()
    found = {sym for dso, sym in totals("memrec.data", "dso,sym", "--kallsyms=/dev/null") if dso == "[kernel.kallsyms]"}
    assert found and found <= {line.split()[2] for line in listed}
