"""Stacks of other machines, and of hardware that this one may lack. The samples are SYNTHETIC: the code is assembled
with its tables, and the registers and stacks are those that it would have."""

import struct
from pathlib import Path

import pytest
from harness import memrep, rows, run
from machine import needs
from perfdata import CALLCHAIN, COMMON, REGS_USER, STACK_USER, Writer, symbols

STACK, USER = 0x7FF000, 2**64 - 512


def assemble(compiler, functions, *flags):
    """Each function's lines are separated by semicolons. Returns {a function or label: its address}."""
    Path("p.s").write_text("".join(f".type {name},%function\n{name}:\n{body.replace(';', chr(10))}\n"
                                   f".size {name},.-{name}\n" for name, body in functions.items()))
    run(compiler, "-nostdlib", "-static", "-Wl,--build-id", "p.s", "-o", "p", *flags)
    listed = map(str.split, run("nm", "--defined-only", "p").stdout.splitlines())
    assert symbols("p").keys() >= functions.keys()
    return {name: int(address, 16) for address, _, name in listed}


def unwound(samples, word="<Q", fields=STACK_USER, **machine):
    """The callers of each sample, which is (ip, {register: value}, the stack's words, more for Writer.sample)."""
    with Writer("perf.data", [("loads", 0x1CD)], sample_type=COMMON | CALLCHAIN | REGS_USER | fields,
                big_endian=word[0] == ">", **machine) as out:
        out.mmap_elf(1, 7, 0, str(Path("p").absolute()))
        for number, (ip, registers, stack, more) in enumerate(samples):
            words = struct.pack(f"{word[0]}{len(stack)}{word[1]}", *stack)
            out.sample(9, 7, 100 + number, ip, 0, 0, user_regs=registers, stack=words, **more)
    found = {int(row["tid"]) - 100: row["callers"] for row in rows("perf.data", "tid,callers")}
    return [found[number] for number in range(len(samples))]


ARM64 = {
    "_start": ".cfi_startproc; .cfi_undefined 30; bl outer; in_start: nop; .cfi_endproc",
    "outer": ".cfi_startproc; hint 25; .cfi_negate_ra_state; stp x29, x30, [sp, -32]!; .cfi_def_cfa_offset 32;"
             ".cfi_offset 29, -32; .cfi_offset 30, -24; mov x29, sp; bl leaf; in_outer: nop; .cfi_endproc",
    "leaf": ".cfi_startproc; nop; in_leaf: nop; ret; .cfi_endproc",
    "sigreturn": "nop; in_sigreturn: mov x8, 139; svc 0",
}
X29, X30, SP, PC = range(29, 33)


@needs("aarch64-linux-gnu-gcc")
def test_arm64():
    at = assemble("aarch64-linux-gnu-gcc", {"padding": ".skip 256", **ARM64})
    signed, leaf, outer = at["in_start"] | 0x3A << 48, at["in_leaf"], at["in_outer"]
    frame = [0, signed, 0, 0]
    context = [0] * (39 + 29) + [STACK + 8 * 72, outer, STACK + 8 * 72, leaf]
    assert unwound([
        (leaf, {PC: leaf, SP: STACK, X29: STACK, X30: outer}, frame, {}),
        (outer, {PC: outer, SP: STACK, X29: STACK, X30: outer}, frame, {}),
        (leaf, {PC: leaf, SP: STACK, X30: at["in_sigreturn"]}, context + frame, {}),
        (leaf, {PC: leaf, SP: STACK, X29: STACK, X30: outer}, frame[:1], {}),
        (leaf, {PC: leaf, SP: STACK, X29: STACK, X30: outer}, frame[:1], {"chain": [USER, leaf, at["in_start"]]}),
    ], arch="aarch64", regs_user=2**33 - 1) == [
        "outer <- _start", "_start", "sigreturn <- leaf <- outer <- _start", "outer <- [truncated]", "outer <- _start"]


@needs("aarch64-linux-gnu-gcc")
def test_frame_pointers_on_arm64_gain_a_leaf_functions_caller():
    at = assemble("aarch64-linux-gnu-gcc", ARM64)
    assert unwound([(at[name], {X30: at["in_outer"]}, [], {"chain": [USER, at[name], at["in_start"]]})
                    for name in ("in_leaf", "in_outer")], fields=0, arch="aarch64",
                   regs_user=1 << X30) == ["outer <- _start", "_start"]


@needs("x86-64", "plain-build")
@pytest.mark.parametrize("register, callers", [(3, "_start"), (5000000, "[truncated]")])
def test_a_table_that_names_an_absurd_register_is_not_followed(register, callers):
    """libdw would fill 16 bytes for each register up to that one."""
    at = assemble("cc", {"_start": ".cfi_startproc; .cfi_undefined 16; call leaf; in_start: nop; .cfi_endproc",
                         "padding": ".skip 256",
                         "leaf": f".cfi_startproc; .cfi_same_value {register}; nop; in_leaf: nop; ret; .cfi_endproc"})
    assert unwound([(at["in_leaf"], {7: STACK, 8: at["in_leaf"]}, [at["in_start"]], {})],
                   regs_user=0xFF0FFF) == [callers]


@needs("powerpc64-linux-gnu-gcc")
@pytest.mark.parametrize("arch, order", [("ppc64", ">"), ("ppc64le", "<")])
def test_power(arch, order):
    at = assemble("powerpc64-linux-gnu-gcc", {
        "_start": ".abiversion 2; .cfi_startproc; .cfi_undefined 65; bl outer; in_start: nop; .cfi_endproc",
        "outer": ".cfi_startproc; mflr 0; .cfi_register 65, 0; in_prologue: std 0, 16(1); stdu 1, -32(1);"
                 ".cfi_def_cfa_offset 32; .cfi_offset 65, 16; bl leaf; in_outer: nop; .cfi_endproc",
        "leaf": ".cfi_startproc; nop; in_leaf: blr; .cfi_endproc",
    }, "-mabi=elfv2", "-mbig-endian" if order == ">" else "-mlittle-endian")
    r0, r1, nip, link = 0, 1, 32, 36
    leaf, outer, start = at["in_leaf"], at["in_outer"], at["in_start"]
    frame = [STACK + 32, 0, 0, 0, 0, 0, start]
    assert unwound([
        (leaf, {nip: leaf, r1: STACK, link: outer}, frame, {}),
        (outer, {nip: outer, r1: STACK, link: outer}, frame, {}),
        (outer, {nip: outer, r1: STACK, link: outer}, [0] * 4 + [STACK + 64, 0, outer, 0, 0, 0, start], {}),
        (at["in_prologue"], {nip: at["in_prologue"], r1: STACK, r0: start}, [0], {}),
        (leaf, {nip: leaf, r1: STACK, link: outer}, frame[:2], {}),
    ], word=order + "Q", arch=arch, regs_user=2**44 - 1) == [
        "outer <- _start", "_start", "outer <- _start", "_start", "outer <- [truncated]"]


def x86(bx):
    size = 8 if bx == "%rbx" else 4
    return {
        "_start": f".cfi_startproc; .cfi_undefined {16 if size == 8 else 8}; call outer; in_start: nop; .cfi_endproc",
        "outer": f".cfi_startproc; at_push: push {bx}; .cfi_adjust_cfa_offset {size}; at_call: call leaf;"
                 f"in_outer: pop {bx}; .cfi_adjust_cfa_offset -{size}; at_return: ret; .cfi_endproc",
        "leaf": ".cfi_startproc; nop; in_leaf: nop; ret; .cfi_endproc",
    }


RSP, RIP = 7, 8


@needs("x86-64")
def test_i386():
    at = assemble("cc", x86("%ebx"), "-m32")
    sample = (at["in_leaf"], {RIP: at["in_leaf"], RSP: STACK}, [at["in_outer"], 5, at["in_start"], 0], {"abi": 1})
    for arch, mask in (("x86_64", 0xFF0FFF), ("i686", 0xFFFF)):
        assert unwound([sample], word="<I", arch=arch, regs_user=mask) == ["outer <- _start"]


@needs("x86-64", "zydis")
def test_the_registers_of_a_precise_sample_are_later_than_its_instruction():
    at = assemble("cc", x86("%rbx"))
    pushed = [5, at["in_start"]]

    def sample(label, stack, interrupted=None):
        chain = [USER, at[interrupted]] if interrupted else []
        return at[label], {RIP: at[label], RSP: STACK}, stack + [0, 0], {"chain": chain}

    assert unwound([
        sample("at_push", pushed), sample("at_call", [at["in_outer"], *pushed]), sample("in_outer", pushed[1:]),
        sample("at_return", []),
        sample("at_push", [at["in_outer"], *pushed], interrupted="in_leaf"),
        sample("in_leaf", pushed, interrupted="in_outer"),
    ], precise_ip=2, regs_user=0xFF0FFF) == ["_start"] * 3 + ["[truncated]", "_start", "[truncated]"]


@needs("x86-64")
def test_what_is_no_code_stays_out_of_a_chain():
    at = assemble("cc", x86("%rbx"))
    assert unwound([(at["in_leaf"], {RIP: at["in_leaf"], RSP: STACK}, [0x5EC2E7, 0], {})],
                   regs_user=0xFF0FFF) == ["[truncated]"]
    assert "5ec2e7" not in memrep("-D").stdout
