"""Different things of one name have rows of their own, and other labels stay short."""

import re

import pytest
from harness import build, memrec, run, totals
from machine import needs

pytestmark = needs("perf-events")

PART = """#include <stdlib.h>
static volatile char table[PAGES << 16] __attribute__((aligned(1 << 16)));
static __attribute__((noinline)) char *make(void) { char *volatile block = malloc(1 << 20); return block; }
void NAME(void) { volatile char *block = make();
    for (int i = 0; i < PAGES; i++) table[i << 16] = block[(i + 1) << 16] = 1; }
"""
MAIN = """volatile char alone[1 << 16] __attribute__((aligned(1 << 16)));
void net(void), disk(void);
int main(void) { net(); disk(); alone[0] = 1; }
"""


def record(folder, *flags, shared=False):
    """Each part is compiled in its own folder, so that both are plain util.c to the compiler."""
    parts = []
    for name, pages in ("net", 3), ("disk", 5):
        (folder / name).mkdir()
        (folder / name / "util.c").write_text(PART)
        parts.append(folder / name / (f"lib{name}.so" if shared else "util.o"))
        run("cc", "-O1", "-g", "-fPIC", "-shared" if shared else "-c", f"-DNAME={name}", f"-DPAGES={pages}", "util.c",
            "-o", parts[-1], *flags, cwd=folder / name)
    (folder / "main.c").write_text(MAIN)
    memrec("--source=software", "--heap", "-o", folder / "trace", build(folder / "main.c", folder, *parts, *flags))
    return folder / "trace"


def own(trace, key):
    return totals(trace, key, "--symbols=net,disk,main")


@pytest.mark.parametrize("shared", [False, True])
def test_files_variables_and_sites(tmp_path, shared):
    trace = record(tmp_path, shared=shared)
    for key in "srcline", "symline":
        assert own(trace, key).items() >= {"net/util.c:5": 6, "disk/util.c:5": 10, "main.c:3": 1}.items()
    assert set(own(trace, "srcfile")) == {"net/util.c", "disk/util.c", "main.c"}
    assert own(trace, "inline")["net (net/util.c:5)"] == 6
    assert own(trace, "object").items() >= {"table (net/util.c:2)": 3, "table (disk/util.c:2)": 5, "alone": 1,
                                            "make (net/util.c:3)": 3, "make (disk/util.c:3)": 5}.items()


def test_without_dwarf_addresses_tell_them_apart(tmp_path):
    found = own(record(tmp_path, "-g0"), "object")
    for name in "table", "make":
        assert sorted(count for label, count in found.items()
                      if re.fullmatch(rf"{name} \(main\+0x\w+\)", label)) == [3, 5]
    assert found["alone"] == 1
