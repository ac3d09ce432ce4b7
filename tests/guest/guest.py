"""Boots a CPU model under QEMU, runs shell commands there, and brings back what they printed and wrote.

A models_*.py file lists its MODELS. The guest has no disk and no network: its results come over the console.
"""

import base64
import functools
import importlib
import io
import os
import re
import shlex
import shutil
import subprocess
import tarfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

from harness import BUILD, ROOT, run

HERE = Path(__file__).resolve().parent
KEPT = ROOT / "tests/data/guest"
WORK = BUILD / "guest"
BOOT_SECONDS = 900


@dataclass(frozen=True)
class Platform:
    """What the models of one architecture share."""
    kernel: str  # a flavour of ./kernel
    qemu: str  # the emulator and its machine
    cmdline: str  # names the console
    populate: Callable  # given the guest's root, puts busybox, memrec, inject and perhaps perf in its bin/


@dataclass(frozen=True)
class Case:
    """What the fake PMU is to put in a sample, and what that means by the vendor's or the driver's definition."""
    words: tuple  # up to three; the architecture's part of inject.c says which registers they fill
    expect: dict  # {memrep's sort key: its label}
    store: bool = False
    cpu: int = None  # where it must run

    def __str__(self):
        words = ",".join(f"{word:x}" for word in (self.store, *self.words))
        return words + ("" if self.cpu is None else f"@{self.cpu}")


@dataclass(frozen=True)
class Model:
    name: str
    platform: Platform
    qemu: str  # such as -cpu
    cases: list
    cmdline: str = ""
    record: str = "-d"  # memrec's options
    perf: str = "mem record"  # perf's, to the same effect
    rounds: int = 10  # for each case; see inject.c
    first: dict = field(default_factory=dict)  # {name: command}, run before COMMANDS
    commands: dict = field(default_factory=dict)  # run after them, or instead of those of the same name
    lacks: dict = field(default_factory=dict)  # {name in COMMANDS: why it cannot run}


# Each runs in a shell of its own in /out. $RECORD is memrec with the model's options, writing $TRACE.
COMMANDS = {
    "root": "$RECORD inject $CASES",
    "user": 'su user -c "$RECORD inject $CASES"',
    "attach": """mkfifo /tmp/go /tmp/said; inject -w $CASES </tmp/go >/tmp/said &
        exec 3>/tmp/go 4</tmp/said; read -r ready <&4; $RECORD -p $! sh -c 'echo >&3; cat <&4'""",
    "all-cpus": "$RECORD -a inject $CASES",
    "callers": "$RECORD -g inject $CASES",
    "heap": "$RECORD --heap inject -m $CASES",
    # The first run fills the ring while memrec is stopped, and the second makes the kernel report the loss.
    # The pause lets memrec make room first, or the second run's mappings could be lost too.
    "overflow": """$RECORD -m 1 sh -c 'kill -STOP $PPID; inject $CASES; kill -CONT $PPID; sleep 1; inject $CASES'""",
    # perf's events may take turns on a counter where ours do not.
    "perf": "perf $PERF -o $TRACE inject $CASES -r 30",
}


def all_models():
    modules = [importlib.import_module(path.stem) for path in sorted(HERE.glob("models_*.py"))]
    return {model.name: model for module in modules for model in module.MODELS}


def commands_of(model):
    commands = {**model.first, **COMMANDS, **model.commands}
    return {name: command for name, command in commands.items() if name not in model.lacks}


def install(program, root, triplet, sysroot=Path("/"), to="bin"):
    """Copy a program into a folder of the guest's `root`, and from `sysroot` its loader and libraries."""
    (root / to).mkdir(parents=True, exist_ok=True)
    shutil.copy(program, root / to)
    headers = run("readelf", "--wide", "--program-headers", "--dynamic", program).stdout
    for loader in re.findall(r"interpreter: /(.*)\]", headers):
        (root / loader).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(sysroot / loader, root / loader)
    folder = f"lib/{triplet}"
    for library in re.findall(r"Shared library: \[(.*)\]", headers):
        if not (root / folder / library).exists():
            install(sysroot / "usr" / folder / library, root, triplet, sysroot, folder)


def compile_inject(root, *compiler):
    """`compiler` is a command and its flags. No path of this machine gets into the program, nor so into a trace."""
    (root / "bin").mkdir(exist_ok=True)
    run(*compiler, "-O1", "-g", "-D_GNU_SOURCE", "-fno-omit-frame-pointer", f"-ffile-prefix-map={HERE}=.", "inject.c",
        "-o", root / "bin/inject", cwd=HERE)


def archive(folder):
    names = "".join(f"{path.relative_to(folder)}\n" for path in sorted(folder.rglob("*")))
    return run("cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0", input=names.encode(), cwd=folder,
               encoding=None).stdout


def empty_folder(path):
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    return path


def root_of(platform):
    return WORK / platform.kernel / "stage"


@functools.cache
def prepare(platform):
    """The kernel's image, and an archive of the user space."""
    run(ROOT / "scripts/deps", "cpio")
    image = run(HERE / "kernel", platform.kernel, timeout=None, env={**os.environ, "BUILD": str(BUILD)}).stdout.strip()
    root = empty_folder(root_of(platform))
    platform.populate(root)
    shutil.copy(HERE / "init", root)
    return image, archive(root)


def write_commands(model, folder):
    (folder / "commands").mkdir()
    commands = commands_of(model)
    for name, command in commands.items():
        (folder / "commands" / name).write_text(command + "\n")
    settings = {"NAMES": " ".join(commands), "OPTIONS": model.record, "PERF": model.perf,
                "CASES": " ".join(map(str, ["-r", model.rounds, *model.cases]))}
    (folder / "settings").write_text("".join(f"export {name}={shlex.quote(text)}\n" for name, text in settings.items()))


def boot(model):
    """Run the model's commands, and leave the console's text and the guest's /out in WORK/models/NAME."""
    image, user_space = prepare(model.platform)
    folder = empty_folder(WORK / "models" / model.name)
    write_commands(model, folder)
    initramfs, console = folder / "initramfs", folder / "console"
    initramfs.write_bytes(user_space + archive(folder))
    run(*model.platform.qemu.split(), *model.qemu.split(), "-nodefaults", "-nic", "none", "-display", "none",
        "-no-reboot", "-serial", f"file:{console}", "-kernel", image, "-initrd", initramfs,
        "-append", f"{model.platform.cmdline} {model.cmdline} quiet panic=-1",
        stdin=subprocess.DEVNULL, timeout=BOOT_SECONDS)
    initramfs.unlink()
    said = console.read_text(errors="replace")
    results = re.search(r"^guest: results$(.*)^guest: end$", said, re.S | re.M)
    assert results, f"{model.name} did not finish:\n{said[-4000:]}"
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(results[1]))) as files:
        files.extractall(folder)


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str
    trace: Path


class Guest:
    """What a model's last boot left."""

    def __init__(self, model):
        self.model, self.root, self.out = model, root_of(model.platform), WORK / "models" / model.name / "out"

    def text(self, name):
        return (self.out / name).read_text(errors="replace")

    def result(self, name, status=0):
        """Of a command, whose exit status is checked unless `status` is None."""
        result = Result(int(self.text(f"{name}.status")), self.text(f"{name}.stdout"), self.text(f"{name}.stderr"),
                        self.out / f"{name}.data")
        assert status is None or result.status == status, result.stderr
        return result

    def keep(self):
        KEPT.mkdir(exist_ok=True)
        # The driver pads some events of a hybrid CPU with NUL bytes.
        (KEPT / f"{self.model.name}.sysfs").write_text(self.text("sysfs").replace("\0", "\\0"))
        if "root" in commands_of(self.model):
            shutil.copyfile(self.result("root").trace, KEPT / f"{self.model.name}.data")
