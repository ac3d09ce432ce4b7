"""IBM's POWER9 and POWER10, and big-endian POWER7. A case's words are bits of SIER, MMCRA and SIER2."""

import os
from pathlib import Path

from guest import HERE, WORK, Case, Model, Platform, compile_inject, install
from harness import ROOT, run

CACHE = Path(os.environ.get("GUEST_CACHE", WORK))
SHIM = Path("libexec/memrec/libmemrec-heap.so")
PACKAGES = """libc6-dev libzstd-dev libdw-dev libelf-dev liblzma-dev zlib1g-dev libiberty-dev libjansson-dev
libncurses-dev libpfm4-dev busybox-static linux-perf""".split()


def install_ours(root, sysroot, triplet, *variables):
    """Cross-build memrec, without the sources that only memrep needs, and inject."""
    build = sysroot.parent / "build"
    sources = "$(filter-out $(FOREIGN),$(shell find base fmt decode record -name '*.c'))"
    run(ROOT / "scripts/cross-make", triplet, sysroot, f"-j{os.cpu_count()}", f"BUILD={build}", "CFLAGS=-O0",
        f"SOURCES={sources}", *variables, build / "memrec", build / SHIM, cwd=ROOT, timeout=None)
    install(build / "memrec", root, triplet, sysroot)
    install(build / SHIM, root, triplet, sysroot, "bin" / SHIM.parent)
    compile_inject(root, f"{triplet}-gcc", f"--sysroot={sysroot}")


def populate_little_endian(root):
    sysroot, triplet = CACHE / "ppc64le/root", "powerpc64le-linux-gnu"
    run(ROOT / "scripts/deps", "qemu-system-ppc")
    run(ROOT / "scripts/sysroot", "ppc64el", sysroot, *PACKAGES, timeout=None)
    for program in "busybox", "perf":
        install(sysroot / "bin" / program, root, triplet, sysroot)
    install_ours(root, sysroot, triplet)


def populate_big_endian(root):
    sysroot, triplet = CACHE / "ppc64/root", "powerpc64-linux-gnu"
    run(ROOT / "scripts/deps", "qemu-system-ppc")
    run(HERE / "ppc64-sysroot", sysroot, timeout=None)
    install(sysroot / "bin/busybox", root, triplet, sysroot)
    install_ours(root, sysroot, triplet, "LDFLAGS=-Wl,--gc-sections")


QEMU = "qemu-system-ppc64 -accel tcg -M pseries -m 1G -smp 2"
PPC64LE = Platform("ppc64le", QEMU, "console=hvc0", populate_little_endian)
PPC64 = Platform("ppc64", QEMU, "console=hvc0", populate_big_endian)

# The meanings are those of isa207_find_source() in Linux: (SIER's level, its sub-level, mem, snoop).
SOURCES = [(1, 0, "L1 hit", "Hit"), (2, 0, "L2 hit", "Hit"), (3, 0, "L3 hit", "Hit"), (7, 0, "L1 miss", "N/A"),
           (0, 0, "N/A", "N/A"), (4, 1, "Local RAM hit", "Hit"),
           (5, 0, "Remote cache (0 hops) hit", "Hit"), (5, 3, "Remote cache (0 hops) hit", "HitM")]
POWER9_SOURCES = [(4, 2, "Remote RAM (1 hop) hit", "Hit"), (4, 3, "Remote RAM (2 hops) hit", "Hit"),
                  (6, 0, "Remote cache (2 hops) hit", "Hit"), (6, 1, "Remote cache (2 hops) hit", "HitM")]
POWER10_SOURCES = [(4, 2, "PMEM hit", "Hit"), (4, 5, "Remote PMEM hit", "Hit"),
                   (4, 4, "Remote RAM (2 hops) hit", "Hit"), (4, 6, "Remote RAM (3 hops) hit", "Hit"),
                   (6, 0, "Remote cache (2 hops) hit", "Hit"), (6, 3, "Remote cache (3 hops) hit", "HitM")]


def sier_cases(sources, first_mantissa, has_sier2):
    """Loads from each source and stores to the first two, each with latencies of its own."""
    cases = []
    accesses = [(False, source) for source in sources] + [(True, source) for source in sources[:2]]
    for number, (store, (level, sublevel, mem, snoop)) in enumerate(accesses):
        mantissa, exponent, finish, dispatch = first_mantissa + number, number % 8, 1100 + number, 30 + number
        expect = {"op": "STORE" if store else "LOAD", "mem": mem, "snoop": snoop,
                  "local_weight": mantissa * 4 ** exponent, "retire_lat": "",
                  "ins_lat": finish if has_sier2 else "", "p_stage_cyc": dispatch if has_sier2 else ""}
        words = level << 1 | sublevel << 53, mantissa << 19 | exponent << 27, finish << 26 | dispatch << 50
        cases.append(Case(words, expect, store))
    return cases


# By the value of MMCRA[DCACHE_SRC]: (source, mem, snoop).
RESERVED, NEAR, FAR = ("N/A", "N/A", "N/A"), "Remote cache (1 hop) hit", "Remote cache (2 hops) hit"
DCACHE_SOURCES = [("L2", "L2 hit", "N/A"), ("L3", "L3 hit", "N/A"), RESERVED, RESERVED,
                  ("L21_SHR", NEAR, "Hit"), ("L21_MOD", NEAR, "HitM"),
                  ("L31_SHR", NEAR, "Hit"), ("L31_MOD", NEAR, "HitM"),
                  ("RL2L3_SHR", FAR, "Hit"), ("RL2L3_MOD", FAR, "HitM"),
                  ("DL2L3_SHR", FAR, "Hit"), ("DL2L3_MOD", FAR, "HitM"),
                  ("LMEM", "Local RAM hit", "N/A"), ("RMEM", "Remote RAM (2 hops) hit", "N/A"),
                  ("DMEM", "Remote RAM (2 hops) hit", "N/A"), RESERVED]
DCACHE_MISS = 1 << 55
POWER7_CASES = [Case((0, DCACHE_MISS | value << 51),
                     {"source": source, "mem": mem, "snoop": snoop, "local_weight": "", "retire_lat": ""})
                for value, (source, mem, snoop) in enumerate(DCACHE_SOURCES)]

COMMANDS = {
    # A ring of one page has 64 KiB, so it takes more rounds to fill.
    "overflow": """taskset 1 $RECORD -m 1 sh -c 'kill -STOP $PPID; inject $CASES -r 200; kill -CONT $PPID
        inject $CASES'""",
    "period": "$RECORD -c 1024 inject $CASES",
    "count": "taskset 1 memrec --stat -e {cycles,instructions}:u -o $TRACE inject -r 20 0",
    "retire": "memrec --stat -c 1000 -e cpu/event=0x1e,name=some/R -o $TRACE inject -r 20 0",
    "unmarked": "memrec -d -e cycles -o $TRACE inject -r 20 0",
}
SIER_COMMANDS = {**COMMANDS, "only-stores": "$RECORD -t store inject $CASES"}
POWER7_COMMANDS = {**COMMANDS, "plain": "memrec -d -o $TRACE inject $CASES", "no-miss": "$RECORD inject -r 10 0 1"}

# Loads and stores take turns on one counter, and on a busy host a turn can last ten ticks.
SIER = {"commands": SIER_COMMANDS, "rounds": 30}

MODELS = [
    Model("power9", PPC64LE, "-cpu power9", sier_cases(SOURCES + POWER9_SOURCES, 100, False), **SIER),
    # Its mantissa has an eighth bit.
    Model("power10", PPC64LE, "-cpu power10", sier_cases(SOURCES + POWER10_SOURCES, 200, True), **SIER),
    Model("power7", PPC64, "-cpu power7", POWER7_CASES, record="-d -e cpu/PM_MRK_GRP_CMPL/", commands=POWER7_COMMANDS,
          lacks={"perf": "Debian has no perf for big-endian POWER"}),
]
