"""Allocators that the shim cannot see. Each TOUCH() in the workloads says which site its byte must have."""

import re
from pathlib import Path

import pytest
from harness import WORKLOADS, build, memrec, memrep, rows, run, simulate, totals
from machine import needs

pytestmark = needs("valgrind")
once = pytest.mark.once

EVERY_STORE = ("-t", "store", "-c", 1)
FUNCTIONS = """--alloc-fn arena_get:2 --alloc-fn slab_get --alloc-fn tiny_get:2 --alloc-fn rows_get:1x2
               --alloc-fn passed_on --alloc-fn weighed_get:2 --free-fn slab_put --free-fn arena_reset""".split()


def pools(*flags, compiler=None):
    return build(WORKLOADS / "pools.c", Path.cwd(), *flags, compiler=compiler)


def check_sites(source):
    expected = {f"{source}:{number}": {match[1].replace("nothing", "")}
                for number, line in enumerate((WORKLOADS / source).read_text().splitlines(), 1)
                if (match := re.match(r"\s+TOUCH\(.*, (\w+)\);", line))}
    found = {}
    for row in rows("memrec.data", "srcline,alloc,access_size"):
        if row["srcline"] in expected and row["access_size"] == "1":
            found.setdefault(row["srcline"], set()).add(row["alloc"].split(" ")[0])
    assert found == expected


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O2"), pytest.param("gcc", "-O0 -static", marks=once),
    pytest.param("clang", "-O2", marks=[once, needs("clang")])])
def test_the_users_functions_and_valgrinds_requests(compiler, flags):
    done = simulate(*EVERY_STORE, *FUNCTIONS, pools(*flags.split(), compiler=compiler))
    assert "-fn" not in done.stderr
    check_sites("pools.c")


@once
@needs("c++")
@pytest.mark.parametrize("library", [
    "-static", *(pytest.param(f"-l:lib{name}.a", marks=needs(f"static-{name}"))
                 for name in ("jemalloc", "tcmalloc_minimal"))])
def test_an_allocator_that_is_linked_in(library):
    program = build(WORKLOADS / "pools.cc", Path.cwd(), "-O2", library, "-ldl")
    done = simulate(*EVERY_STORE, "--alloc-fn=store::Pool::take", "--free-fn=store::Pool::clear", "env", program)
    assert "not recorded" not in done.stderr
    check_sites("pools.cc")


def test_prefixes_in_libraries_that_come_and_go():
    source = WORKLOADS / "named_allocator.c"
    libraries = [build(source, Path.cwd(), "-shared", "-fPIC", f"-DPREFIX={prefix}", name=f"{prefix}.so")
                 for prefix in ("_rjem_", "mi_", "any")]
    simulate(*EVERY_STORE, build(source, Path.cwd(), "-ldl"), *libraries)
    check_sites("named_allocator.c")
    assert sum(count for site, count in totals("memrec.data", "alloc").items() if site.startswith("run ")) == 3


def test_what_cannot_be_watched_is_told():
    told = {"no_such": "found no such function", "within_a_pool": "was inlined",
            "arena_get": "argument 1 is no size; argument 2 may be", "slab_get:3": "has no argument 3",
            "slab_put": "returns no pointer"}
    done = simulate(*(f"--alloc-fn={name}" for name in told), pools("-O2", compiler="gcc"))
    for name, text in told.items():
        assert re.search(f"--alloc-fn {name}: .*{text}", done.stderr)


@once
def test_no_size_is_guessed_without_dwarf():
    done = simulate(*EVERY_STORE, "--alloc-fn=tiny_get:2", "--alloc-fn=arena_get",
                    pools("-O2", "-g0", compiler="gcc"))
    assert "build with -g" in done.stderr and "which of its arguments is the size" in done.stderr
    assert not {"cloned", "cloned_too", "first", "second"} & set(totals("memrec.data", "alloc"))


@pytest.mark.parametrize("argv, message", [
    (["--alloc-fn=f:0"], "counted from 1"), (["--alloc-fn=:2"], "counted from 1"),
    (["--alloc-fn=f:"], "counted from 1"),
    (["--alloc-fn=f", "--free-fn=g:1x2"], "the pointer"), (["--free-fn=g"], "of an --alloc-fn"),
    (["--alloc-fn=f", "--no-heap"], "rule each other out")])
def test_refusals(argv, message):
    assert message in memrec(*argv, "true", status=125).stderr


def record_mixed(way, *flags, options=()):
    simulate("--cache=l1=32K:8,l2=128K,l3=0", *options, build(WORKLOADS / "mixed_block.c", Path.cwd(), *flags), way)


@needs("x86-64")
@pytest.mark.parametrize("way, options", [("chunks", []), ("global", []), ("shared", ["--no-heap"])])
def test_a_pool_is_pointed_out(way, options):
    record_mixed(way, options=options)
    for view in [["--sort=object"]] + [[], ["advise"]] * (way == "chunks"):
        text = " ".join(memrep(*view).stdout.split())
        assert "looks like a pool" in text and "struct order" in text and "--alloc-fn arena_get:2" in text


@once
def test_an_arena_is_known_by_its_work_where_no_type_is():
    record_mixed("chunks", "-DUNTYPED", options=["-c", 100])
    text = " ".join(memrep("--sort=object").stdout.split())
    assert "is chunks that an allocator divides up" in text and "--alloc-fn arena_get:2" in text


@once
@needs("x86-64")
def test_an_opened_pool_has_objects_with_types():
    record_mixed("global", options=["--alloc-fn=arena_get:2"])
    assert "like a pool" not in memrep("--sort=object").stdout
    found = {key for key, count in totals("memrec.data", "object,type").items() if key[1].startswith("struct ")
             and key[0].startswith("fill ")}
    assert len({name for name, _ in found}) == 3
    assert sorted(kind for _, kind in found) == ["struct note", "struct order", "struct user"]


@once
@needs("x86-64")
@pytest.mark.parametrize("shape", ["RECORDS", "WORLD"])
def test_an_array_or_struct_is_no_pool(shape):
    record_mixed("plain", f"-D{shape}")
    assert {"struct user", "struct order", "struct note"} <= set(totals("memrec.data", "type"))
    assert "like a pool" not in memrep("--sort=object").stdout


@once
@needs("go")
def test_a_function_of_go_is_refused_as_that(tmp_path):
    (tmp_path / "pool.go").write_text("package main\nvar pool [8]int\n//go:noinline\n"
                                      "func get(n int) *int { return &pool[n] }\nfunc main() { *get(1) = 1 }\n")
    run("go", "build", "pool.go", cwd=tmp_path)
    said = simulate("--alloc-fn", "main.get", tmp_path / "pool").stderr
    assert "--alloc-fn main.get: Go's functions cannot be watched" in said and "no such function" not in said
