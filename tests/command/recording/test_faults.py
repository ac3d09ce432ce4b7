"""What becomes of the status, the trace and the folder when disks fill, readers go and signals come."""

import contextlib
import fcntl
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import MEMREC, MEMREP, WORKLOADS, build, memrec, memrep, record_in_steps, run, sampled, totals, wait_until
from machine import need, needs
from perfdata import Writer, data_src

NOBODY = 65534
SOFTWARE, SIM = ("--source=software",), ("--source=sim", "-c", "100")
WAYS = {"software": SOFTWARE, "sim": SIM, "heap": (*SOFTWARE, "--heap"),
        "stat": ("--stat", "-e", "page-faults", "-I", "20"), "attached": (*SOFTWARE, "-p", str(os.getpid()))}
WRITERS = [("export", f"--to={name}") for name in ("memrec", "perf", "pprof", "folded", "csv")] + [("html",)]
EARLIER = {"memrec.data": b"earlier", "memrec.data.old": b"earliest"}

as_root = needs("root")  # only root can make another user's files
pytestmark = [needs("perf-events"), pytest.mark.once]


@pytest.fixture(autouse=True)
def own_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.delenv("SUDO_UID", raising=False)


@pytest.fixture(params=WAYS)
def way(request):
    if request.param == "sim":
        need("valgrind")
    return WAYS[request.param]


@pytest.fixture
def disk():
    """A small file system, which only a helper process has mounted."""
    need("namespaces")
    os.mkdir("disk")
    script = "mount -t tmpfs -o size=1m none disk && echo && exec cat"
    with subprocess.Popen(["unshare", "-rm", "sh", "-c", script], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield Path(f"/proc/{holder.pid}/cwd/disk")


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    path = tmp_path_factory.mktemp("trace") / "perf.data"
    with Writer(str(path), [("cpu/mem-loads/P", 0x1CD)]) as out:
        for index in range(5000):
            out.sample(1000 + index, 50, 50, 0x400000 + index % 20, 0x900000 + index, data_src("L2"), weight=14)
    return path


def fill(disk):
    run("dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k", status=1)


def contents(folder="."):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.name != "filler"}


def put_earlier(folder="."):
    for name, data in EARLIER.items():
        Path(folder, name).write_bytes(data)


def limit(kind, size):
    return lambda: resource.setrlimit(kind, (size, size))


def usual_signals():
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def start(*argv, **options):
    """Record a script, and return once it has printed its process ID to stderr."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, **options}
    process = subprocess.Popen([MEMREC, *argv[:-1], "sh", "-c", argv[-1]], encoding="utf-8",
                               preexec_fn=usual_signals, **options)
    process.command = int(next(line for line in process.stderr if line.strip().isdigit()))
    return process


def end(process):
    """(status, stderr), once the command has let go of stderr too."""
    stderr = process.communicate("\n", timeout=60)[1]
    return process.returncode, stderr


def is_whole(path="memrec.data"):
    return "has no end" not in memrep("info", "-i", path).stderr


def test_a_disk_that_is_full_at_the_start_keeps_the_earlier_traces(way, disk):
    put_earlier(disk)
    fill(disk)
    done = memrec(*way, "-o", disk / "memrec.data", "echo", "ran", status=125)
    assert "No space left" in done.stderr and not done.stdout
    assert contents(disk) == EARLIER


def test_a_write_that_fails_later_leaves_what_was_written(way):
    process = start(*way, "echo $$ >&2; read x; echo finished >&2")
    wait_until(lambda: os.path.exists("memrec.data"))
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (os.path.getsize("memrec.data") + 10,) * 2)
    status, stderr = end(process)
    assert status == 125 and "finished" in stderr and "memrec.data is incomplete" in stderr
    assert os.listdir() == ["memrec.data"] and not is_whole()


def test_a_closed_pipe_lets_the_command_finish(way):
    reader, writer = os.pipe()
    os.close(reader)
    process = start(*way, "-o", "-", "echo $$ >&2; read x; echo finished >&2", stdout=writer)
    os.close(writer)
    status, stderr = end(process)
    assert status == 125 and "finished" in stderr and "Broken pipe" in stderr
    assert not os.listdir()


def test_counts_that_cannot_be_printed_are_still_in_the_trace():
    with open("/dev/full", "w") as full:
        status, stderr = end(start(*WAYS["stat"], "echo $$ >&2; read x", stdout=full))
    assert status == 125 and "No space left" in stderr and is_whole()


def test_a_stalled_reader_does_not_keep_memrec_from_ending():
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    process = start(*SOFTWARE, "-o", "-", "echo $$ >&2; exec sleep 600", stdout=writer)
    process.terminate()
    status, stderr = end(process)
    assert status == 125 and "its reader takes nothing" in stderr
    os.close(reader)
    os.close(writer)


def test_a_stalled_reader_of_counts_holds_up_neither_the_trace_nor_signals():
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    process = start(*WAYS["stat"], "echo $$ >&2; exec sleep 600", stdout=writer)
    wait_until(lambda: memrep("stat", "--format=csv", status=None).stdout.count("page-faults") > 5)
    process.terminate()
    status, stderr = end(process)
    assert status == 125 and "nothing reads the counts" in stderr and is_whole()
    os.close(reader)
    os.close(writer)


def test_counting_without_a_command_ends_when_its_reader_leaves():
    reader, writer = os.pipe()
    os.close(reader)
    done = memrec(*WAYS["stat"], "-p", os.getpid(), capture_output=False, stdout=writer, stderr=subprocess.PIPE,
                  status=125, timeout=60)
    os.close(writer)
    assert "Broken pipe" in done.stderr and is_whole()


def test_a_bus_error_is_explained():
    process = start(*SOFTWARE, "echo $$ >&2; read x")
    wait_until(lambda: memrep("--format=csv", status=None).stdout.count("\n") > 1)
    process.send_signal(signal.SIGBUS)
    status, stderr = end(process)
    assert status == 125 and "cut short" in stderr


def test_a_full_tmpdir_costs_a_pipe_only_its_symbols(disk, monkeypatch):
    fill(disk)
    monkeypatch.setenv("TMPDIR", str(disk))
    done = memrec(*SOFTWARE, "-o", "-", "true", encoding=None)
    assert b"no symbols were appended" in done.stderr
    assert b"TMPDIR" in memrep("-i", "-", input=done.stdout, encoding=None, status=1).stderr
    Path("piped").write_bytes(done.stdout)
    assert is_whole("piped") and not contents(disk)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_ends_the_command_and_leaves_a_whole_trace(way, number):
    process = start(*way, "echo $$ >&2; while :; do :; done")
    process.send_signal(number)
    assert process.wait(60) == -number
    end(process)
    assert os.listdir() == ["memrec.data"] and is_whole()


def test_the_command_outlives_a_killed_memrec(way):
    process = start(*way, "echo $$ >&2; read x; /bin/echo finished >&2")
    wait_until(lambda: os.path.exists("memrec.data"))
    process.kill()
    assert end(process) == (-signal.SIGKILL, "finished\n")
    assert os.listdir() == ["memrec.data"] and not is_whole()


def test_a_killed_command_or_simulator_leaves_a_whole_trace(way):
    process = start(*way, "echo $$ >&2; read x")
    os.kill(process.command, signal.SIGKILL)
    status, stderr = end(process)
    assert status == -signal.SIGKILL and ("killed outright" in stderr) == (way == SIM)
    assert os.listdir() == ["memrec.data"] and is_whole()


@needs("valgrind", "x86-64")
def test_a_simulator_that_cannot_start_keeps_the_earlier_traces(tmp_path_factory):
    """The program's data would lie where Valgrind is loaded."""
    folder = tmp_path_factory.mktemp("huge")
    (folder / "huge.c").write_text("char huge[70UL << 30]; int main(void) { return huge[0]; }")
    program = build(folder / "huge.c", folder, "-no-pie", "-mcmodel=large")
    put_earlier()
    assert "static data" in memrec(*SIM, program, status=125).stderr
    assert contents() == EARLIER


def test_a_file_size_limit_below_the_heap_ring_is_named():
    put_earlier()
    done = memrec(*WAYS["heap"], "true", status=125, preexec_fn=limit(resource.RLIMIT_FSIZE, 1 << 16))
    assert "ulimit -f" in done.stderr and contents() == EARLIER


def test_messages_carry_no_escapes():
    assert "\\x1b[2J" in memrec("no\x1b[2J", status=127).stderr
    assert "\x1b" not in memrec(*SOFTWARE, "-o", "a\x1b[2J", "true").stderr


@pytest.mark.parametrize("way", ["sim", "heap"], indirect=True)
@pytest.mark.parametrize("own", [True, False])
def test_a_malloc_of_the_programs_own_gets_a_note(way, own):
    definition = "void *malloc(size_t n) { return calloc(1, n); }" if own else ""
    Path("p.c").write_text(f"#include <stdlib.h>\n{definition}\n"
                           "int main(void) { void *(*volatile get)(size_t) = malloc; return !get(1); }")
    program = build(Path("p.c"), Path.cwd(), "-fno-pie", "-no-pie")
    assert ("malloc of its own" in memrec(*way, program).stderr) == own


@pytest.mark.parametrize("program", ["memrec", "memrep"])
def test_streams_that_the_user_names_are_written(program, trace):
    def write(path, **options):
        argv = (MEMREC, *SOFTWARE, "-o", path, "echo") if program == "memrec" else (
            MEMREP, "export", "--to=memrec", "-i", trace, "-o", path)
        subprocess.run(argv, check=True, timeout=60, **options)

    with open("a", "w") as a, open("b", "w") as b, open("c", "w") as c:
        write("/dev/stdout", stdout=a)
        write(f"/dev/fd/{b.fileno()}", pass_fds=[b.fileno()])
        os.mkfifo("fifo")
        os.symlink("fifo", "link")
        with subprocess.Popen(["cat", "fifo"], stdout=c):
            write("link")
    os.symlink(".", "here")
    write("here/d")
    assert all(is_whole(name) and totals(name, "sym") for name in "abcd")


@pytest.mark.parametrize("writer", WRITERS, ids=lambda words: words[-1])
def test_memrep_keeps_the_earlier_file_when_it_cannot_write(writer, trace):
    put_earlier()
    done = memrep(*writer, "-i", trace, "-o", "memrec.data", status=1, preexec_fn=limit(resource.RLIMIT_FSIZE, 10))
    assert "File too large" in done.stderr and contents() == EARLIER
    assert "No space left" in memrep(*writer, "-i", trace, "-o", "/dev/full", status=1).stderr
    assert "cannot write no/out" in memrep(*writer, "-i", trace, "-o", "no/out", status=1).stderr


@pytest.mark.parametrize("argv", [(), ("--format=json",), ("info",), ("c2c",), ("-D",), ("--help",), ("--version",),
                                  ("export", "--to=csv", "-o", "-")], ids=" ".join)
def test_memrep_tells_of_a_full_stdout_and_ends_quietly_with_a_pipe(argv, trace):
    reader, writer = os.pipe()
    os.close(reader)
    options = {"capture_output": False, "stderr": subprocess.PIPE}
    with open("/dev/full", "w") as full:
        assert "No space left" in memrep(*argv, "-i", trace, stdout=full, status=1, **options).stderr
    assert not memrep(*argv, "-i", trace, stdout=writer, status=-signal.SIGPIPE, **options).stderr
    os.close(writer)


@contextlib.contextmanager
def stopped_export(trace, output):
    """An export that stands still with its draft open, and ends after the block.

    It runs in short steps and on our CPU, so it cannot finish while we are kept waiting."""
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cpus)})
    with contextlib.ExitStack() as stack:
        stack.callback(os.sched_setaffinity, 0, cpus)
        process = stack.enter_context(subprocess.Popen(
            [MEMREP, "export", "--to=csv", "-o", output, "-i", *[trace] * 100], preexec_fn=usual_signals))
        stack.callback(process.send_signal, signal.SIGCONT)
        while True:
            process.send_signal(signal.SIGSTOP)
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            files = map(os.readlink, Path(f"/proc/{process.pid}/fd").iterdir())
            if any(file.startswith(f"{Path(output).resolve().parent}/") for file in files):
                break
            process.send_signal(signal.SIGCONT)
            time.sleep(0.001)
        yield process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_an_interrupted_export_leaves_nothing(number, trace):
    put_earlier()
    with stopped_export(trace, "memrec.data") as process:
        process.send_signal(number)
    assert process.returncode == -number and contents() == EARLIER


@pytest.fixture(params=["sticky", "another user's"])
def open_folder(request):
    """A folder in which another user can plant things, beside files that must not change."""
    os.mkdir("safe")
    put_earlier("safe")
    os.mkdir("open")
    if request.param == "sticky":
        os.chmod("open", 0o1777)
    else:
        os.chown("open", NOBODY, NOBODY)
    yield Path("open")
    assert contents("safe") == EARLIER


def plant(link, target):
    os.symlink(target, link)
    os.lchown(link, NOBODY, NOBODY)


@as_root
def test_root_refuses_what_another_user_planted(open_folder, trace, monkeypatch):
    plant(open_folder / "file", "../safe/memrec.data")
    plant(open_folder / "dangling", "../safe/new")
    plant(open_folder / "folder", "../safe")
    plant(open_folder / "device", "/dev/null")
    os.mkfifo(open_folder / "fifo")
    os.chown(open_folder / "fifo", NOBODY, NOBODY)
    for name in ("file", "dangling", "folder/memrec.data", "device", "fifo"):
        assert "another user" in memrec(*SOFTWARE, "-o", open_folder / name, "true", status=125).stderr
        assert "another user" in memrep("export", "--to=csv", "-i", trace, "-o", open_folder / name, status=2).stderr
    monkeypatch.setenv("TMPDIR", "open/folder")
    assert "another user" in memrep("-i", "-", input="x", status=2).stderr
    monkeypatch.setenv("SUDO_UID", str(NOBODY))
    memrec(*SOFTWARE, "-o", open_folder / "device", "true")


@as_root
def test_root_replaces_links_without_writing_through_them(open_folder, trace):
    os.link("safe/memrec.data", open_folder / "out")
    plant(open_folder / "out.old", "../safe/memrec.data.old")
    memrec(*SOFTWARE, "-o", open_folder / "out", "true")
    memrep("export", "--to=memrec", "-i", trace, "-o", open_folder / "out.old")
    assert is_whole(open_folder / "out") and is_whole(open_folder / "out.old")


@as_root
def test_a_folder_that_is_swapped_for_a_link_redirects_nothing(open_folder, trace):
    (open_folder / "sub").mkdir()
    with stopped_export(trace, "open/sub/memrec.data") as process:
        os.rename("open/sub", "open/moved")
        plant("open/sub", "../safe")
    assert process.returncode == 0 and os.listdir("open/moved") == ["memrec.data"]


@as_root
@pytest.mark.parametrize("change, saved", [
    (":", True), ("chown 0 $map; chmod 600 $map", False), ("chown 1 $map", False), ("ln $map /tmp/other", False),
    ("mv $map /tmp/other; ln -s other $map", False), ("rm $map; mkfifo $map", False), ("truncate -s 1T $map", False)])
@needs("root-mounts")
def test_root_saves_only_a_jit_map_that_is_the_targets_own(change, saved):
    """The command gets a /tmp of its own."""
    build(WORKLOADS / "made_code.c", Path("."))
    os.mkdir("tmp")
    os.chmod("tmp", 0o1777)
    os.chmod(".", 0o755)
    script = f"mount --bind tmp /tmp && map=$(setpriv --reuid {NOBODY} ./made_code) && {change}"
    record_in_steps(*SOFTWARE, "unshare", "-m", "sh", "-c", script, steps=[sampled("var", "area")])
    assert ("made at run time@1" in totals("memrec.data", "sym")) == saved
