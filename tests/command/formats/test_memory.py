"""Reports keep to a memory budget, and neither program aborts or goes wrong when memory runs out."""

import os
import re
import resource
import shlex
import subprocess
from pathlib import Path

import pytest
from crafted import END, ROWS, chunk, ever_new_addresses
from harness import MEMREC, MEMREP, ROOT, build, memrep, rows, rows_so_far, run, simulate, wait_until
from machine import needs

MIB = 1 << 20
BLAME = "the key 'addr' has the most distinct values"


def write(size):
    Path("memrec.data").write_bytes(ever_new_addresses(size))


@pytest.mark.once
def test_a_small_file_of_new_addresses_passes_the_usual_budget():
    write(93000)
    assert memrep("--sort=addr", "-j2", status=1).stderr == (
        f"memrep: the report needs more memory than its budget of 374.0 MiB: {BLAME}: take fewer samples with "
        "--time or --where, keep that key out of --sort, or raise it with --max-memory\n")


@pytest.mark.parametrize("argv", ["-s mem,page,addr,sym -j1", "-s addr,page -j16", "-s sym,addr -H --format=json",
                                  "diff memrec.data memrec.data -s addr"])
def test_the_key_at_fault_is_named(argv):
    write(93000)
    done = memrep(*argv.split(), "--max-memory=32M", status=1)
    assert f"budget of 32 MiB: {BLAME}" in done.stderr and not done.stdout and done.stderr.count("\n") == 1


def test_the_budget_can_be_raised():
    write(100)
    assert BLAME in memrep("-s", "addr", "--max-memory=4M", status=1).stderr
    assert len(rows("memrec.data", "addr", "--max-memory=1G")) == ROWS
    assert "expected a size of 1M or more" in memrep("--max-memory=500", status=2).stderr


def test_the_browser_gives_the_terminal_back(terminal):
    write(93000)
    terminal.start("-s", "addr", "--max-memory=32M", width=250)
    terminal.assert_restored(1)
    terminal.wait(BLAME)


def test_so_does_top(terminal):
    start = ever_new_addresses(0)[:-len(chunk(END, 0))]
    Path("memrec.data").write_bytes(start)
    terminal.start("-s", "addr", "--max-memory=16M", view="top", width=250)
    wait_until(lambda: terminal.tmux("display", "-p", "#{alternate_on}") == "1\n")
    with open("memrec.data", "ab") as file:
        file.write(ever_new_addresses(3000)[len(start):])
    terminal.assert_restored(1)
    terminal.wait(BLAME)


def limited(size, *argv):
    return run(*argv, status=None, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (size, -1)), timeout=120)


def limits(program, step):
    """Upwards from where the dynamic loader, whose failures are its own, has enough."""
    least = next(size for size in range(4 * MIB, 256 * MIB, MIB)
                 if re.match("memre[cp][: ]", (done := limited(size, program, "--version")).stdout + done.stderr))
    return range(least, 1 << 30, step)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    program = build(ROOT / "tests/workloads/types_vector.cc", folder, "-g", "-gz", compiler="c++")
    simulate("--no-symbols", "-o", folder / "trace", program)
    return folder / "trace"


@needs("plain-build", "valgrind", "c++")
@pytest.mark.parametrize("argv", ["-s sym,srcline,type,alloc -j1 -d types_vector", "export --to memrec -j4 -o out",
                                  "export --to pprof -j1 -o out -d types_vector"])
def test_under_any_limit_a_report_is_whole_or_absent(recorded, argv):
    command = [MEMREP, *argv.split(), "-i", recorded, "--symfs=/"]
    for size in limits(MEMREP, MIB):
        done = limited(size, *command)
        if not done.returncode:
            break
        assert (done.returncode, done.stdout, os.listdir()) == (1, "", [])
        assert re.fullmatch("memrep: out of memory, which ulimit -v holds to .*\n", done.stderr)
    files = {name: Path(name).read_bytes() for name in os.listdir()}
    free = run(*command)
    assert (done.stdout, done.stderr) == (free.stdout, free.stderr)
    assert files == {name: Path(name).read_bytes() for name in os.listdir()}


@needs("plain-build", "perf-events")
def test_under_any_limit_a_command_runs_to_its_end_or_not_at_all():
    for size in limits(MEMREC, 2 * MIB):
        done = limited(size, MEMREC, "--source=software", "--heap", "sh", "-c", "echo began; echo ended")
        if not done.returncode:
            break
        assert done.returncode == 125 and "memory" in done.stderr and done.stdout in ("", "began\nended\n")
        assert not [name for name in os.listdir() if not name.startswith("memrec.data")]
        if os.listdir():
            memrep("info")
    assert done.stdout == "began\nended\n" and rows("memrec.data", "comm")


@needs("plain-build", "perf-events")
def test_a_command_outlives_the_recorders_memory():
    """It allocates more than the shim's ring holds, so it would wait for ever if memrec still seemed to listen."""
    Path("hoard.c").write_text("#include <stdlib.h>\nvoid *volatile kept;\n"
                               "int main(void) { for (int i = 0; i < 1000000; i++) kept = malloc(8); }\n")
    script = f"read go; {shlex.quote(str(build(Path('hoard.c'), Path.cwd())))} && echo hoarded; read go; touch ended"
    with subprocess.Popen([MEMREC, "-q", "--source=software", "--heap", "sh", "-c", script], text=True, bufsize=1,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
        wait_until(lambda: rows_so_far("comm"))
        size = int(Path(f"/proc/{recorder.pid}/statm").read_text().split()[0]) * resource.getpagesize()
        resource.prlimit(recorder.pid, resource.RLIMIT_AS, (size, size))
        print(file=recorder.stdin)
        assert recorder.stdout.readline() == "hoarded\n"
        assert recorder.stderr.readline().startswith("memrec: out of memory")
        assert "waiting for the command" in recorder.stderr.readline() and recorder.poll() is None
        print(file=recorder.stdin)
        assert recorder.wait() == 125 and Path("ended").exists()
    assert "sh" in [row["comm"] for row in rows("memrec.data", "comm")]
