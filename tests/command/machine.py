"""What this machine has. A test skips through `need` or `needs`, and in no other way.

No probe runs memrec or memrep, or looks at what the build made: a broken product must fail its tests.
`make command-test` passes on CC, PKG_CONFIG, WITHOUT and SANITIZE, which say what was asked of the build.
conftest.py fails a test that skips for a name outside MEMREC_MAY_LACK, where that variable is set.
"""

import ctypes
import ctypes.util
import errno
import functools
import importlib.util
import os
import platform
import resource
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"
BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")
CC = shlex.split(os.environ.get("CC") or "cc")
PKG_CONFIG = shlex.split(os.environ.get("PKG_CONFIG") or "pkg-config")
WITHOUT = os.environ.get("WITHOUT", "").split()
PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241, "riscv64": 241, "ppc64le": 319, "ppc64": 319, "s390x": 331}


def output(*argv, text=""):
    """What a command prints in an empty folder, or None if it fails or is absent."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            done = subprocess.run(argv, input=text, cwd=folder, capture_output=True, encoding="utf-8",
                                  errors="replace", timeout=300, check=False)
        except FileNotFoundError:
            return None
    return None if done.returncode else done.stdout


def succeeds(*argv, text=""):
    return output(*argv, text=text) is not None


def opens_event(kernel=False, whole_cpu=False):
    """Whether the kernel lets this user count page faults."""
    software, page_faults, exclude_kernel, exclude_hv = 1, 2, 5, 6
    flags = [exclude_hv] if kernel else [exclude_kernel, exclude_hv]
    # C fills a bit field from the top on a big-endian machine.
    bits = sum(1 << (63 - flag if sys.byteorder == "big" else flag) for flag in flags)
    attr = struct.pack("=IIQ24xQ16x", software, 64, page_faults, bits)
    pid, cpu = (-1, min(os.sched_getaffinity(0))) if whole_cpu else (0, -1)
    libc = ctypes.CDLL(None, use_errno=True)
    fd = libc.syscall(ctypes.c_long(PERF_EVENT_OPEN[platform.machine()]), ctypes.create_string_buffer(attr),
                      *map(ctypes.c_long, (pid, cpu, -1, 0)))
    if fd >= 0:
        os.close(fd)
    elif ctypes.get_errno() not in (errno.EACCES, errno.EPERM, errno.ENOSYS, errno.ENOENT, errno.ENODEV):
        raise OSError(ctypes.get_errno(), "the probe's own perf_event_open is wrong")
    return fd >= 0


def sysctl(name):
    return int(Path("/proc/sys", *name.split(".")).read_text())


def shows_kernel_addresses():
    path = Path("/proc/kallsyms")
    return os.access(path, os.R_OK) and any(int(line.split()[0], 16) for line in path.read_text().splitlines())


def has_header(name):
    return name not in WITHOUT and any(succeeds(*CC, "-E", "-xc", "-", text=f"#include <{header}>\n")
                                       for header in HEADERS[name].split())


def has_valgrind():
    headers, archives = (output(*PKG_CONFIG, question, "valgrind") for question in ("--variable=includedir", "--libs"))
    return ("valgrind" not in WITHOUT and headers and Path(headers.strip(), "pub_tool_tooliface.h").exists()
            and succeeds(*CC, "-shared", "-nostdlib", "-xc", "-", *shlex.split(archives)))


def perf_records(*flags):
    return succeeds("perf", "record", "-N", "--no-bpf-event", "-e", "page-faults:u", "-o", "trace", *flags, "true")


def allows(limit, size):
    hard = resource.getrlimit(limit)[1]
    return hard == resource.RLIM_INFINITY or hard >= size


def has_io_uring():
    return ctypes.CDLL(None).syscall(425, 1, ctypes.create_string_buffer(120)) >= 0  # io_uring_setup


def valgrind_is_pie():
    """Whether Valgrind's archives for x86-64 were compiled to run at any address."""
    folder = (output(*PKG_CONFIG, "--variable=libdir", "valgrind") or "").strip()
    return succeeds("sh", "-c", 'ar x "$0" "$(ar t "$0" | grep main_util)" && objdump -dr *.o >relocations '
                    "&& ! grep R_X86_64_32 relocations", f"{folder}/valgrind/libvex-amd64-linux.a")


def runs_i386():
    return succeeds("sh", "-c", "cc -m32 -nostdlib -static -xassembler - && ./a.out",
                    text=".globl _start\n_start: mov $1, %eax; mov $0, %ebx; int $0x80\n")


def traces_children():
    """Whether a process may attach to its own child, with PTRACE_SEIZE."""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        return ctypes.CDLL(None).ptrace(*map(ctypes.c_long, (0x4206, child.pid, 0, 0))) == 0


def setuid_drops_events():
    user = output("sh", "-c", 'cp "$(command -v id)" . && chown 65534 id && chmod 4755 id && ./id -u')
    return user == "65534\n" and sysctl("fs.suid_dumpable") != 1


def timer_lands_after():
    """Whether most of a timer's signals interrupt a pointer chase right after its load."""
    return succeeds("sh", "-c", "cc -O1 -D_GNU_SOURCE -xc - && ./a.out", text="""
        #include <signal.h>
        #include <sys/time.h>
        #include <ucontext.h>
        extern char after[];
        static volatile int all, hits;
        static void *list[1 << 19];
        static void see(int n, siginfo_t *info, void *context) {
            all++, hits += ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] == (greg_t)after;
        }
        int main(void) {
            for (long i = 0; i < 1 << 16; i++) list[8 * i] = &list[8 * ((i * 20021 + 1) % (1 << 16))];
            sigaction(SIGALRM, &(struct sigaction){ .sa_sigaction = see, .sa_flags = SA_SIGINFO }, 0);
            setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 300 }, { 0, 300 } }, 0);
            void *p = list;
            __asm__ volatile("1: mov (%0), %0; after: nop; nop; nop; cmpl $100, %1; jl 1b"
                             : "+r"(p) : "m"(all) : "memory");
            return hits < 75;
        }""")


def cgroup_mount():
    """The hierarchy that perf events follow."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    own = [mount[1] for mount in mounts if mount[2] == "cgroup" and "perf_event" in mount[3].split(",")]
    return next(iter(own + [mount[1] for mount in mounts if mount[2] == "cgroup2"]), "/none")


def compresses_with_zstd():
    return succeeds("sh", "-c", "cc -g -c -xc - -o a.o && objcopy --compress-debug-sections=zstd a.o", text="int a;")


HEADERS = {"jansson": "jansson.h", "libiberty": "libiberty/demangle.h demangle.h", "lzma": "lzma.h",
           "ncurses": "curses.h", "pfm": "perfmon/pfmlib_perf_event.h", "zydis": "Zydis/Disassembler.h"}
PROGRAMS = """aarch64-linux-gnu-g++ aarch64-linux-gnu-gcc bash c++ chromedriver clang clang++ dpkg-shlibdeps dwz g++
              gcc gfortran go ld.bfd ld.gold ld.lld ld.mold powerpc64-linux-gnu-gcc rustc scdoc script
              sqlite3 tmux xz zsh zstd""".split()

# {name: (what it stands for, its probe)}
PROBES = {
    "perf-events": ("permission to call perf_event_open", opens_event),
    "kernel-sampling": ("permission to sample the kernel", lambda: opens_event(kernel=True)),
    "whole-cpus": ("permission to sample whole CPUs", lambda: opens_event(whole_cpu=True)),
    "users-perf-events": ("perf events for all users",
                          lambda: has("perf-events") and sysctl("kernel.perf_event_paranoid") <= 2),
    "kernel-addresses": ("addresses in /proc/kallsyms", shows_kernel_addresses),
    "namespaces": ("user and mount namespaces", lambda: succeeds("unshare", "-Urm", "mount", "-ttmpfs", "none", ".")),
    "cgroups": ("permission to make cgroups", lambda: os.access(f"{cgroup_mount()}/cgroup.procs", os.W_OK)),
    "ptrace": ("permission to trace a child", traces_children),
    "uprobes": ("permission to define uprobes in tracefs", lambda: succeeds(
        "unshare", "-m", "sh", "-c", 'mount -t tracefs none "$PWD" && test -w "$PWD/uprobe_events"')),
    "root": ("tests run by root", lambda: os.geteuid() == 0),
    "setuid-drops-events": ("setuid programs that change the user and become undumpable", setuid_drops_events),
    "root-mounts": ("root with permission to mount", lambda: succeeds("unshare", "-m", "mount", "--bind", ".", ".")),
    "high-limits": ("hard limits of 400 files, a 64 MiB stack and a 1 MiB core", lambda: all(map(
        allows, (resource.RLIMIT_NOFILE, resource.RLIMIT_STACK, resource.RLIMIT_CORE), (400, 64 << 20, 1 << 20)))),
    "x86-64": ("an x86-64 CPU", lambda: platform.machine() == "x86_64"),
    "fma": ("an x86-64 CPU with FMA3", lambda: "fma" in Path("/proc/cpuinfo").read_text().split()),
    "timer-lands-after": ("an x86-64 CPU whose interrupts follow a stalled load", timer_lands_after),
    "two-cpus": ("two CPUs to run on", lambda: len(os.sched_getaffinity(0)) > 1),
    "i386": ("a kernel that runs 32-bit x86 programs", runs_i386),
    "4k-pages": ("pages of 4 KiB", lambda: resource.getpagesize() == 4096),
    "plain-build": ("a build without SANITIZE", lambda: not os.environ.get("SANITIZE")),
    "shared": ("the public recordings and catalogues in ../shared", (SHARED / "traces/files.tsv").exists),
    "valgrind": ("Valgrind's headers and archives for tools", has_valgrind),
    "valgrind-pie": ("a Valgrind that was compiled with -fpie", valgrind_is_pie),
    "overcommit": ("a kernel that grants 5 GiB at once", lambda: succeeds(
        sys.executable, "-Sc", "import mmap; mmap.mmap(-1, 5 << 30, mmap.MAP_PRIVATE)")),
    "io-uring": ("permission to use io_uring", has_io_uring),
    "perf": ("a perf that runs", lambda: succeeds("perf", "--version")),
    "perf-record": ("a perf that can record", perf_records),
    "perf-zstd": ("perf record -z", lambda: perf_records("-z")),
    "perf-threads": ("perf record --threads", lambda: perf_records("--threads")),
    "perf-dwarf": ("perf record --call-graph dwarf", lambda: perf_records("--call-graph", "dwarf,512")),
    "perf-registers": ("perf record with registers, physical addresses and page sizes", lambda: perf_records(
        "-I", "--user-regs", "--phys-data", "--data-page-size", "--code-page-size")),
    "perf-json": ("perf stat -j", lambda: succeeds("perf", "stat", "-j", "-e", "page-faults:u", "true")),
    "objcopy-zstd": ("an objcopy that compresses with zstd", compresses_with_zstd),
    **{name: (f"lib{name}", functools.partial(ctypes.util.find_library, name))
       for name in ("jemalloc", "mimalloc", "tcmalloc_minimal")},
    **{f"static-{name}": (f"lib{name}.a", lambda name=name: "/" in (output(*CC, f"-print-file-name=lib{name}.a") or ""))
       for name in ("jemalloc", "tcmalloc_minimal")},
    "selenium": ("Python's selenium", lambda: importlib.util.find_spec("selenium")),
    "bash-completion": ("bash's completion library", BASH_COMPLETION.exists),
    **{name: ("a library that WITHOUT does not name", functools.partial(has_header, name)) for name in HEADERS},
    **{name: ("a program", functools.partial(shutil.which, name)) for name in PROGRAMS},
}


@functools.cache
def has(name):
    return bool(PROBES[name][1]())


def need(*names):
    """Skip the running test unless the machine has all these."""
    __tracebackhide__ = True
    lacking = [name for name in names if not has(name)]
    if lacking:
        skip = pytest.skip.Exception("needs " + ", ".join(f"{name} ({PROBES[name][0]})" for name in lacking))
        skip.lacking, skip._use_item_location = lacking, True
        raise skip


# The same for a test, a parameter or a module: @needs("tmux"). It comes before any fixture.
needs = pytest.mark.needs
