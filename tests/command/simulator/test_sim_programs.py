"""Real programs under the cache simulator: they behave as they do natively, or memrec says why not."""

import os
import resource
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, MEMREC, WORKLOADS, build, rows, run, simulate, totals
from machine import has, need, needs

pytestmark = needs("valgrind")
on_x86 = needs("x86-64")  # the program is in its assembly

TRACE, FEATS = "memrec.data", WORKLOADS / "sim_feats.c"
MIB = 1 << 20


@pytest.fixture(autouse=True)
def in_folder_with_spaces(tmp_path, monkeypatch):
    (tmp_path / "my work").mkdir()
    monkeypatch.chdir(tmp_path / "my work")


@pytest.fixture(scope="module")
def feats(tmp_path_factory):
    return build(FEATS, tmp_path_factory.mktemp("feats"), "-ldl")


def script(name, text):
    Path(name).write_text(text)
    Path(name).chmod(0o755)
    return Path(name).resolve()


def assert_as_native(*argv, **options):
    """Returns memrec's own messages."""
    native = run(*argv, status=None, **options)
    simulated = simulate(*argv, status=native.returncode, **options)
    lines = simulated.stderr.splitlines(keepends=True)
    assert simulated.stdout == native.stdout
    assert "".join(line for line in lines if not line.startswith("memrec: ")) == native.stderr
    return "".join(line for line in lines if line.startswith("memrec: "))


def limit(kind, size):
    need("high-limits")
    hard = resource.getrlimit(kind)[1]
    return lambda: resource.setrlimit(kind, (size, hard))


@pytest.mark.once
@pytest.mark.parametrize("argv, seen", [
    (["gcc", "-S", "-xc", "-o-", "-"], "cc1"),
    ([sys.executable, "-Sc", "import zlib; print(zlib.crc32(input().encode())); raise SystemExit('bye')"], None),
    (["sqlite3", ":memory:", "create table t(a); insert into t values (6), (7); select sum(a) from t; oops"], None),
    (["sh", "-c", "tr ' ' '\\n' | sort | head -n 2; exit 3"], "sort"),
], ids=["gcc", "python3", "sqlite3", "pipeline"])
def test_output_and_status_are_as_without_memrec(argv, seen):
    if argv[0] in ("gcc", "sqlite3"):
        need(argv[0])
    assert "--source timer" not in assert_as_native(*argv, input="int twice(int n) { return 2 * n; }\n")
    assert totals(TRACE, "comm")[seen or Path(argv[0]).name[:15]] > 0


@needs("zstd")
@pytest.mark.once
def test_zstd_compresses_alike_with_two_threads():
    Path("text").write_text("".join(f"{i * i}\n" for i in range(150000)))
    argv = ["zstd", "-q1", "-T2", "-B524288", "text", "-o"]
    run(*argv, "native")
    simulate(*argv, "simulated")
    assert Path("simulated").read_bytes() == Path("native").read_bytes()
    assert len(totals(TRACE, "tid")) > 1


@pytest.mark.once
def test_scripts_run_as_the_command_and_as_children(feats):
    script("orphan", "#!/nonexistent\n")
    script("inner one", f'#!/bin/sh -e\necho "$0" "$@"\n{feats} spawn {feats}\n')
    assert_as_native(script("outer", "#!/bin/sh\n'./inner one' 'a b'\n./orphan\necho $?\n"))
    assert totals(TRACE, "sym")["work"] > 100


def test_a_program_can_execute_itself_through_proc(feats):
    assert_as_native(feats, "spawn", "/proc/self/exe")
    assert totals(TRACE, "sym,dso")["work", "sim_feats"] > 100


def test_a_library_from_dlopen_is_named(feats):
    simulate(feats, "dlopen", build(FEATS, Path.cwd(), "-shared", "-fPIC", name="plugin.so"))
    assert totals(TRACE, "sym,dso")["work", "plugin.so"] > 100


@needs("clang")
def test_dwarf_5_from_clang_does_no_harm():
    assert_as_native(build(FEATS, Path.cwd(), "-gdwarf-5", "-ldl", compiler="clang"))
    assert totals(TRACE, "sym")["work"] > 100


def test_neither_path_nor_a_usable_tmpdir_is_needed():
    assert_as_native("sh", "-c", "echo $0; ls /nonexistent", env={"TMPDIR": "/nonexistent"})


@pytest.mark.parametrize("feat", ["abort", "trap"])
def test_a_crash_is_the_programs_own_and_leaves_no_vgcore(feats, feat):
    native = run(feats, feat, status=None, preexec_fn=limit(resource.RLIMIT_CORE, 0)).returncode
    done = simulate(feats, feat, status=native, preexec_fn=limit(resource.RLIMIT_CORE, MIB))
    assert native < 0 and "--source timer" not in done.stderr
    assert os.listdir() == [TRACE]
    assert totals(TRACE, "sym")["work"] > 100


def test_the_stack_is_as_deep_as_its_limit(feats):
    simulate(feats, "descend", preexec_fn=limit(resource.RLIMIT_STACK, 64 * MIB))
    small = limit(resource.RLIMIT_STACK, 8 * MIB)
    assert_as_native("sh", "-c", f"ulimit -s 65536; sh -c 'ulimit -s'; {feats} descend", preexec_fn=small)
    assert "ulimit -s" in simulate(feats, "descend", preexec_fn=small, status=-signal.SIGSEGV).stderr


def test_an_unprivileged_user_can_record():
    user = {"user": 65534, "group": 65534, "extra_groups": []} if has("root") else {}
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        shutil.copytree(BUILD / "libexec", Path(folder, "libexec"))
        Path(shutil.copy("/bin/echo", folder)).chmod(0o111)
        argv = [shutil.copy(MEMREC, folder), "--source=sim", "sh", "-c", "./echo hello; exit 4"]
        done = run(*argv, cwd=folder, status=4, **user)
        assert done.stdout == "hello\n" and "./echo may be executed but not read" in done.stderr
        assert totals(Path(folder, TRACE), "comm")["sh"] > 0


@on_x86
@pytest.mark.parametrize("parent", [[], ["sh", "-c", '"$@"; exit', "sh"]], ids=["command", "child"])
def test_an_unknown_instruction_is_named_and_the_samples_are_kept(feats, parent):
    done = simulate(*parent, feats, "avx512", status=128 + signal.SIGILL if parent else -signal.SIGILL)
    assert "-march=x86-64-v3" in done.stderr and "an AVX-512" in done.stderr
    assert "0x62" in done.stderr and "--source timer" in done.stderr
    assert totals(TRACE, "sym")["work"] > 100


def make_setuid():
    Path(shutil.copy("/bin/true", "program")).chmod(0o4755)


def make_32_bit():
    need("i386")
    source = ".globl _start\n_start: mov $1, %eax; mov $5, %ebx; int $0x80\n"
    run("cc", "-m32", "-nostdlib", "-static", "-xassembler", "-", "-o", "program", input=source)


@pytest.mark.parametrize("make, cause", [(make_setuid, "setuid"), (make_32_bit, "32-bit")])
def test_what_valgrind_cannot_start_is_refused_as_the_command_and_runs_natively_as_a_child(make, cause):
    make()
    for command in "./program", script("script", "#!./program\n"):
        refusal = simulate(command, status=125).stderr
        assert cause in refusal and "--source timer" in refusal
    notes = assert_as_native("sh", "-c", "./program; echo $?")
    assert cause in notes and "--source timer" in notes
    assert totals(TRACE, "comm")["sh"] > 0


@pytest.mark.parametrize("compiler", ["c++", "clang++"])
def test_call_chains_need_no_frame_pointers_and_survive_every_way_out(compiler):
    need(compiler)
    program = build(WORKLOADS / "sim_calls.cc", Path.cwd(), "-O2", "-fomit-frame-pointer", compiler=compiler)
    simulate("-g", "-c1", "-t", "store", program)
    report = [row for row in rows(TRACE, "sym", "-g", "--where=var=cell") if row["callers"]]
    chains = {row["sym"]: row["callers"].replace(".cold", "").split(" <- ") for row in report}
    assert len(chains) == len(report)
    for function in "after_return", "after_jump", "after_throw", "after_tail_call", "after_signal", "in_child":
        assert chains[function][:2] == ["outer", "main"], function
    assert chains["in_handler"][0] == "handler" and "outer <- main" in " <- ".join(chains["in_handler"])
    assert chains["in_thread"][0] == "worker" and "main" not in chains["in_thread"]
    assert set(chains["in_depth"]) == {"descend"}
