"""Stalls recovered from the user registers in a perf.data, and the recovery beside single-stepping."""

import json
import struct
from pathlib import Path

import native
import perfstream as ps
import pytest
from harness import BUILD, ROOT, build, memrep, run, totals
from machine import needs
from perfdata import IDENTIFIER, IP, PERIOD, TID, TIME, segments

pytestmark = needs("x86-64", "zydis")

BASE, DATA, SECRET, KERNEL_IP = 0x550000000000, 0x7F0000000000, 0x5EC2E75EC2E7, 0xFFFFFFFF81000000
CALLCHAIN, REGS_USER, PRECISE = 1 << 5, 1 << 12, 2 << 15
REGISTERS = "ax bx cx dx si di bp sp ip flags cs ss r8 r9 r10 r11 r12 r13 r14 r15".split()
MASK, RESUMED, LESS = 0xFF0FFF, 1 << 16, 0x81
KERNEL, USER = 1, 2
IN_KERNEL, IN_USER = 2**64 - 128, 2**64 - 512
RUNNING, FAULT, SYSTEM_CALL, OTHER = range(4)
COLUMNS = {"ip": 0, "mode": 6, "addr": 7, "data_src": 10, "size": 15, "exact": 18, "kind": 19, "activity": 20}


@pytest.fixture(scope="module", params=["--strip-symbol=at_*", "--strip-all"])
def program(request, tmp_path_factory):
    """The program, and where its labels are mapped."""
    path = build(ROOT / "tests/workloads/stall_sites.S", tmp_path_factory.mktemp("sites"), "-pie")
    listed = [line.split() for line in run("nm", "--defined-only", path).stdout.splitlines()]
    run("strip", "--wildcard", request.param, path)
    return path, {name[3:]: BASE + int(address, 16) for address, _, name in listed if name.startswith("at_")}


def sample(ip, mode=USER, abi=2, pid=7, **registers):
    registers = {"bx": DATA, "r15": SECRET, "ip": ip, **registers}
    chain = [IN_KERNEL, KERNEL_IP] * (mode == KERNEL) + [IN_USER, ip, BASE + 5] * bool(abi)
    values = [registers.get(name, 0) for name in REGISTERS] if abi else []
    return ps.record(9, ps.words(1, ip if mode == USER else KERNEL_IP, pid << 32 | pid, 9, 1000, len(chain), *chain,
                                 abi, *values), misc=mode)


def text(string):
    return struct.pack("<I", 16) + string.encode().ljust(16, b"\0")


def write(path, samples, kind=ps.SOFTWARE, flags=0, features=None):
    attr, ids = ps.event([1], 0, kind, 1000, IDENTIFIER | IP | TID | TIME | PERIOD | CALLCHAIN | REGS_USER, flags=flags)
    offset, vaddr, size, _, _ = next(segment for segment in segments(path) if "E" in segment[4])
    name = bytes(path) + bytes(8 - len(bytes(path)) % 8)
    mapping = ps.record(1, ps.words(7 << 32 | 7, BASE + vaddr, size, offset) + name, misc=USER)
    Path("perf.data").write_bytes(ps.file_form([(attr[:80] + ps.words(MASK) + attr[88:], ids)],
                                               mapping + b"".join(samples), {6: text("x86_64"), **(features or {})}))


def exported(kind):
    memrep("export", "-i", "perf.data", "--to", "memrec", "-o", "memrec.data")
    return [chunk["columns"] for chunk in native.chunks(Path("memrec.data").read_bytes()) if chunk["kind"] == kind]


def test_each_sample_goes_to_its_instruction(program):
    path, at = program

    def blamed(label, addr=0, activity=RUNNING):
        return {"ip": at[label], "mode": USER, "exact": 1, "addr": addr, "kind": int(addr > 0), "activity": activity}

    def stays(label, activity=RUNNING):
        return {**blamed(label, activity=activity), "exact": 0}

    cases = [
        (sample(at["store"]), {**blamed("load", DATA + 8), "size": 8, "data_src": 0x1E04080022}),
        (sample(at["syscall"]), {**blamed("store", DATA), "size": 4, "data_src": 0x1E06080026}),
        (sample(at["store"], KERNEL, flags=RESUMED), blamed("store", DATA, FAULT)),
        (sample(at["store"], flags=RESUMED), blamed("store", DATA, FAULT)),
        (sample(at["call"], KERNEL, flags=RESUMED, sp=DATA), blamed("call", DATA - 8, FAULT)),
        (sample(at["store"], KERNEL, flags=RESUMED, bx=2**64 - 1), blamed("store", 0, FAULT)),
        (sample(at["call"], KERNEL, cx=at["call"]), blamed("syscall", 0, SYSTEM_CALL)),
        (sample(at["store"], KERNEL), stays("store", OTHER)),
        (sample(at["repeat"], flags=RESUMED, cx=9, di=DATA), blamed("repeat", DATA)),
        (sample(at["load"]), stays("load")),
        (sample(at["return"]), stays("return")),
        (sample(at["store"], abi=1), stays("store")),
        # The cold part jumps back to here, unless the flags show that it was not entered.
        (sample(at["join"], dx=30, flags=LESS), blamed("hot", DATA)),
        (sample(at["join"], dx=32), stays("join")),
        # A case is entered from the one before, or through the table.
        (sample(at["second_case"]), blamed("first_case", DATA + 16)),
        (sample(at["second_case"], dx=at["second_case"], si=at["table"]), blamed("dispatch")),
        (sample(at["repeat"], dx=at["third_case"], si=at["table"]), blamed("third_case")),
        (sample(0, KERNEL, abi=0, pid=2), {"ip": KERNEL_IP, "mode": KERNEL, "exact": 0, "activity": OTHER}),
    ]
    idle = sample(0, KERNEL, abi=0, pid=0)
    write(path, [idle] + [record for record, _ in cases])
    columns, = exported(0)
    assert len(columns[0]) == len(cases)
    for row, (_, expected) in enumerate(cases):
        assert {name: columns[COLUMNS[name]][row] for name in expected} == expected, row
    assert list(columns[63][6:9]) == [IN_USER, at["store"], BASE + 5]
    assert not any(SECRET in values for values in columns.values())
    for trace in "perf.data", "memrec.data":
        assert totals(trace, "activity") == {"user": 11, "page fault": 4, "system call": 1, "kernel": 2}


@pytest.mark.parametrize("flags, ip", [(0, "load"), (PRECISE, "store")])
def test_only_plain_cycles_get_addresses(program, flags, ip):
    path, at = program
    write(path, [sample(at["store"])], ps.HARDWARE, flags)
    columns, = exported(0)
    assert list(columns[0]) == [at[ip]] and list(columns.get(7, [])) == ([] if flags else [DATA + 8])
    report = memrep("-i", "perf.data").stdout
    assert "hardware samples" in report and "CPU time" not in report


def test_cache_sizes_come_from_the_header(program):
    path, at = program
    caches = [(1, "Instruction", "64K"), (1, "Data", "48K"), (1, "Data", "32K"), (2, "Unified", "2048K")]
    listed = b"".join(struct.pack("<4I", level, 64, 1, 1) + text(kind) + text(size) + text("0")
                      for level, kind, size in caches)
    write(path, [sample(at["store"])], features={20: struct.pack("<II", 1, len(caches)) + listed})
    machine = exported(2)[0]
    assert [values[0] for values in machine.values()][-2:] == [48 << 10, 2 << 20]


@needs("ptrace")
def test_addresses_agree_with_single_stepping(tmp_path):
    work = build(ROOT / "tests/workloads/mixed_work.c", tmp_path, "-O2")
    done = run(BUILD / "steps", "-v", "-w", 20, "-b", 3, "-n", 2000, work)
    found = json.loads(done.stdout)
    assert found["steps"] == 6000 and found["exact"] > 0.8 * found["memory"] > 600, done.stdout
    assert found["exact_agree"] >= 0.999 * found["exact"], done.stderr
