"""Intel's and AMD's CPUs."""

import shutil

from guest import Case, Model, Platform, compile_inject, install
from harness import BUILD, MEMREC, ROOT, run

TRIPLET = "x86_64-linux-gnu"


def populate(root):
    run(ROOT / "scripts/deps", "qemu-system-x86", "busybox-static", "linux-perf")
    for program in MEMREC, shutil.which("busybox"), shutil.which("perf"):
        install(program, root, TRIPLET)
    for shim in BUILD.glob("libexec/**/*heap*.so"):
        install(shim, root, TRIPLET, to="bin" / shim.parent.relative_to(BUILD))
    compile_inject(root, "cc")


X86 = Platform("x86", "qemu-system-x86_64 -accel tcg -M pc -m 512 -smp 2,sockets=2",
               "console=ttyS0 reboot=t tsc=reliable", populate)

MODELS = [
    Model("granite-rapids", X86, "-cpu Nehalem,vendor=GenuineIntel,family=6,model=173,-hypervisor",
          [Case((3, 40 << 32 | 50, 7), {"mem": "L2 hit", "local_weight": 40, "ins_lat": 50, "retire_lat": 7})],
          cmdline="fakepmu=0x08300805,0xf,0x8604,0x2e5c0,0"),
]
