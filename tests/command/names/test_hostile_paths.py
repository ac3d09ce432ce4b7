"""What a trace and its binaries can make memrep open, fetch and show."""

import ctypes
import os
import shutil
import socket
import subprocess

import pytest
from harness import MEMREP, build, memrep, run, totals
from perfdata import Writer, data_src, symbols

PID, BASE, JIT, IN_OPEN = 700, 0x555500000000, 0x7F0000000000, 0x20
SOURCE = "struct pair { long a, b; } pair;\nint main(void) { return ++pair.b; /* SECRET */ }\n"
BUILD_ID = "ab" * 20


class Traps:
    """FIFOs that tell whether anything opened them, however briefly."""

    def __init__(self):
        self.libc = ctypes.CDLL(None)
        self.events = open(self.libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0)

    def set(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        os.mkfifo(path)
        assert self.libc.inotify_add_watch(self.events.fileno(), bytes(path), IN_OPEN) >= 0

    def sprung(self):
        return self.events.read(4096) is not None


@pytest.fixture
def traps():
    traps = Traps()
    with traps.events:
        yield traps
        assert not traps.sprung()


def program_in(folder, *flags, source="pair.c"):
    (folder / "pair.c").write_text(f'#line 2 "{folder / source}"\n{SOURCE}')
    return build(folder / "pair.c", folder, "-fPIE", "-pie", f"-Wl,--build-id=0x{BUILD_ID}", *flags)


def trace_of(program, pid=PID):
    trace, at = program.with_suffix(".data"), symbols(program)
    with Writer(trace, [("cpu/mem-loads/P", 0x1CD)]) as w:
        w.mmap_elf(1, pid, BASE, str(program))
        w.mmap(1, pid, JIT, 4096, 0, "//anon", prot=7)
        for ip in (BASE + at["main"][0], JIT):
            w.sample(2, pid, pid, ip, BASE + at["pair"][0], data_src("L1"), weight=4)
    return trace


def look_everywhere(trace, *argv, lacking=(), **options):
    """annotate fails only for lack of symbols, and layout only for lack of types."""
    for view, wants, refusal in [(["--sort=sym,inline,type"], None, ""), (["info"], None, ""),
                                 (["annotate", "main"], "symbols", "'main'"), (["layout", "pair"], "types", "'pair'")]:
        done = memrep(*view, "-i", trace, *argv, timeout=60, status=int(wants in lacking), **options)
        assert refusal in done.stderr if wants in lacking else done.stdout


def test_a_trap_notices(traps, tmp_path):
    traps.set(tmp_path / "fifo")
    os.close(os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK))
    assert traps.sprung()


@pytest.mark.parametrize("name, lacking", [("pair", ["symbols", "types"]), ("pair.c", [])])
def test_a_binary_or_source_file(traps, tmp_path, name, lacking):
    trace = trace_of(program_in(tmp_path))
    traps.set(tmp_path / name)
    look_everywhere(trace, lacking=lacking)


def test_debug_files_caches_and_maps(traps, tmp_path):
    program = program_in(tmp_path)
    trace = trace_of(program)
    run("objcopy", "--only-keep-debug", program, tmp_path / "linked")
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={tmp_path / 'linked'}", program)
    cached = f"cache/.build-id/ab/{BUILD_ID[2:]}"
    for name in ("linked", ".debug/linked", f"{cached}/elf", f"{cached}/debug", f"{cached}.debug",
                 f"tmp/perf-{PID}.map", "kallsyms"):
        traps.set(tmp_path / name)
    look_everywhere(trace, "--buildid-dir", tmp_path / "cache", "--symfs", tmp_path,
                    "--kallsyms", tmp_path / "kallsyms", lacking=["types"])


def add_altlink(elf, target):
    link = elf.with_name("link")
    link.write_bytes(bytes(target) + b"\0" + bytes.fromhex(BUILD_ID))
    run("objcopy", f"--add-section=.gnu_debugaltlink={link}", elf)


@pytest.mark.parametrize("depth", [1, 2])
def test_shared_dwarf(traps, tmp_path, depth):
    program = program_in(tmp_path)
    chain = [program, tmp_path / "shared"][:depth] + [tmp_path / "fifo"]
    shutil.copy(program, tmp_path / "shared")
    for elf, target in zip(chain, chain[1:]):
        add_altlink(elf, target)
    traps.set(tmp_path / "fifo")
    trace = trace_of(program)
    look_everywhere(trace, lacking=["types"])
    assert "cannot read the DWARF" in memrep("-i", trace, "--sort=srcline").stderr


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("name", ["pair.dwo", "bin/pair.dwo", "bin/pair.dwp"])
def test_split_dwarf(traps, tmp_path, name, version):
    (tmp_path / "pair.c").write_text(SOURCE)
    (tmp_path / "bin").mkdir()
    run("cc", "-c", "-O1", f"-gdwarf-{version}", "-gsplit-dwarf", "-fPIE", "pair.c", cwd=tmp_path)
    run("cc", "-pie", "pair.o", "-o", "bin/pair", cwd=tmp_path)
    trace = trace_of(tmp_path / "bin/pair")
    assert "struct pair" in totals(trace, "type")
    traps.set(tmp_path / name)
    look_everywhere(trace, lacking=["types"])
    assert "pair.c:2" in totals(trace, "srcline")


def test_debuginfod_is_not_asked(tmp_path):
    program = program_in(tmp_path)
    trace = trace_of(program)
    run("strip", "--strip-debug", program)
    with socket.create_server(("127.0.0.1", 0)) as server:
        look_everywhere(trace, lacking=["types"],
                        env={**os.environ, "HOME": str(tmp_path), "DEBUGINFOD_TIMEOUT": "1",
                             "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}"})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("named", ["id_rsa", "link.c"])
def test_only_source_code_is_shown(tmp_path, named):
    (tmp_path / "id_rsa").write_text("SECRET\n" * 9)
    (tmp_path / "link.c").symlink_to("id_rsa")
    done = memrep("annotate", "main", "-i", trace_of(program_in(tmp_path, source=named)), "--symfs=/")
    assert "SECRET" not in done.stdout and "id_rsa is not named like a source file" in done.stderr


def test_a_binary_that_came_with_a_trace_shows_no_private_source(tmp_path):
    program, parcel = program_in(tmp_path), tmp_path / "parcel"
    trace = trace_of(program)
    (tmp_path / "pair.c").chmod(0o600)
    assert "SECRET" in memrep("annotate", "main", "-i", trace).stdout
    parcel.mkdir()
    program.rename(parcel / program.name)
    trace = trace.rename(parcel / trace.name)
    for more in ([], ["--symfs", parcel]):
        done = memrep("annotate", "main", "-i", trace, *more)
        assert "SECRET" not in done.stdout and "pair.c is private" in done.stderr
    (parcel / tmp_path.relative_to("/")).mkdir(parents=True)
    shutil.copy(tmp_path / "pair.c", parcel / tmp_path.relative_to("/"))
    assert "SECRET" in memrep("annotate", "main", "-i", trace, "--symfs", parcel).stdout


def test_a_private_jit_map_is_not_for_another_machines_trace(tmp_path):
    trace, path = trace_of(program_in(tmp_path), os.getpid()), f"/tmp/perf-{os.getpid()}.map"
    with open(path, "x") as out:
        out.write(f"{JIT:x} 10 SECRET\n")
    try:
        for mode, shown in ((0o644, True), (0o600, False)):
            os.chmod(path, mode)
            assert ("SECRET" in totals(trace, "sym")) == shown
    finally:
        os.unlink(path)


def test_a_binary_that_is_cut_while_it_is_mapped(tmp_path):
    """The export stalls on a full pipe, long before it needs the last sample's line."""
    program = program_in(tmp_path)
    trace, main = tmp_path / "long.data", symbols(program)["main"]
    with Writer(trace, [("cpu/mem-loads/P", 0x1CD)]) as w:
        w.mmap_elf(1, PID, BASE, str(program))
        for i in range(30000):
            w.sample(2 + i, PID, PID, BASE + main[0] + (i == 29999), 0, data_src("L1"))
    with subprocess.Popen([MEMREP, "export", "--to=csv", "-o-", "-j1", "--sort=inline", "-i", trace],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        assert b"pair.c:3" in child.stdout.read(4096)
        os.truncate(program, 0)
        said = child.communicate()[1]
    assert child.returncode == 1 and b"was cut short" in said
