"""Origins and fields in cross-compiled arm64 code, which never runs: each instruction has one made-up sample."""

import re

import pytest
from harness import WORKLOADS, build, memrep, totals, view
from machine import needs
from perfdata import Writer, data_src, symbols

pytestmark = needs("aarch64-linux-gnu-gcc")
PID, BASE = 700, 0x555500000000
EACH_LEVEL = pytest.mark.parametrize("level", ["-O0", "-O2"])


def sampled(source, folder, pattern, *flags, arch="aarch64"):
    """A trace of the functions whose names match, and those names."""
    program = build(WORKLOADS / source, folder, "-fPIE", "-pie", *flags, compiler="aarch64-linux-gnu-gcc")
    functions = {name: span for name, span in symbols(program).items() if re.fullmatch(pattern, name)}
    with Writer(folder / "trace", [("loads", 0x1CD)], arch=arch, precise_ip=2) as w:
        w.mmap_elf(1, PID, BASE, str(program))
        for start, size in functions.values():
            for address in range(start, start + size, 4):
                w.sample(2, PID, PID, BASE + address, 0x1000, data_src("L1", False), exact=True)
    return folder / "trace", list(functions)


@needs("aarch64-linux-gnu-g++")
@EACH_LEVEL
def test_origins_of_addresses(tmp_path, level):
    trace, cases = sampled("origins.cc", tmp_path, r"(chased|loaded|computed)_\w+", level, "-g0", "-lstdc++")
    assert len(cases) == 14
    for name in cases:
        found = {row["origin"] for row in view("annotate", name, "-i", trace)}
        verdict = next(origin for origin in ("chased", "loaded", "computed") if origin in found)
        # Without inlining, the list is walked in the iterator's own functions.
        assert verdict == ("computed" if (name, level) == ("chased_std_list", "-O0") else name.split("_")[0]), name


@EACH_LEVEL
def test_fields_follow_from_the_code(tmp_path, level):
    expected = {"move": {"particle.x", "particle.vx"}, "walk_list": {"node.next"}, "through_global": {"triple.b"},
                "through_members": {"table.nodes", "table.bins[]", "node.key"}, "on_stack": {"triple.c"},
                "beyond": set(), "either_type": set()}
    trace, _ = sampled("types.c", tmp_path, "|".join(expected), level)
    found = totals(trace, "sym,field")
    assert {name: {field.split()[1] for sym, field in found if sym == name and "." in field}
            for name in expected} == expected
    listing = [row["instruction"] for row in view("annotate", "through_global", "-i", trace)]
    assert any(re.fullmatch(r"ldr x\d+, \[x\d+.*\] <triples>", text) for text in listing) and "ret" in listing


def test_code_is_not_read_as_that_of_another_architecture(tmp_path):
    trace, _ = sampled("types.c", tmp_path, "move", arch="x86_64")
    assert {row["instruction"] for row in view("annotate", "move", "-i", trace)} == {""}
    assert "is no 64-bit code for x86_64" in memrep("annotate", "move", "-i", trace).stderr
