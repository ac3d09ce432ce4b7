"""perf's commands and options: docs/from-perf.md's rows, and the letters that mean something else here."""

import re
import shlex
import shutil

import pytest
from harness import BUILD, ROOT, WORKLOADS, build, memrec, memrep, run, view
from machine import need, needs
from perfdata import CALLCHAIN, COMMON, WEIGHT_STRUCT, Writer, data_src, symbols

ROWS = re.findall(r"^\| `(perf [^`]*)` \| `([^`]*)` \|", (ROOT / "docs/from-perf.md").read_text(), re.M)
BASE = 0x555500000000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """./app, and a synthetic perf.data of it."""
    folder = tmp_path_factory.mktemp("habits")
    app = build(WORKLOADS / "callers.c", folder, "-O0", "-fPIE", "-pie", name="app")
    at = {name: BASE + address + 4 for name, (address, _) in symbols(app).items()}
    with Writer(str(folder / "perf.data"), [("loads", 0x1CD)], sample_type=COMMON | WEIGHT_STRUCT | CALLCHAIN) as w:
        w.comm(1, 1, 1, "app", exec_=True)
        w.mmap_elf(2, 1, BASE, str(app))
        for time in range(10, 40):
            chain = [at["touch"], at["often"], at["main"]][time == 10:]
            w.sample(time, 1, 1 + time % 2, chain[0], 1 << 40, data_src("L3", hitm=True), weight=9, chain=chain)
    return folder


@pytest.fixture(autouse=True)
def beside_the_app(folder, in_empty_folder):
    for name in "app", "perf.data":
        shutil.copy(folder / name, name)


def test_every_row_is_read():
    assert len(ROWS) == (ROOT / "docs/from-perf.md").read_text().count("\n| `") > 0


@pytest.mark.parametrize("theirs, ours", [pytest.param(*row, id=row[0], marks=[pytest.mark.once] * ("./app" in row[0]))
                                          for row in ROWS])
def test_a_row_works_and_so_does_its_habit_unless_it_is_told_our_way(theirs, ours):
    program, *argv = shlex.split(ours)
    if program == "memrec":
        need("perf-events", *["valgrind"] * ("./app" in argv and not {"-e", "--source"} & set(argv)))
    if argv == ["tui"]:
        assert re.search("terminal|ncurses", memrep(*argv, status=None).stderr)
    else:
        done = run(BUILD / program, *argv)
        assert done.stdout or "written to memrec.data" in done.stderr
        assert "ignores" not in done.stderr
    if not theirs.startswith("perf stat"):
        typed = run(BUILD / program, *["--help"] * (program == "memrec"), *shlex.split(theirs)[1:], status=None)
        assert re.search(r"use |give ", typed.stderr) if typed.returncode else "ignores" not in typed.stderr


@pytest.mark.parametrize("habit, ours", [
    ("mem report", "--mem-mode"), ("mem -t load report -s sym", "-t load -s sym"), ("c2c report -NN", "c2c"),
    ("mem -p report", "-s mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,phys_daddr"),
    ("mem report -p 1", "--mem-mode --pid 1"),
    ("report --stdio -n -s sym -g none", "-s sym"), ("-gn -s sym", "-g -s sym"), ("-g report", "-g"),
    ("-s +dso", "-s mem,sym,dso"),
    ("-ng caller", "-g caller"), ("-G -g none", ""), ("-s sym --show-total-period", "-s sym -F period"),
    ("annotate -s often --source", "annotate often"), ("annotate --symbol=often", "annotate often"),
    ("annotate -q -g touch", "annotate touch"), ("annotate --format=csv", "annotate touch --format=csv"),
    ("c2c --dsos=lcl -d tot", "c2c --dsos lcl"), ("--header-only --format=json", "info --format=json")])
def test_a_habit_is_one_of_our_commands(habit, ours):
    assert memrep(*habit.split()).stdout == memrep(*ours.split()).stdout


@pytest.mark.parametrize("line, advice", [
    ("record -a -e cycles", "memrec"), ("mem -t load record ./app", "memrec"), ("c2c record -- -a", "memrec"),
    ("-t ,", "--format=csv"), ("c2c -c pid,iaddr", "--comms"), ("script -g python", "export"), ("-M att", "syntax"),
    ("script -d", "memrep info"), ("-g dwarf", "for memrec"), ("--call-graph=graph,calee", "did you mean callee"),
    ("-g graph,101", "0 to 100"), ("--percentage absolute", "sort by"), ("script -F brstack", "valid are")])
def test_a_habit_that_would_mean_something_else_is_refused(line, advice):
    assert advice in memrep(*line.split(), status=2).stderr


def test_the_header_comes_first_as_comments_and_stays_out_of_csv():
    header = memrep("--header-only").stdout
    assert "Build ID" in header and all(line.startswith("#") for line in header.splitlines())
    with open("perf.data") as piped:
        assert memrep("script", "--header", "-i-", stdin=piped).stdout.endswith("#\n" + memrep("script").stdout)
    assert view("--header") == view()
    assert re.search(r"/app: build ID \w+, symbols from \S*/app, DWARF from", memrep("-v").stderr)


@pytest.mark.parametrize("habit, ours", [
    ("record -P --sample-cpu -z3", ""), ("mem -p -U record", "--phys-data --all-user"),
    ("c2c record -u -- -g -N", "--all-user -g"), ("mem record -- -c 7", "-c 7")])
@needs("perf-events")
def test_memrec_takes_perfs_commands(habit, ours):
    def plan(line):
        done = memrec("--dry-run", "-e", "page-faults", *line.split(), "./app", status=None)
        return done.returncode, done.stdout, done.stderr
    assert plan(habit) == plan(ours)


@pytest.mark.parametrize("line, advice", [
    ("mem report", "memrep mem report"), ("record -b ./app", "-g"), ("record --stat ./app", "-M"),
    ("record -I ./app", "registers"), ("-t 1 -p 1", "-p, --tid and -a")])
def test_memrec_refuses_with_advice(line, advice):
    assert advice in memrec(*line.split(), status=125).stderr


@needs("perf-events")
def test_a_program_named_like_perfs_command_is_run(tmp_path):
    (tmp_path / "record").write_text("#!/bin/sh\necho ran \"$@\"\n")
    (tmp_path / "record").chmod(0o755)
    assert memrec("-e", "page-faults", "record", "-b", env={"PATH": str(tmp_path)}).stdout == "ran -b\n"
    assert "cannot run 'record'" in memrec("--", "record", status=127).stderr
