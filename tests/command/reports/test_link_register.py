"""Call chains as POWER's kernel gives them: the link register, then the word in which it would be saved."""

import struct

import pytest
from harness import build, totals
from perfdata import CALLCHAIN, COMMON, Writer, symbols

BASE, USER = 0x10000000, 2**64 - 512
MFLR, STDU, STDUX, NOP = 0x7c0802a6, 0xf821ffc1, 0x7c21016a, 0x60000000
FUNCTIONS = {"calls": [MFLR, STDU, NOP, NOP], "frameless": [NOP] * 4, "framed": [NOP, STDU, NOP, NOP],
             "huge_frame": [NOP, STDUX, NOP, NOP], "parent": [NOP] * 4, "outer": [NOP] * 4, "old": [NOP] * 4}
# Each is (function, the sampled instruction's number), the link register, and the words on the stack.
SAMPLES = [(("calls", 2), "calls", "parent", "outer"),  # after a call
           (("calls", 2), "parent", "parent", "outer"),  # before its first
           (("calls", 0), "parent", "outer"),  # before it has a frame
           (("frameless", 2), "parent", "outer"),
           (("framed", 1), "parent", "outer"),
           (("framed", 2), "parent", "old", "outer"),
           (("framed", 2), "parent", None, "outer"),
           (("huge_frame", 2), "parent", "old", "outer")]


def record(folder, arch, order):
    (folder / "p.c").write_text("int main(void) { return 0; }\n" + "".join(
        f'__asm__(".text; .balign 4; .type {name},@function; {name}: '
        f'.byte {",".join(map(str, struct.pack(f"{order}4I", *code)))}; .size {name},16");\n'
        for name, code in FUNCTIONS.items()))
    program = build(folder / "p.c", folder, "-pie")
    starts = {name: BASE + address for name, (address, _) in symbols(program).items()}
    with Writer(folder / "t", [("cycles", 0)], sample_type=COMMON | CALLCHAIN, big_endian=order == ">", arch=arch) as w:
        w.mmap_elf(1, 7, BASE, str(program))
        for (function, number), *frames in SAMPLES:
            ip = starts[function] + 4 * number
            w.sample(9, 7, 7, ip, 0, 0, chain=[USER, ip, *(starts[name] + 8 if name else 0 for name in frames)])
    return folder / "t"


@pytest.mark.parametrize("arch, order", [("ppc64le", "<"), ("ppc64", ">")])
def test_the_frame_that_is_no_caller_is_left_out(tmp_path, arch, order):
    assert totals(record(tmp_path, arch, order), "callers") == {"parent <- outer": len(SAMPLES)}


def test_other_architectures_keep_every_frame(tmp_path):
    assert totals(record(tmp_path, "x86_64", "<"), "callers")["calls <- parent <- outer"] == 1
