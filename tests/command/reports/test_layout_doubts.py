"""The layout view shows 0 only for a field that no sample can have been in."""

import pytest
from harness import build, memrep, parse_csv, run, simulate, view_json
from machine import needs
from perfdata import Writer, data_src, symbols

pytestmark = pytest.mark.once
PROGRAM = """#include <stdlib.h>
#define KEEP __attribute__((noinline))
struct node { long seen, hidden; int idle; };
struct tree { long count; struct node root; } tree;
KEEP void typed(struct node *node) { for (int i = 0; i < 100; i++) ((volatile struct node *)node)->seen = i; }
KEEP void untyped(void *bytes) { for (int i = 0; i < 100; i++) ((volatile char *)bytes)[8] = 1; }
KEEP void scalar(volatile long *member) { for (int i = 0; i < 100; i++) *member = i; }
int main(int argc, char **argv) {
    struct node *node = malloc(sizeof(*node));
    void *other = malloc(sizeof(*node));
    typed(node);
    SCENE;
}
"""


def record(program, *flags):
    simulate(*flags, "-o", program.parent / "trace", program)
    return program.parent / "trace"


def fields(trace, name, *argv):
    text = memrep("layout", name, "-i", trace, "--format=csv", *argv).stdout
    return {row["field"]: row for row in parse_csv(text)}


@needs("valgrind", "x86-64", "zydis")
@pytest.mark.parametrize("scene, hidden, idle", [
    ("", "0", "0"), ("untyped(node)", "", ""), ("untyped(other)", "", ""), ("scalar(&node->hidden)", "", "0"),
    ("scalar(other)", "0", "0"), ("untyped(&tree.root)", "", "0"), ("scalar(&tree.count)", "0", "0")])
def test_zero_is_earned(tmp_path, scene, hidden, idle):
    (tmp_path / "node.c").write_text(PROGRAM.replace("SCENE", scene))
    trace = record(build(tmp_path / "node.c", tmp_path, "-fno-builtin"), "-c1", "-t", "store")
    drawn = fields(trace, "node")
    assert [drawn[name]["samples"] for name in ("seen", "hidden", "idle")] == ["100", hidden, idle]
    assert (drawn["hidden"]["stores"], drawn["hidden"]["overhead"]) == (hidden, hidden and "0.00")
    rows = view_json("layout", "node", "-i", trace)["rows"]
    assert rows[1]["samples"] == (0 if hidden else None)
    assert f"Bytes in sampled fields: {'' if hidden else 'at least '}8." in memrep("layout", "node", "-i", trace).stdout


@needs("valgrind", "go")
def test_a_global_of_go_has_its_fields(tmp_path):
    (tmp_path / "stats.go").write_text("package main\ntype Stats struct{ a, b int64 }\nvar stats Stats\n//go:noinline\n"
                                       "func bump(p *int64) { for i := 0; i < 1000; i++ { *p = int64(i) } }\n"
                                       "func main() { bump(&stats.b) }\n")
    run("go", "build", "stats.go", cwd=tmp_path)
    drawn = fields(record(tmp_path / "stats", "-c1", "-t", "store"), "main.Stats")
    assert drawn["b"]["stores"] == "1000"


def test_shares_go_by_periods_and_lines_not_by_the_order_of_inputs(tmp_path):
    (tmp_path / "s.c").write_text("struct s { long a; char gap[56]; long b; } v = { 1 }; int main() {}")
    program = build(tmp_path / "s.c", tmp_path, "-fPIE", "-pie")
    variable = (1 << 32) + symbols(program)["v"][0]
    for name, arch, offset, count, period in ("rare", "ppc64le", 0, 1, 900), ("often", "x86_64", 64, 10, 10):
        with Writer(tmp_path / name, [("cpu/mem-loads/P", 0x1CD)], arch=arch) as w:
            w.mmap_elf(1, 1, 1 << 32, str(program))
            for _ in range(count):
                w.sample(2, 1, 1, 1, variable + offset, data_src("L1"), weight=4, period=period)
    for first, second in ("rare", "often"), ("often", "rare"):
        drawn = fields(tmp_path / first, "s", "-i", tmp_path / second)
        assert [(drawn[name]["overhead"], drawn[name]["line"]) for name in "ab"] == [("90.00", "0"), ("10.00", "1")]
