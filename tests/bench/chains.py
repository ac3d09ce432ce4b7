#!/usr/bin/env python3
"""Measure the views of callers on a synthetic trace of deep chains that have nothing in common, their worst case.

Usage: chains.py [MEMREP [OLDER_MEMREP]...]"""

import random
import sys
import tempfile
from pathlib import Path

from measure import ROOT, measure, print_head, print_row, run

sys.path.insert(0, str(ROOT / "tests/tools"))
import perfdata  # noqa: E402

CHAINS, DEPTH, FUNCTIONS, BASE, PID = 100_000, 120, 1000, 0x555500000000, 100
VIEWS = ["--sort=sym -g", "--sort=sym -g --format=csv", "export --to folded -o -"]
NEW_VIEWS = ["--sort=comm -G", "--children", "--children -g"]


def write_trace(folder):
    source, program, trace = folder / "many.c", folder / "many", folder / "chains.data"
    source.write_text("".join(f"int function_{i}(int x) {{ return x + {i}; }}\n" for i in range(FUNCTIONS))
                      + "int main(void) { return 0; }\n")
    run("cc", "-fPIE", "-pie", source, "-o", program)
    places = [BASE + symbol[0] + 4 for name, symbol in perfdata.symbols(program).items() if "function_" in name]
    choose = random.Random(1).choices
    with perfdata.Writer(str(trace), [("cpu/mem-loads/P", 0x1CD)],
                         sample_type=perfdata.COMMON | perfdata.WEIGHT_STRUCT | perfdata.CALLCHAIN) as writer:
        writer.comm(1, PID, PID, "many", exec_=True)
        writer.mmap_elf(2, PID, BASE, str(program))
        for time in range(CHAINS):
            chain = choose(places, k=DEPTH)
            writer.sample(10 + time, PID, PID, chain[0], 0, perfdata.data_src("L1"), weight=5, chain=chain)
    return trace


def main():
    with tempfile.TemporaryDirectory() as folder:
        trace = write_trace(Path(folder))
        print_head(f"{CHAINS:,} synthetic chains, {DEPTH} deep", "View", "Program", "CPU time", "Memory")
        programs = sys.argv[1:] or [ROOT / "build/memrep"]
        for view in VIEWS + NEW_VIEWS:
            for memrep in programs if view in VIEWS else programs[:1]:
                _, seconds, megabytes = measure(memrep, "-i", trace, *view.split())
                print_row(f"`{view}`", str(memrep), f"{seconds:.2f} s", f"{megabytes:.0f} MB")


if __name__ == "__main__":
    main()
