"""Names for a perf.data's kernel, modules and generated code, and when there must be none."""

import os
from pathlib import Path

import pytest
from harness import WORKLOADS, build, memrep, run, totals
from perfdata import Writer

PID, L1_HIT, KERNEL_MODE = 700, 0x142, 1
LINKED, LOADED, MODULE, DIRECT_MAP = 0xFFFFFFFF81000000, 0xFFFFFFFF9A200000, 0xFFFFFFFFC0100000, 0xFFFF888000001000
BUILD_ID = "12" * 20
LIST = f"""\
{LINKED:x} T _text
{LINKED + 0x100:x} T schedule
{LINKED + 0x200:x} t helper
{LINKED + 0x300:x} T _etext
{LINKED + 0x2000:x} D __start_rodata
{LINKED + 0x4000:x} B jiffies
{LINKED + 0x4008:x} B _end
{MODULE:x} t hid_probe\t[usb_hid]
{MODULE + 0x20000:x} t moved_probe\t[moved]
"""


@pytest.fixture(autouse=True)
def own_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


def map_kernel(w, name, start, size, offset, build_id):
    body = w.pack("IIQQQB3x20sII", 2**32 - 1, 0, start, size, offset, 20, bytes.fromhex(build_id), 5, 2)
    w._sideband(10, KERNEL_MODE | 1 << 14, body + name.encode().ljust(64, b"\0"), 0, 0, 0)


def kernel_trace(places, name="perf.data", text=LOADED, build_id=BUILD_ID):
    with Writer(name, [("cpu/mem-loads/P", 0x1CD)]) as w:
        if text:
            map_kernel(w, "[kernel.kallsyms]_text", text, 0x2000, text, build_id)
            map_kernel(w, "/lib/modules/6.12.0/usb-hid.ko.xz", MODULE, 0x1000, 0, "34" * 20)
            map_kernel(w, "[moved]", MODULE + 0x10000, 0x1000, 0, "56" * 20)
        for ip, addr in places:
            w.record(9, KERNEL_MODE, w.pack("QQIIQQIIQQQ", 1, ip, PID, PID, 1000, addr, 0, 0, 1, 5, L1_HIT))
    return name


def names(trace, key, *argv):
    return {name for name in totals(trace, key, *argv) if name.isidentifier()}


@pytest.mark.parametrize("cached", [False, True])
def test_a_list_from_another_boot_is_relocated(cached):
    path = Path(f".debug/.build-id/12/{BUILD_ID[2:]}/kallsyms" if cached else "list")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(LIST)
    options = [] if cached else ["--kallsyms", path]
    trace = kernel_trace([(LOADED + 0x1FF, LOADED + 0x4004), (LOADED + 0x300, LOADED + 0x2010),
                          (MODULE + 8, DIRECT_MAP), (MODULE + 0x10008, LOADED + 0x4008)])
    assert names(trace, "sym", *options) == {"schedule", "hid_probe"}
    assert totals(trace, "var", *options)["jiffies"] == 1 and names(trace, "var", *options) == {"jiffies"}
    assert any(f"{LOADED + 0x300:x}" in name for name in totals(trace, "symoff", *options))
    assert "module moved" in memrep("--sort=sym", *options).stderr


def test_boots_of_one_kernel_merge():
    Path("list").write_text(LIST)
    first, second = (kernel_trace([(text + 0x100, 0)], f"{text}.data", text) for text in (LINKED, LOADED))
    assert totals(first, "sym", "-i", second, "--kallsyms=list") == {"schedule": 2}


@pytest.mark.parametrize("options, reason", [([], "not the one that runs here"),
                                             (["--kallsyms=/proc/kallsyms"], "not of the recorded kernel"),
                                             (["--kallsyms=zeros"], "kptr_restrict"),
                                             (["--kallsyms=wide"], "iconv -f UTF-16")])
def test_another_kernel_gets_no_names(options, reason):
    Path("wide").write_text(LIST, encoding="utf-16")
    Path("zeros").write_text("0000000000000000 T _text\n0000000000000000 T schedule\n")
    trace = kernel_trace([(LINKED + 0x1100, 0)], text=LINKED)
    assert not names(trace, "sym", *options)
    assert memrep("--sort=sym", *options).stderr.count(reason) == 1


def test_without_a_mapping_the_kernel_is_still_the_dso():
    Path("list").write_text(LIST)
    trace = kernel_trace([(LINKED + 0x100, 0)], text=None)
    assert totals(trace, "dso") == {"[kernel.kallsyms]": 1}
    assert not names(trace, "sym")
    assert names(trace, "sym", "--kallsyms=list") == {"schedule"}


def test_a_vmlinux_is_checked_and_relocated():
    image = build(WORKLOADS / "globals.c", Path.cwd(), "-Wl,--defsym=_text=_init", f"-Wl,--build-id=0x{BUILD_ID}")
    at = {line.split()[2]: int(line.split()[0], 16) for line in run("nm", "--defined-only", image).stdout.splitlines()}
    places = [(at["main"] - at["_text"] + LOADED, at["huge"] + (1 << 20) - at["_text"] + LOADED)]
    assert totals(kernel_trace(places), "sym,var", "--vmlinux", image) == {("main", "huge"): 1}
    assert not names(kernel_trace(places, build_id="ab" * 20), "sym", "--vmlinux", image)
    assert "not the recorded kernel" in memrep("--sort=sym", "--vmlinux", image).stderr


def jit_trace(pid, offsets):
    with Writer("perf.data", [("cpu/mem-loads/P", 0x1CD)]) as w:
        w.mmap(1, pid, 0x10000, 0x1000, 0, "//anon", 7)
        w.fork(2, pid + 1, pid + 1, pid)
        for offset in offsets:
            w.sample(10, pid + 1, pid + 1, 0x10000 + offset, 0, L1_HIT)
    return "perf.data"


def test_reused_code_has_all_its_names():
    os.mkdir("tmp")
    Path(f"tmp/perf-{PID}.map").write_bytes(b"10010 10 gone\n0x10000 0x100 old one\r\nnonsense\n10000 zz bad\n"
                                            b"10000 -1 bad\n10000 10\n\xff\0\n10080 10 Foo::bar(int) a@b")
    trace = jit_trace(PID, [0, 0x10, 0x80, 0x90, 0x100])
    found = totals(trace, "sym", "--symfs=.")
    assert found == {"old one": 2, "{old one|gone}": 1, "{Foo::bar(int) a@b|old one}": 1, "": 1}


def test_a_repeated_entry_is_no_doubt_and_many_names_are_cut_short():
    os.mkdir("tmp")
    Path(f"tmp/perf-{PID}.map").write_text("10000 10 same\n" * 1000 + "10000 8 same\n" +
                                           "".join(f"10020 10 {name}\n" for name in "abcd"))
    assert totals(jit_trace(PID, [0, 0x20]), "sym", "--symfs=.") == {"same": 1, "{d|c|b|...}": 1}


def test_a_jit_map_must_be_a_regular_file():
    os.mkdir("tmp")
    os.mkfifo(f"tmp/perf-{PID}.map")
    assert totals(jit_trace(PID, [0]), "dso", "--symfs=.") == {"anon": 1}


def test_a_local_jit_map_must_fit_another_hosts_process():
    path, trace = Path(f"/tmp/perf-{os.getpid()}.map"), jit_trace(os.getpid(), [0])
    try:
        path.write_text("10000 10 copied\n")
        assert names(trace, "sym") == {"copied"}
        path.write_text("10000 10 stale\n7f0000000000 10 elsewhere\n")
        assert not names(trace, "sym")
    finally:
        path.unlink()
