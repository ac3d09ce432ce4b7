"""Arm's CPUs with the Statistical Profiling Extension (SPE)."""

import os
from pathlib import Path

from guest import WORK, Case, Model, Platform, compile_inject, install
from harness import ROOT, run

TRIPLET = "aarch64-linux-gnu"
PACKAGES = "libc6-dev libzstd-dev libdw-dev libelf-dev zlib1g-dev libjansson-dev libgcc-s1 busybox-static linux-perf"


def populate(root):
    sysroot, build = Path(os.environ.get("GUEST_CACHE", WORK), "arm64/root").resolve(), WORK / "arm64/build"
    run(ROOT / "scripts/deps", "qemu-system-arm", f"gcc-{TRIPLET}")
    run(ROOT / "scripts/sysroot", "arm64", sysroot, *PACKAGES.split(), timeout=None)
    run(ROOT / "scripts/cross-make", TRIPLET, sysroot, f"-j{os.cpu_count()}", f"BUILD={build}", "CFLAGS=-O1", "all",
        cwd=ROOT, timeout=None)
    for program in build / "memrec", sysroot / "bin/busybox", sysroot / "bin/perf":
        install(program, root, TRIPLET, sysroot)
    install(build / "libexec/memrec/libmemrec-heap.so", root, TRIPLET, sysroot, to="bin/libexec/memrec")
    compile_inject(root, f"{TRIPLET}-gcc", f"--sysroot={sysroot}")


ARM64 = Platform("arm64", "qemu-system-aarch64 -accel tcg -M virt -m 512 -smp 2", "console=ttyAMA0", populate)

# The bits of an Events packet.
RETIRED, L1, L1_REFILL, TLB, TLB_WALK, LLC, LLC_MISS, REMOTE = (1 << bit for bit in (1, 2, 3, 4, 5, 8, 9, 10))
HIT = RETIRED | L1 | TLB
MISS = HIT | L1_REFILL
# Subclasses of an Operation Type packet.
ATOMIC, EXCLUSIVE = 0x06, 0x0a


def access(events, source, latency, mem, snoop, subclass=0, store=False):
    return Case((subclass << 32 | events, source, latency),
                {"mem": mem, "snoop": snoop, "local_weight": latency, "locked": "Yes" if subclass else "No",
                 "tlb": "Walker miss" if events & TLB_WALK else "L1 or L2 hit"}, store)


# A Neoverse's data sources, as perf names them. It gives a store none.
NEOVERSE = [
    access(HIT, 0x0, 4, "L1 hit", "None"),
    access(MISS, 0x8, 11, "L2 hit", "None"),
    access(MISS | LLC, 0x9, 60, "L2 hit", "Peer"),  # another core
    access(MISS | LLC, 0xa, 70, "L3 hit", "Peer"),  # this cluster
    access(MISS | LLC, 0xb, 90, "L3 hit", "Hit"),  # the system cache
    access(MISS | LLC | LLC_MISS, 0xc, 501, "L3 hit", "Peer"),  # another cluster
    access(MISS | LLC | LLC_MISS | REMOTE, 0xd, 900, "Remote hit", "Peer"),
    access(MISS | LLC | LLC_MISS, 0xe, 300, "Local RAM hit", "None"),
    access(MISS | LLC | LLC_MISS | TLB_WALK, 0xe, 4095, "Local RAM hit", "None"),
    access(HIT, 0x0, 20, "L1 hit", "None", ATOMIC),
    access(HIT, 0x0, 21, "L1 hit", "None", EXCLUSIVE),
    access(HIT, 0x0, 7, "N/A", "N/A", store=True),
]

FAST, SLOW = NEOVERSE[0], NEOVERSE[7]

COMMANDS = {
    # SPE's samples do not pass through the ring, so the records of many programs have to fill it.
    "overflow": """$RECORD -m 1 sh -c 'kill -STOP $PPID; for n in $(seq 20); do /bin/true; done
        kill -CONT $PPID; inject $CASES; inject $CASES'""",
    # With no memory to lock, a user's area holds a few thousand records. One process, which has its CPU to
    # itself, overfills it while memrec is stopped, and then goes on.
    "full-area": f"""ulimit -l 0; su user -c "taskset 1 $RECORD -c 1024 taskset 2 sh -c '
        kill -STOP \\$PPID; n=0; while [ \\$((n += 1)) -lt 5000 ]; do :; done
        kill -CONT \\$PPID; exec inject -r 300 {FAST} {SLOW}'" """,
    # A user's packets do not say which thread ran.
    "one-cpu": f"""su user -c "$RECORD taskset 1 sh -c 'inject -r 100 {FAST} & inject -r 100 {SLOW}; wait'" """,
    "short-blocks": f"""su user -c "$RECORD --heap inject -t -r 300 {FAST} {SLOW}" """,
    "slow-loads": "$RECORD --ldlat 300 inject $CASES",
    "stores": "$RECORD -t store inject $CASES",
    "physical": f"$RECORD --phys-data inject -r 30 {FAST}",
    "user-physical": 'su user -c "$RECORD --phys-data true"',
    "with-callers": "$RECORD -g inject $CASES",
    "with-timer": f"$RECORD --source hardware,timer --heap inject -t -r 100 {FAST} {SLOW}",
}

# `perf mem` 6.1 looks for the PMU in a folder where Linux 6.12 no longer has it. This is its event.
PERF = "record -e arm_spe_0/ts_enable=1,pa_enable=1,load_filter=1,store_filter=1/ -c 131072"

MODELS = [
    Model("neoverse-n1", ARM64, "-cpu neoverse-n1", NEOVERSE, perf=PERF,
          commands=COMMANDS, lacks={"callers": "SPE records none"}),
]
