"""--alloc-fn and linked-in allocators, natively."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import MEMREC, WORKLOADS, build, memrec, run, totals
from machine import needs

FAULTS = ("--source=software", "-d", "-c1")
FUNCTIONS = ("--alloc-fn=take", "--free-fn=give")
SITES = {"in_main": 2, "in_thread": 3, "in_child": 4, "in_large": 5}
pytestmark = needs("uprobes", "x86-64", "zydis", "4k-pages", "c++")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(WORKLOADS / "probed.cc", tmp_path_factory.mktemp("probed"), "-O2")


def sites():
    return {site.split(" (")[0]: samples for (function, site), samples in totals("memrec.data", "sym,alloc").items()
            if function == "touch"}


def test_blocks_of_threads_and_children_have_their_sites(program):
    memrec(*FAULTS, *FUNCTIONS, program)
    assert sites() == {**SITES, "main": 6}


def test_a_running_process_is_probed(program):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([program, "waits"], **pipes) as target:
        target.stdout.readline()
        with subprocess.Popen([MEMREC, *FAULTS, *FUNCTIONS, "-p", str(target.pid)], **pipes) as recorder:
            recorder.stderr.readline()  # that it has begun
            target.communicate("\n")
            recorder.communicate()
    assert (target.returncode, recorder.returncode, sites()) == (0, 0, {**SITES, "": 6})


def test_a_static_malloc_has_the_site_beyond_its_wrapper():
    Path("p.c").write_text("#include <stdlib.h>\n#define APART __attribute__((noinline))\n"
                           "APART char *xmalloc(size_t n) { char *p = malloc(n); if (!p) abort(); return p; }\n"
                           "APART void touch(volatile char *p) { p[8192] = 1; }\n"
                           "APART void make(void) { touch(xmalloc(1 << 20)); }\nint main(void) { make(); }\n")
    memrec(*FAULTS, "--heap", build(Path("p.c"), Path.cwd(), "-static"))
    assert sites() == {"make": 1}


@needs("namespaces")
def test_without_the_privilege_the_other_ways_are_named(program):
    said = run("unshare", "-Ur", MEMREC, *FAULTS, *FUNCTIONS, program, status=125).stderr
    assert "need root" in said and "<memrec.h>" in said


def test_after_a_loss_no_block_keeps_a_site_that_may_be_stale():
    Path("p.c").write_text("""#include <signal.h>
        #include <sys/mman.h>
        #include <unistd.h>
        #define APART __attribute__((noinline))
        char *pool;
        APART char *take(size_t size) { __asm__ volatile("" : : "r"(size)); return pool; }
        APART void touch(volatile char *p) { *p = 1; }
        APART void first(void) { touch(take(1 << 16)); }
        APART void second(void) { touch(take(1 << 16) + 8192); }
        int main(void) {
            pool = mmap(0, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            first();
            kill(getppid(), SIGSTOP);
            for (int i = 0; i < 60000; i++) take(0);
            second();
            kill(getppid(), SIGCONT);
        }""")
    cpu = min(os.sched_getaffinity(0))
    said = memrec(*FAULTS, "--alloc-fn=take", "taskset", "-c", cpu, build(Path("p.c"), Path.cwd())).stderr
    # The doubt may reach back to before the first touch, depending on when memrec last looked.
    assert "fell behind the uprobes" in said and sites() in ({"first": 1, "": 1}, {"": 2})
