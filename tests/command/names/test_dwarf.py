"""DWARF that C compilers do not write: other languages' arrays, and damage. Each case is written in assembly."""

import struct

import pytest
from harness import build, memrep, run, totals
from machine import needs
from perfdata import symbols
from synthetic import sampled_at

C, FORTRAN = 0x0C, 0x0E
UNIT, BASE_TYPE, ARRAY, BY_COLUMNS, DESCRIBED, UP_TO, FROM_TO, STRUCT, MEMBER, VARIABLE, BLOCK, FUNCTION = range(1, 13)
NAME, SIZE, TYPE, CODE = "0x03,0x08", "0x0b,0x06", "0x49,0x13", "0x11,0x01,0x12,0x01"
ABBREVIATIONS = {  # the tag, whether it has children, and each attribute with its form
    UNIT: f"0x11,1,0x13,0x0b,{CODE}", BASE_TYPE: f"0x24,0,{NAME},{SIZE}", ARRAY: f"0x01,1,{TYPE}",
    BY_COLUMNS: f"0x01,1,{TYPE},0x09,0x0b", DESCRIBED: f"0x01,1,{TYPE},0x50,0x18", UP_TO: "0x21,0,0x2f,0x0b",
    FROM_TO: "0x21,0,0x22,0x0d,0x2f,0x0d", STRUCT: f"0x13,1,{NAME},{SIZE}", MEMBER: f"0x0d,0,{NAME},{TYPE},0x38,0x0b",
    VARIABLE: f"0x34,0,{NAME},{TYPE},0x02,0x18", BLOCK: "0x0b,1,0x01,0x13", FUNCTION: f"0x2e,1,{NAME},{CODE}"}


def program_with(folder, language, array, in_main=""):
    """A program whose variable `data` is a struct with one member, of the type `array`."""
    table = "".join(f".byte {code},{rest},0,0\n" for code, rest in ABBREVIATIONS.items())
    (folder / "made.s").write_text(f"""
        .text; .globl main; .type main,%function; main: .fill 16; .size main,16
        .data; .type data,%object; data: .fill 4096; .size data,4096
        .section .debug_abbrev; {table} .byte 0
        .section .debug_info
        unit: .long end-unit-4; .short 4; .long 0; .byte 8
        .byte {UNIT},{language}; .quad main,main+16
        real: .byte {BASE_TYPE}; .asciz "real"; .long 8
        array: {array}; .byte 0
        box: .byte {STRUCT}; .asciz "box"; .long 4096; .byte {MEMBER}; .asciz "a"; .long array-unit; .byte 0,0
        .byte {VARIABLE}; .asciz "data"; .long box-unit; .byte 9,3; .quad data
        .byte {FUNCTION}; .asciz "main"; .quad main,main+16; {in_main}; .byte 0
        .byte 0; end:
        .section .note.GNU-stack
        """)
    return build(folder / "made.s", folder, "-g0", "-fPIE", "-pie")


def trace_of(program):
    found = symbols(program)
    return sampled_at(program, [found["main"][0]], found["data"][0], identified=True)


@pytest.mark.parametrize("language, array, expected", [
    (C, f".byte {ARRAY}; .long real-unit; .byte {UP_TO},200", "real[201]"),
    (FORTRAN, f".byte {ARRAY}; .long real-unit; .byte {UP_TO},200", "real[200]"),
    (FORTRAN, f".byte {ARRAY}; .long real-unit; .byte {FROM_TO}; .sleb128 -5,-2", "real[4]"),
    (FORTRAN, f".byte {BY_COLUMNS}; .long real-unit; .byte 1,{UP_TO},3,{UP_TO},7", "real[7][3]"),
])
def test_an_array_has_its_languages_bounds_and_order(tmp_path, language, array, expected):
    trace = trace_of(program_with(tmp_path, language, array))
    assert f",a,{expected}," in memrep("layout", "-i", trace, "--format=csv").stdout


def test_an_arrays_descriptor_is_not_its_elements(tmp_path):
    array = f".byte {DESCRIBED}; .long real-unit; .byte 2,0x97,0x06,{UP_TO},9"
    assert "struct box.a[]" not in totals(trace_of(program_with(tmp_path, FORTRAN, array)), "field")


def test_an_entry_whose_sibling_is_its_child_is_read_once(tmp_path):
    blocks = f".rept 100; .byte {BLOCK}; .long .+4-unit; .endr; .fill 100"
    trace = trace_of(program_with(tmp_path, C, f".byte {ARRAY}; .long real-unit; .byte {UP_TO},9", blocks))
    assert "struct box.a[],main," in memrep("-i", trace, "--sort=field,inline", "--format=csv", timeout=60).stdout


@needs("objcopy-zstd")
def test_a_section_that_expands_without_measure_is_refused(tmp_path):
    program = program_with(tmp_path, C, f".byte {ARRAY}; .long real-unit; .byte {UP_TO},9")
    (tmp_path / "filler").write_bytes(bytes(0x12345))
    run("objcopy", f"--add-section=.debug_str={tmp_path}/filler", program)
    run("objcopy", "--compress-debug-sections=zstd", program)
    honest, absurd = (struct.pack("IIQ", 2, 0, size) for size in (0x12345, 3 << 30))  # Elf64_Chdr
    program.write_bytes(program.read_bytes().replace(honest, absurd))
    assert "over the limit" in memrep("-i", trace_of(program), "--sort=srcline").stderr
