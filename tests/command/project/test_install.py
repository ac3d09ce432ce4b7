"""Installing and packaging the existing build. `make install-check` also builds from the packages."""

import os
import re
import tarfile

import pytest
from harness import BUILD, ROOT, build, run
from machine import has, needs

VERSION = re.search(r"^VERSION := (.*)", (ROOT / "Makefile").read_text(), re.M)[1]
SIMULATORS = [path.name for path in BUILD.glob("libexec/memrec/memrec-*")]


def make(*argv, folder=BUILD, cwd=ROOT):
    """Runs a target on the build as it is, whichever flags it was made with."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    return run("make", "-s", "-o", "all", *(["-o", f"{BUILD}/config.mk"] if folder == BUILD else []),
               f"BUILD={folder}", *argv, cwd=cwd, env=env)


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_install_move_run_and_uninstall(tmp_path):
    stage, prefix, moved = tmp_path / "the stage", tmp_path / "the stage/opt/it's here", tmp_path / "moved away"
    where = [f"DESTDIR={stage}", "PREFIX=/opt/it's here"]
    make("install", *where)
    assert files(prefix) >= {
        "include/memrec.h",
        "bin/memrec", "bin/memrep", "libexec/memrec/libmemrec-heap.so", "share/memrec/catalog/mapfile.csv",
        "share/memrec/examples/boards/imx8mm-ddr4.board", "share/bash-completion/completions/memrep",
        "share/zsh/site-functions/_memrec", "share/doc/memrec/LICENSE", "share/doc/memrec/docs/tutorial.md"}
    assert (prefix / "share/man/man1/memrep.1").exists() == has("scdoc")
    assert all(path.stat().st_mode & 0o026 == 0o004 for path in prefix.rglob("*"))

    prefix.rename(moved)
    (tmp_path / "link").symlink_to(moved / "bin/memrec")
    (tmp_path / "small.c").write_text("#include <stdlib.h>\nint main(void) { volatile char *p = malloc(4096);\n"
                                      "for (int i = 0; i < 1000000; i++) p[i % 4096]++; }\n")
    if has("valgrind"):
        run(tmp_path / "link", "-d", "--source=sim", build(tmp_path / "small.c", tmp_path), cwd=tmp_path)
        report = run(moved / "bin/memrep", "--sort=mem,sym,alloc", "--format=csv", cwd=tmp_path).stdout
        assert "L1 hit,main,main (small.c:2)" in report
    moved.rename(prefix)

    others = {"bin/other", "share/memrec/catalog/mine.json"}
    for name in others:
        (prefix / name).touch()
    make("uninstall", *where)
    assert files(prefix) == others
    assert not (prefix / "libexec/memrec").exists() and not (prefix / "share/doc/memrec").exists()


def test_install_says_what_it_left_out(tmp_path):
    for program in ["memrec", "memrep"]:
        (tmp_path / program).touch()
    env = {**os.environ, "BUILD": str(tmp_path), "LIBEXEC": "", "DESTDIR": "", "PREFIX": str(tmp_path / "prefix"),
           "SIMULATOR_ABSENCE": "it needs Valgrind"}
    said = run("scripts/install", cwd=ROOT, env=env).stderr
    assert "memrep.1: it needs scdoc" in said and "simulator, because it needs Valgrind" in said


@pytest.mark.once
def test_the_tarball_makes_itself_again(tmp_path):
    make("dist", folder=tmp_path)
    name = f"memrec-{VERSION}"
    with tarfile.open(tmp_path / f"{name}.tar.gz") as tar:
        assert len({(member.uid, member.gid, member.mtime) for member in tar}) == 1
    run("tar", "-xzf", f"{name}.tar.gz", cwd=tmp_path)
    held = files(tmp_path / name)
    assert held >= {"Makefile", "LICENSE", "record/main.c", "catalog/mapfile.csv", "examples/levels.c"}
    assert not [file for file in held if file.startswith((".git/", "build/")) or file.endswith(".pyc")]

    (tmp_path / name / "memrec.data").touch()
    make("dist", folder="out", cwd=tmp_path / name)
    assert (tmp_path / name / f"out/{name}.tar.gz").read_bytes() == (tmp_path / f"{name}.tar.gz").read_bytes()


@needs("dpkg-shlibdeps", "plain-build")
def test_the_deb(tmp_path):
    for name in ["memrec", "memrep", "man", "libexec"]:
        (tmp_path / name).symlink_to(BUILD / name)
    package = make("deb", "DPKG_DEB_COMPRESSOR_TYPE=none", folder=tmp_path).stdout.strip()
    depends = run("dpkg-deb", "--field", package, "Depends").stdout
    assert "libzstd1 (>=" in depends and ("valgrind (<<" in depends) == has("valgrind") == bool(SIMULATORS)
    assert {line.split()[1] for line in run("dpkg-deb", "--contents", package).stdout.splitlines()} == {"root/root"}

    run("dpkg-deb", "--extract", package, tmp_path)
    assert files(tmp_path / "usr") >= {"bin/memrep", "share/zsh/vendor-completions/_memrec",
                                       *(f"libexec/memrec/{name}" for name in SIMULATORS)}
    licences = (tmp_path / "usr/share/doc/memrec/copyright").read_text()
    assert "Permission is hereby granted" in licences and "GPL-2.0-or-later" in licences
    assert ".symtab" not in run("readelf", "-S", tmp_path / "usr/bin/memrec").stdout
    assert run(tmp_path / "usr/bin/memrep", "--version").stdout.startswith(f"memrep {VERSION}\n")
