"""Synthetic traces of real programs."""

import os
import platform
import random
import re

from harness import WORKLOADS, build, run  # which lets the next two be found
import native
from perfdata import Writer, data_src, segments, symbols

PID, BASE, L1_HIT = 700, 0x555500000000, 0x142


def trace_of(program, only_code=False):
    """A trace with one sample for each place that the program prints, and the rows that it must give."""
    places, maps = run(program).stdout.split("\n\n")
    trace, expected = program.with_suffix(".data"), {}
    with Writer(str(trace), [("cpu/mem-loads/P", 0x1CD)]) as w:
        w.comm(1, PID, PID, "globals", exec_=True)
        for time, line in enumerate(maps.splitlines(), 2):
            addresses, access, offset, _, _, *path = line.split(maxsplit=5)
            start, end = (int(address, 16) for address in addresses.split("-"))
            prot = 1 | ("w" in access) << 1 | ("x" in access) << 2
            if "x" in access or not only_code:
                w.mmap(time, PID, start, end - start, int(offset, 16), path[0] if path else "//anon", prot)
        for function, ip, variable, addr in map(str.split, places.splitlines()):
            w.sample(1000, PID, PID, int(ip, 16) + 1, int(addr, 16), L1_HIT, weight=5)
            expected[function, variable] = 1
    return trace, expected


def build_id(program):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]


def sampled_at(program, addresses, data=0, mapped=None, identified=False):
    """A trace with a sample at each of a position-independent program's own addresses."""
    trace = program.with_suffix(".data")
    with Writer(str(trace), [("cpu/mem-loads/P", 0x1CD)]) as w:
        for offset, vaddr, size, _, flags in segments(program):
            if "E" not in flags:
                continue
            start, end = vaddr & ~4095, (vaddr + size + 4095) & ~4095
            name = os.fsencode(mapped or program)
            identity = b"\x14\0\0\0" + bytes.fromhex(build_id(program)) if identified else bytes(24)
            body = w.pack("IIQQQ", PID, PID, BASE + start, end - start, offset & ~4095) + identity + w.pack("II", 5, 2)
            body += name.ljust(len(name) // 8 * 8 + 8, b"\0") + w.pack("IIQIIQ", PID, PID, 1, 0, 0, 1)
            w.record(10, 0x4002 if identified else 2, body)
        for address in addresses:
            w.sample(1000, PID, PID, BASE + address, BASE + data, L1_HIT, weight=5)
    return trace


CACHES = {"l1_size": 32 << 10, "l2_size": 512 << 10, "l3_size": 32 << 20}
TIMER = {"name": "cpu-clock", "provenance": 4, "type": 1, "frequency": 1000}
SIMULATED = {"name": "simulated/loads/", "provenance": 3, "period": 3000}
LOAD, STORE, NO_ACCESS = 0x1E05080022, 0x1E05080024, 0x1E05080021  # data_src with nothing but the operation
MILLISECOND = 1_000_000


def tick(ip, addr=0, **columns):
    """A timer's sample of one millisecond, on a load unless there is no address. `ip` is the program's own."""
    return {"ip": BASE + ip, "pid": PID, "tid": PID, "time": 1000, "cpu": 0, "period": MILLISECOND, "mode": 2,
            "addr": addr, "data_src": LOAD if addr else NO_ACCESS, "access_size": 8 if addr else 0, "exact_ip": 1,
            "addr_kind": 1 if addr else 0, "activity": 0, **columns}


def access(ip, addr, data_src, latency, **columns):
    """A simulated sample."""
    return {"ip": BASE + ip, "pid": PID, "tid": PID, "time": 1000, "period": 3000, "mode": 2, "addr": addr,
            "data_src": data_src, "weight1": latency, **columns}


HEAP, HEAP_SIZE = 0x7F0000000000, 1 << 36


def timed_trace(path, program, samples, events=(TIMER,), more_mappings=(), **tables):
    """Writes a trace in memrec's format with each event's samples, of `program` at BASE and memory at HEAP."""
    mappings = [{"time": 2, "pid": PID, "start": BASE + (vaddr & ~4095), "size": (vaddr % 4096 + size + 4095) & ~4095,
                 "offset": offset & ~4095, "flags": 5 if "E" in flags else 3, "path": str(program),
                 "build_id": build_id(program)} for offset, vaddr, _, size, flags in segments(program)]
    mappings.append({"time": 2, "pid": PID, "start": HEAP, "size": HEAP_SIZE, "flags": 3, "path": "//anon"})
    machine = {"arch": platform.machine(), "line_size": 64, "page_size": 4096, **CACHES}
    tables = {name.replace("_", " "): rows for name, rows in tables.items()}
    path.write_bytes(native.trace({"machine": [machine], "events": events, "mappings": [*mappings, *more_mappings],
                                   "tasks": [{"time": 1, "change": 1, "pid": PID, "tid": PID, "comm": program.name}],
                                   "outcomes": [{"kind": 0}], **tables}, samples))
    return path


def first_loads(program):
    """For waits.c, {function: the address of its first instruction that reads memory}."""
    listing = run("objdump", "-d", "--no-show-raw-insn", program).stdout
    return {name: int(re.search(rf"<{name}>:\n(?:.*\n)*? *(\w+):\t(?:mov|add) +\(", listing)[1], 16)
            for name in ("chase", "divide_along", "sum", "sum_columns", "sum_masses")}


def waiting_traces(folder):
    """memrep's inputs for one second of waits.c. The chase takes 0.6 s, and the sum, which is ahead by cost, 0.3 s:
    a third each on its load, in that load's page faults, and on no access. The rest was not sampled."""
    program = build(WORKLOADS / "waits.c", folder, "-fPIE", "-pie")
    load, far = first_loads(program), HEAP + (1 << 30)
    nodes = [HEAP + line * 64 for line in random.Random(1).sample(range(1 << 17), 600)]
    ticks = ([tick(load["chase"], node, addr_kind=2, time=1000 + i) for i, node in enumerate(nodes)]
             + [tick(load["sum"], far)] * 60 + [tick(load["sum"], far, addr_kind=3)] * 10
             + [tick(load["sum"], data_src=LOAD)] * 30 + [tick(load["sum"], far, activity=1)] * 100
             + [tick(symbols(program)["sum"][0])] * 100)
    accesses = ([access(load["chase"], node, data_src("L3"), 50, time=1000 + i) for i, node in enumerate(nodes[:40])]
                + [access(load["sum"], far, data_src("RAM"), 300)] * 100)
    unsampled = [{"kernel": 100 * MILLISECOND, "page_faults": 7}]
    timer = ["-i", timed_trace(folder / "timer", program, [ticks], unsampled_time=unsampled)]
    both = timed_trace(folder / "joined", program, [ticks, accesses], [TIMER, SIMULATED], unsampled_time=unsampled)
    return {"timer": timer, "joined": ["-i", both],
            "two files": [*timer, "-i", timed_trace(folder / "sim", program, [accesses], [SIMULATED])]}
