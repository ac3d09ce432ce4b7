"""Preparing a build: installing packages through mocks of apt and dnf, and Valgrinds that the tool does not fit."""

import os
import shutil
from pathlib import Path

import pytest
from harness import ROOT, run
from machine import CC, PKG_CONFIG, needs

pytestmark = pytest.mark.once

# Installs all of its packages or none, as the real ones do.
INSTALLER = """#!/bin/sh
case " $* " in *" update "*) exit "$UPDATE_STATUS" ;; *" install "*) ;; *) exit 2 ;; esac
for word; do
    case " $LACKING " in *" $word "*) echo "No match for argument: $word" >&2; exit 1 ;; esac
done
printf '%s\\n' "$@" >>"$INSTALLED"
"""
MOCKS = {
    "dnf": {"dnf": INSTALLER,
            "rpm": '#!/bin/sh\nshift 2\nfor name; do grep -qxF "$name" "$INSTALLED" || exit 1; done\n'},
    "apt": {"apt-get": INSTALLER,
            "dpkg-query": '#!/bin/sh\ngrep -qxF "$4" "$INSTALLED" && echo install ok installed\n'},
    "neither": {},
}


def deps(folder, manager, *packages, lacking="", update_status=0, status=0):
    """(What scripts/deps printed, the words that the installer has been given)"""
    tools, installed = folder / "bin", folder / "installed"
    if not tools.exists():
        tools.mkdir()
        installed.touch()
        for name in "cut dirname env grep id sed tr".split():
            (tools / name).symlink_to(shutil.which(name))
        for name, text in {**MOCKS[manager], "sudo": '#!/bin/sh\nexec "$@"\n'}.items():
            (tools / name).write_text(text)
            (tools / name).chmod(0o755)
    done = run(ROOT / "scripts/deps", *packages, status=status, env={
        "PATH": tools, "INSTALLED": installed, "LACKING": lacking, "UPDATE_STATUS": str(update_status)})
    return done.stdout + done.stderr, set(installed.read_text().split())


def test_dnf_is_given_fedoras_names(tmp_path):
    _, installed = deps(tmp_path, "dnf", "linux-perf", "tmux")
    assert installed >= {"-y", "gcc-c++", "elfutils-devel", "valgrind", "valgrind-tools-devel", "perf", "tmux"}
    assert not [name for name in installed if name.endswith("-dev") or name == "chromedriver"]
    assert deps(tmp_path, "dnf", "linux-perf")[0] == "deps: all packages are installed\n"


@pytest.mark.parametrize("manager, zydis, elf", [("dnf", "zydis-devel", "elfutils-devel"),
                                                 ("apt", "libzydis-dev", "libdw-dev")])
def test_only_an_optional_library_may_be_lacking(tmp_path, manager, zydis, elf):
    said, _ = deps(tmp_path, manager, lacking=elf, status=1)
    assert "could not all be installed" in said and elf in said.splitlines()[-1]
    said, installed = deps(tmp_path, manager, lacking=zydis)
    assert installed >= {elf, "valgrind", "scdoc"} and zydis not in installed
    assert said.count("left out") == 1 and f"could not install {zydis}, so this is left out: disassembly" in said


def test_a_failed_update_does_not_stop_the_installation(tmp_path):
    assert "libdw-dev" in deps(tmp_path, "apt", update_status=100)[1]


def test_elsewhere_the_packages_are_named(tmp_path):
    said, _ = deps(tmp_path, "neither")
    assert "libdw-dev" in said and "elfutils-devel" in said


def future_valgrind(folder, change):
    """The environment in which pkg-config finds a changed copy of this machine's Valgrind."""
    def ask(question):
        return run(*PKG_CONFIG, question, "valgrind").stdout.strip()

    shutil.copytree(ask("--variable=includedir"), folder / "include")
    (folder / "valgrind").mkdir()
    for archive in Path(ask("--variable=libdir"), "valgrind").glob(f"*-{ask('--variable=platform')}.a"):
        (folder / "valgrind" / archive.name).symlink_to(archive)
    change(folder)
    kept = "".join(f"{name}={ask(f'--variable={name}')}\n"
                   for name in ("exec_prefix", "arch", "os", "platform", "valt_load_address"))
    (folder / "valgrind.pc").write_text(f"{kept}libdir={folder}\nincludedir={folder}/include\n"
                                        f"Name: Valgrind\nDescription: -\nVersion: 9.9.0\nLibs: {ask('--libs')}\n")
    env = {name: value for name, value in os.environ.items() if name != "WERROR"}
    return {**env, "PKG_CONFIG_PATH": str(folder), "CC": " ".join(CC)}


def drop_a_declaration(folder):
    header = folder / "include/pub_tool_aspacemgr.h"
    header.write_text(header.read_text().replace("am_get_filename", "am_get_name"))


def rename_an_internal(folder):
    archive = next(folder.glob("valgrind/libcoregrind-*"))
    original = archive.resolve()
    archive.unlink()
    run("objcopy", "--redefine-sym", "vgPlain_make_coredump=vgPlain_dump_core", original, archive)


@needs("valgrind")
@pytest.mark.parametrize("change, culprit", [(drop_a_declaration, "am_get_filename"),
                                             (rename_an_internal, "make_coredump")])
def test_a_valgrind_that_does_not_fit_costs_only_the_simulator(tmp_path, change, culprit):
    env, config = future_valgrind(tmp_path, change), tmp_path / "build/config.mk"
    said = run("scripts/configure", config, cwd=ROOT, env=env).stderr
    reason = "its tool does not build against Valgrind 9.9.0"
    assert reason in said and culprit in (tmp_path / "build/simulator.log").read_text()
    assert f"SIMULATOR_ABSENCE := {reason}" in config.read_text() and " -valgrind" in config.read_text()
    assert "VALGRIND_PLATFORM" not in config.read_text()
