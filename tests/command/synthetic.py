"""Synthetic traces of real programs."""

import os
import re

from harness import run
from perfdata import Writer, segments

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
