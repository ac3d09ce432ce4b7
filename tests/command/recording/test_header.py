"""<memrec.h>: that it builds everywhere and does nothing alone, and what its macros do under memrec."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, MEMREC, WORKLOADS, build, memrec, memrep, rows, run, wait_until
from machine import need, needs

INCLUDE = f"-I{BUILD / 'include'}"
FAULTS = ("--source=software", "-d", "-c1")
TOUCHERS = ("before", "during", "after", "in_child", "in_thread")
LONG_NAME = "é" * 30 + "..."
live = needs("perf-events", "4k-pages")
sources = pytest.mark.parametrize("source", [pytest.param(FAULTS, marks=live, id="native"), pytest.param(
    ("--source=sim", "-c1", "-t", "store"), marks=[needs("valgrind"), pytest.mark.once], id="sim")])


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(WORKLOADS / "header.c", tmp_path_factory.mktemp("header"), INCLUDE, "-O2")


def touched(*keys):
    """{(function, its keys without their lines): samples}"""
    found = {}
    for row in rows("memrec.data", ",".join(("sym", "object", *(key for key in keys if key != "object")))):
        if row["sym"] in TOUCHERS and not row["object"].startswith("[stack"):
            label = (row["sym"], *(row[key].split(" (")[0] for key in keys))
            found[label] = found.get(label, 0) + int(row["samples"])
    return found


BLOCKS = {("during", "new_user"): 3, ("during", "new_order"): 2, ("in_child", "new_order"): 3,
          ("in_child", "new_user"): 3, ("in_thread", "new_order"): 10}
NAMES = {("during", "head"): 1, ("during", "half"): 3, ("during", "table"): 2, ("during", "cache"): 6,
         ("in_child", r"\x1b[2Jshared"): 4, ("after", LONG_NAME): 4}


@pytest.mark.once
@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-std=c89 -Wconversion -Wdeclaration-after-statement -static -DMEMREC_WARNINGS_"),
    ("gcc", "-std=c2x -O2 -flto -masm=intel -no-pie"),
    ("g++", "-xc++ -std=c++98 -Wold-style-cast -Wuseless-cast -Wzero-as-null-pointer-constant"),
    ("clang", "-std=c99 -Weverything -O1"),
    ("clang++", "-xc++ -std=c++20 -Weverything"),
    ("gcc", "-std=c89 -DMEMREC_DISABLE"),
])
def test_it_builds_without_warnings_in_several_files(compiler, flags):
    need(compiler, *["x86-64"] * ("masm" in flags))
    Path("a.c").write_text("#include <memrec.h>\nvoid other(char *p);\nstatic int send, syscall_;\n"
                           'int main(void) { char c; MEMREC_START(); other(&c); MEMREC_NAME(&c, 1, "c");\n'
                           "if (send) MEMREC_STOP(); else MEMREC_FREE(&c);\nreturn send + syscall_; }\n")
    Path("b.c").write_text("#include <memrec.h>\nvoid other(char *p);\nvoid other(char *p) { MEMREC_ALLOC(p, 1); }\n")
    Path("c.c").write_text("#include <memrec.h>\nextern int uses_no_macro;\n")
    run(compiler, INCLUDE, "-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror", *flags.split(), "a.c", "b.c", "c.c")
    run("./a.out")


@needs("perf-events")
def test_arguments_are_evaluated_once_and_errno_is_kept(program):
    gone = {**os.environ, "MEMREC_LINK": "f" * 32}
    assert {run(program, "arguments").stdout, run(program, "arguments", env=gone).stdout,
            memrec(*FAULTS, program, "arguments").stdout} == {"6 1\n"}


@live
@pytest.mark.parametrize("flags, through", [((), ()), (("-D", "-1"), ()), ((), ("sh", "-c", 'env -i "$P" "$0"'))])
def test_only_the_window_is_recorded(program, flags, through):
    memrec(*FAULTS, *flags, *(through or [program]), "window", env={**os.environ, "P": str(program)})
    assert touched() == {("during",): 7}


@sources
def test_blocks_have_their_callers_sites(program, source):
    memrec(*source, program, *["few"] * (source != FAULTS), "blocks")
    assert touched("alloc") == {**BLOCKS, ("after", "map"): 3}


@live
def test_blocks_and_names_need_no_shim(program):
    memrec(*FAULTS, "--no-heap", program, "names")
    assert touched("object").items() >= NAMES.items()
    memrec(*FAULTS, "sh", "-c", '"$P" blocks', env={**os.environ, "P": str(program)})
    assert touched("alloc") == {**BLOCKS, ("after", ""): 3}


@sources
def test_a_name_is_its_ranges_object_until_that_is_freed(program, source):
    memrec(*source, program, "names")
    assert touched("object") == {**NAMES, ("after", "names"): 5}
    assert touched("object", "alloc")["during", "cache", "names"] == 6
    assert "\x1b" not in memrep("--sort=object").stdout


def start(*argv):
    return subprocess.Popen(list(map(str, argv)), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                            stderr=subprocess.PIPE, encoding="utf-8")


@live
@needs("root")
def test_a_running_process_is_told_and_outlives_memrec(program):
    with start(program, "wait", "window", "wait", "blocks", "wait", "blocks", "arguments") as target:
        target.stdout.readline()
        for flags, expected in ((("-D", "-1"), {("during", ""): 7}), ((), {**BLOCKS, ("after", ""): 3})):
            with start(MEMREC, *FAULTS, *flags, "-p", target.pid) as recorder:
                recorder.stderr.readline()  # that it has begun
                print(file=target.stdin, flush=True)
                target.stdout.readline()
                recorder.send_signal(signal.SIGINT)
                recorder.communicate()
            assert touched("alloc") == expected
        assert target.communicate("\n")[0] == "6 1\n"


@live
@pytest.mark.parametrize("then", ["window", "blocks"])
def test_a_program_that_waits_for_memrec_goes_on_when_that_is_killed(program, then):
    def count_connections():
        return Path("/proc/net/unix").read_text().count(f"@memrec-{route}")

    with start(MEMREC, *FAULTS, "--no-heap", program, "names", "wait", then, "arguments") as recorder:
        route = recorder.stdout.readline()[:16]
        recorder.send_signal(signal.SIGSTOP)
        wait_until(lambda: Path(f"/proc/{recorder.pid}/stat").read_text().split()[2] == "T")
        print(file=recorder.stdin, flush=True)
        wait_until(lambda: count_connections() > 1)
        recorder.kill()
        assert recorder.stdout.read() == "6 1\n"


@needs("valgrind")
@pytest.mark.once
def test_other_valgrind_tools_ignore_it(program):
    done = run("valgrind", "-q", "--tool=none", program, "arguments")
    assert (done.stdout, done.stderr) == ("6 1\n", "")
