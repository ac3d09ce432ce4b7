"""The definitions that the layout view proposes compile, and have the sizes that it gives."""

import re

import pytest
from harness import ROOT, build, memrec, memrep, run, simulate, view_json
from machine import needs
from perfdata import Writer, data_src, symbols

BASE = 1 << 28
# The programs' data does not fit, so their loops wait far more than a proposal needs.
CACHE = "--cache=l1=32K:8,l2=128K:8,l3=1M:16,line=64"
C_PRELUDE = """typedef unsigned char byte;
typedef float four __attribute__((vector_size(16)));
typedef int wide __attribute__((aligned(16)));
enum colour { RED };
struct __attribute__((packed)) tight { char c; long long l; };
struct pair { short s; char c; };
"""
# {name: (its definition, what the proposal must keep of it; None if there is to be none)}
C_STRUCTS = {
    "named": ("typedef struct { byte a; const volatile double b; byte c; enum colour d; byte e; } named;",
              ["typedef struct {", "byte a;", "const volatile double b;", "enum colour d;", "} named;"]),
    "pointers": ("struct pointers { char a; int (*(*call)(const char *, ...))[3]; char b; const char *const s[2][3];"
                 " char c; void (*none[2])(void); char d; struct pointers *restrict next; };",
                 ["int (*(*call)(const char *, ...))[3];", "const char *const s[2][3];", "void (*none[2])(void);"]),
    "bits": ("struct bits { char a; long long b; unsigned c : 3, d : 30; int e : 2; double f; _Bool g : 1; };",
             ["unsigned int c : 3;\n    unsigned int d : 30;\n    int e : 2;"]),
    "nameless": ("struct nameless { char a; union { double d; struct { char x; int y; }; }; char b;\n"
                 "enum { NO = -1, YES = 200 } e, f; char c;\nstruct inner { int i; } in[2]; char g; };",
                 ["union {", "NO = -1, YES = 200", "struct inner {"]),
    "floats": ("struct floats { char a; long double b; char c; _Complex float d; char e; four f; char g;"
               " float __attribute__((vector_size(16))) h; char i; _Complex double j; };", ["four f;"]),
    "aligned": ("struct aligned { char a; _Alignas(16) char b[3]; double c; char d; wide e; char f;"
                " _Atomic long long g; char h; };", ["_Alignas(16) char b[3];", "wide e;", "_Atomic long long"]),
    "whole": ("struct __attribute__((aligned(16))) whole { char a; int b; char c; int d; char e; };", ["aligned(16)"]),
    "nested": ("struct nested { char a; int b; struct tight t; int c; struct pair p; char d; int e; char f; };", []),
    "flexible": ("struct flexible { char a; int b; char c; long long rest[]; };", ["rest[];\n};"]),
    "hack": ("struct hack { char a; int b; char c; int rest[1]; };", ["rest[1];\n};"]),
    "good": ("struct good { double a; int b; char c; };", None),
    "packed": ("struct __attribute__((packed)) packed { char a; int b; char c; int d; };", None),
    "reserved": ("struct reserved { char a; int : 0; char b; int c; char d; };", None),
    "apart": ("struct apart { char a; int b; char c; _Alignas(64) int d; };", None),
}
CXX_PRELUDE = """namespace zoo { struct animal { virtual void call() {} int legs; };
template <class T> struct box { T t; };
using count = long; struct empty {}; }
"""
CXX_STRUCTS = {
    "bird": ("class bird : public zoo::animal { char a; zoo::box<long> b; public: char c; zoo::count d;"
             " protected: char e; const zoo::empty *f; };",
             ["class bird : public zoo::animal {", "zoo::box<long", "public:\n    zoo::count d;", "protected:"]),
    "plain": ("struct plain : zoo::empty { bool a; double b; zoo::empty c; alignas(16) int d; };", ["alignas(16)"]),
}


def proposals(*argv):
    return {row["type"].split()[-1]: row for row in view_json("layout", *argv)["proposals"]}


def check_size(compiler, language, prelude, found, *flags):
    text = prelude
    for name, row in found.items():
        text += row["definition"]
        for kind, size in (row["type"], row["new_size"]), (f"struct {name}_cold", row["cold_size"]):
            text += f"typedef char size_{name}[sizeof({kind}) == {size} ? 1 : -1];\n" if size else ""
    run(compiler, "-fsyntax-only", "-Werror", "-x", language, "-", *flags, input=text)


@pytest.mark.parametrize("compiler, flags", [
    pytest.param(compiler, flags, marks=needs(compiler, "x86-64")) for compiler, flags in [
        ("gcc", []), ("clang", []), ("gcc", ["-m32", "-msse2"]), ("aarch64-linux-gnu-gcc", []), ("g++", []),
        ("clang++", ["-fstandalone-debug"])]])
def test_awkward_structs(tmp_path, compiler, flags):
    cxx = compiler.endswith("++")
    language, prelude, structs = ("c++", CXX_PRELUDE, CXX_STRUCTS) if cxx else ("c", C_PRELUDE, C_STRUCTS)
    text = prelude + "void code(void) {}\n"
    text += "".join(f"{source}\n{'' if name == 'named' or cxx else 'struct'} {name} v_{name} = {{}};\n"
                    for name, (source, _) in structs.items())
    program = tmp_path / "structs"
    run(compiler, "-g", "-shared", "-fPIC", "-nostdlib", "-fno-zero-initialized-in-bss", *flags, "-x", language, "-",
        "-o", program, input=text)
    with Writer(tmp_path / "trace", [("cpu/mem-loads/P", 0x1CD)]) as w:
        w.mmap_elf(1, 1, BASE, str(program))
        for name, (address, *_) in symbols(program).items():
            if name.startswith("v_"):
                w.sample(2, 1, 1, 1, BASE + address, data_src("L1"), weight=4)
    found = proposals("-i", tmp_path / "trace")
    assert set(found) == {name for name, (_, kept) in structs.items() if kept is not None}
    for name, row in found.items():
        assert (row["kind"], row["syntax"], row["old_hot_lines"]) == ("reorder", language, None)
        assert row["new_size"] < row["old_size"]
        assert [part for part in structs[name][1] if part not in row["definition"]] == []
    for checker in [compiler] if flags or "-" in compiler else {compiler, "c++" if cxx else "cc"}:
        check_size(checker, language, prelude, found, *flags)


def example(name, folder):
    """One of the examples, with a tenth of its data."""
    patterns = ROOT / "examples/patterns"
    (folder / f"{name}.c").write_text(re.sub(r"(= \d+)00000\b", r"\g<1>0000", (patterns / f"{name}.c").read_text()))
    return build(folder / f"{name}.c", folder, "-O2", f"-I{patterns}")


def fields_of(definition):
    return [re.findall(r"(\w+)(?:\[\d+\])?;", part) for part in definition.split("\n\n")]


@needs("valgrind", "x86-64", "zydis")
@pytest.mark.parametrize("name, kind, old, new", [
    ("particles", "split", 128, 16), ("padded_fields", "reorder", 48, 32), ("fat_shuffle", "reorder", 40, 24)])
def test_examples(tmp_path, name, kind, old, new):
    simulate(CACHE, example(name, tmp_path))
    found = proposals()
    [row] = found.values()
    assert (row["kind"], row["old_size"], row["new_size"]) == (kind, old, new)
    check_size("cc", "c", "struct details { char name[48]; double history[8]; };\n", found)
    text = memrep("layout").stdout
    assert row["definition"] in text and f"Size: {old} -> {new} bytes." in text


@needs("perf-events", "timer-lands-after", "zydis")
def test_a_timer_keeps_the_fields_that_it_never_sees(tmp_path):
    memrec("--source=timer", "-F4000", build(ROOT / "examples/patterns/particles.c", tmp_path, "-O2"))
    row = proposals()["particle"]
    assert (fields_of(row["definition"]), row["link"]) == ([["x", "speed"], ["details"]], "index")
    assert (row["old_lines"], row["new_lines"], row["cold_size"]) == (2, 1, 112)


USES = """#include <pthread.h>
#include <stdlib.h>
#define KEEP __attribute__((noinline))
#define EACH for (int i = 0; i < N; i++)
enum { N = 30000 };
struct two { long a, idle[9], c, b, d; } twos[N];
struct node { struct node *next; char name[120]; long key; } nodes[N];
struct spread { long a; char idle[56]; long b[7]; } spreads[N];
struct dense { long a, b, c, d, e, f, g, h; } denses[N];
struct shared { char flag; volatile long mine; char other; volatile long yours; } shared;
KEEP void first(struct two *p) { EACH p[i].a += p[i].b; }
KEEP void second(struct two *p) { EACH p[i].c += p[i].d; }
KEEP long walk(struct node *p) { long sum = 0; for (; p; p = p->next) sum += p->key; return sum; }
KEEP void most(struct spread *p) { EACH p[i].a += p[i].b[0] + p[i].b[6]; }
KEEP void all(struct dense *p) { EACH p[i].a += p[i].b + p[i].c + p[i].d + p[i].e + p[i].f + p[i].g + p[i].h; }
KEEP void *peer(void *none) { for (int i = 0; i < 300000; i++) shared.yours++; return none; }
int main(void) {
    EACH twos[i].idle[1] = nodes[i].name[3] = 1, nodes[i].next = i ? &nodes[i - 1] : 0;
    volatile long sum = 0;
    for (int i = 0; i < 10; i++)
        first(twos), sum += walk(&nodes[N - 1]), second(twos), most(spreads), all(denses);
    pthread_t thread;
    pthread_create(&thread, 0, peer, 0);
    for (int i = 0; i < 300000; i++) shared.mine++;
    pthread_join(thread, 0);
}
"""


@needs("valgrind", "x86-64", "zydis")
def test_fields_go_by_their_use(tmp_path):
    (tmp_path / "uses.c").write_text(USES)
    simulate(CACHE, build(tmp_path / "uses.c", tmp_path))
    found = proposals()
    assert {name: (row["kind"], row["link"]) for name, row in found.items()} == {
        "two": ("split", "index"), "node": ("split", "pointer"), "spread": ("reorder", None),
        "shared": ("separate", None)}
    assert sorted(fields_of(found["two"]["definition"])) == [["a", "b"], ["c", "d"], ["idle"]]
    assert fields_of(found["node"]["definition"]) == [["next", "key", "cold"], ["name"]]
    assert fields_of(found["spread"]["definition"]) == [["a", "b", "idle"]]
    assert {(found[name]["old_hot_lines"], found[name]["new_hot_lines"]) for name in ("node", "spread")} == {(2, 1)}
    assert re.findall(r"_Alignas\(64\).* (\w+);", found["shared"]["definition"]) == ["mine", "yours"]
    check_size("cc", "c", "", found)
