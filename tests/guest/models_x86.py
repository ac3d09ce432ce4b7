"""Intel's and AMD's CPUs. What they say of themselves satisfies the drivers, and was not read from real ones."""

import os
import shutil

from cases_x86 import CORES, L1_HIT, ZEN3, ZEN4, ibs_cases
from guest import COMMANDS, Case, Model, Platform, compile_inject, install
from harness import BUILD, MEMREC, ROOT, run

TRIPLET = "x86_64-linux-gnu"
VALGRIND = ["usr/bin/valgrind.bin", "usr/libexec/valgrind/vgpreload_core-amd64-linux.so"]


def populate(root):
    run(ROOT / "scripts/deps", "qemu-system-x86", "busybox-static", "linux-perf")
    for program in MEMREC, shutil.which("busybox"), shutil.which("perf"):
        install(program, root, TRIPLET)
    for helper in BUILD.glob("libexec/memrec/*"):
        install(helper, root, TRIPLET, to="bin/libexec/memrec")
    for path in VALGRIND:
        install(f"/{path}", root, TRIPLET, to=os.path.dirname(path))
    compile_inject(root, "cc")


X86 = Platform("x86", "qemu-system-x86_64 -accel tcg -M pc -m 512 -smp 2,sockets=2",
               "console=ttyS0 reboot=t tsc=reliable", populate)

# CPUID leaf 0xA: EAX, ECX and EDX
VERSION_3, VERSION_4 = (0x07300403, 0, 0x603), (0x07300404, 0, 0x603)
SERVER, CLIENT, E_CORES = (0x08300805, 0xf, 0x8604), (0x07300605, 7, 0x8603), (0x07300805, 7, 0x8603)
# IA32_PERF_CAPABILITIES, but for the format of PEBS records in bits 11:8
TRAP_AND_REGISTERS, FULL_WIDTH, ADAPTIVE, TOPDOWN, RETIRE_LATENCY = 0xc0, 1 << 13, 1 << 14, 1 << 15, 1 << 17

# A case lasts one tick of the fake's timer for each round.
TICKS = 4
RETIRE_CYCLES = 9
ONE_LOAD = f"inject -r 20 {Case((L1_HIT, 50 << 32 | 50, RETIRE_CYCLES), {}, cpu=0)}"
COUNTING = {"count": f"taskset 1 memrec --stat -e {{cycles,instructions}}:u -o $TRACE {ONE_LOAD}"}
# With a fixed period, the Intel driver collects many records before it takes an interrupt.
SAMPLING = {**COUNTING, "period": "$RECORD -c 1024 inject $CASES"}


def intel(name, number, leaf, pebs_format, *cores, more=0, p_core_counters=0, cpu="-hypervisor", commands=(),
          **options):
    """`cores` are names in CORES: two for a hybrid, whose P-core is CPU 0."""
    cores, hybrid = [CORES[core] for core in cores], len(cores) > 1
    capabilities = FULL_WIDTH | TRAP_AND_REGISTERS | pebs_format << 8 | more
    if cores:
        capabilities |= ADAPTIVE * (pebs_format >= 4) | RETIRE_LATENCY * cores[0].retire_latency
        pmu = "cpu_core" if hybrid else "cpu"
        commands = {
            **SAMPLING,
            "retire": f"memrec --stat -c 1000 -e {pmu}/event=0xc4,umask=0x4,name=jumps/R -o $TRACE {ONE_LOAD}",
            "ldlat": "$RECORD --ldlat 49 inject $CASES",
            "high-ldlat": f"$RECORD -t load --ldlat 5000 {ONE_LOAD}",
            **dict(commands)}
        # Until some hardware event has been opened, the driver's caps/max_precise is 0.
        options["first"] = {"cold": f"cat /sys/bus/event_source/devices/{pmu}/caps/max_precise; {COMMANDS['root']}"}
    settings = ",".join(map(hex, [*leaf, capabilities, hybrid, p_core_counters]))
    cases = [case for index, core in enumerate(cores) for case in core.cases(index if hybrid else None)]
    return Model(name, X86, f"-cpu Nehalem,vendor=GenuineIntel,family=6,model={number},{cpu}", cases,
                 f"fake_intel={settings}", commands=commands, **{"rounds": TICKS, **options})


def amd(name, family, number, capabilities, cases, **options):
    cpu = f"qemu64,vendor=AuthenticAMD,family={family},model={number},+ssse3,+sse4.1,+sse4.2,+popcnt,-hypervisor"
    return Model(name, X86, f"-cpu {cpu}", cases, f"fake_amd={capabilities:#x}", rounds=TICKS, **options)


def zen(name, family, number, capabilities, sources):
    # Linux 6.12's IBS cannot leave out the kernel, so a user must be allowed to sample that too.
    paranoid = "/proc/sys/kernel/perf_event_paranoid"
    # `perf mem` 6.1 asks IBS to leave out guests, and gives up the instruction's latency on the way to what it accepts.
    return amd(name, family, number, capabilities, ibs_cases(sources), perf="record -d -W -e ibs_op//GH", commands={
        **SAMPLING,
        "user": f"echo 1 >{paranoid}; {COMMANDS['user']}; status=$?; echo 2 >{paranoid}; exit $status",
        "restricted-user": 'su user -c "$RECORD --source hardware true"',
        "precise-user-cycles": "$RECORD -e cycles:upp true"})


WITHOUT_SAMPLING = {"lacks": dict.fromkeys(COMMANDS, "it cannot sample accesses"), "commands": {
    **COUNTING, "simulated": "$RECORD inject", "timed": f"$RECORD -a {ONE_LOAD}"}}
# Loads and stores take turns on one counter, 4 ms at a time.
TAKING_TURNS = {"rounds": 6 * TICKS}
# LD_BLOCKS.STORE_FORWARD has the code of mem-loads-aux.
AUX_EVENT = {"store-forward": "$RECORD -e cpu/event=0x03,umask=0x82/u inject $CASES"}

MODELS = [
    intel("nehalem", 0x1a, VERSION_3, 1, "nehalem", perf="mem -t load record"),
    # With older microcode, the driver turns PEBS off.
    intel("sandy-bridge", 0x2d, VERSION_3, 1, "sandy-bridge", **TAKING_TURNS,
          cpu=f"-hypervisor,stepping=7,ucode-rev={0x70c << 32:#x}"),
    intel("ivy-bridge", 0x3a, VERSION_3, 1, "sandy-bridge", **TAKING_TURNS),
    intel("haswell", 0x3c, VERSION_3, 2, "haswell"),
    intel("skylake", 0x55, VERSION_4, 3, "skylake-server"),
    intel("ice-lake", 0x6a, SERVER, 4, "skylake-server", more=TOPDOWN),
    intel("sapphire-rapids", 0x8f, SERVER, 4, "golden-cove-server", more=TOPDOWN, commands=AUX_EVENT),
    intel("granite-rapids", 0xad, SERVER, 5, "redwood-cove-server", more=TOPDOWN, commands={
        "too-precise": "$RECORD -e cpu/mem-loads/ppp true"}),
    intel("sierra-forest", 0xaf, E_CORES, 5, "crestmont"),
    intel("alder-lake", 0x97, CLIENT, 4, "golden-cove", "gracemont", commands={
        "offline": "echo 0 >/sys/devices/system/cpu/cpu1/online; $RECORD -e cpu_atom/mem-loads/ true; "
                   "echo 1 >/sys/devices/system/cpu/cpu1/online"}),  # last, as the fake's timer does not come back
    intel("meteor-lake", 0xaa, CLIENT, 5, "redwood-cove", "crestmont", p_core_counters=0xff, commands={
        "precise-instructions": f"$RECORD -e instructions:ppp {ONE_LOAD}",
        "metric": f"taskset 1 memrec --stat -c 1000 --all-user -M tma_lock_latency -o $TRACE {ONE_LOAD}"}),
    intel("lunar-lake", 0xbd, CLIENT, 5, "lion-cove", "crestmont", p_core_counters=0x3ff),
    intel("no-pebs", 0x8f, SERVER, 0, cpu="+hypervisor", **WITHOUT_SAMPLING),
    intel("kvm-pebs", 0x6a, SERVER, 4, cpu="+hypervisor", **WITHOUT_SAMPLING),
    zen("zen3", 0x19, 0x01, 0x3ff, ZEN3),
    zen("zen4", 0x19, 0x11, 0xbff, ZEN4),
    zen("zen5", 0x1a, 0x02, 0xbff, ZEN4),
    amd("no-ibs", 0x19, 0x11, 0, [], **WITHOUT_SAMPLING),
]
