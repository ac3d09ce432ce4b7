"""--help, --version, suggestions, the man pages and completion: all that comes from the tables."""

import os
import re

import pytest
from harness import BUILD, ROOT, run
from machine import BASH_COMPLETION, has, need, needs

PROGRAMS = ["memrec", "memrep"]


def terms(program):
    """{heading: the options or words that --help lists under it}."""
    sections = re.findall(r"^(\S.*):\n((?:  .*\n)+)", run(BUILD / program, "--help").stdout, re.M)
    return {title: re.findall(r"^(?:  -\w, |      (?=--)|  )([\w-]+)", body, re.M) for title, body in sections}


def complete(program, *words):
    first, *lines = run(BUILD / program, "--complete", *words).stdout.splitlines()
    return first, [line.split("\t")[0] for line in lines]


@pytest.mark.parametrize("program", PROGRAMS)
def test_version_lists_the_features(program):
    optional = re.findall(r"^optional (\w+)", (ROOT / "scripts/configure").read_text(), re.M)
    features = run(BUILD / program, "--version").stdout.splitlines()[1].split()[1:]
    assert features == [("+" if has(name) else "-") + name for name in optional]


@pytest.mark.parametrize("line, meant", [
    ("memrep --srot=mem", "--sort"), ("memrep --sort=mem,smy", "sym"), ("memrep --sort=srcl", "srcline"),
    ("memrep --fields=overhaed", "overhead"), ("memrep --format=jsno", "json"), ("memrep advice", "advise"),
    ("memrep --format=CSV", "csv"), ("memrep export --to pref -o x", "perf"), ("memrep --level=local-rma", "local-ram"),
    ("memrep --where=objcet=x", "object"), ("memrec --haep true", "--heap"), ("memrec --source=simm true", "sim"),
    ("memrec --all- true", "--all-user, --all-kernel, --all-cpus"), ("memrec --cache=zne4 --calibrate", "zen4"),
    ("memrec --cache=latnecy=1 --calibrate", "latency="), ("memrep --sort=qqqqqq", None), ("memrep --zz", None),
    ("memrep -t laod", "load"), ("memrec -t load,stroe true", "store"), ("memrep --level=remot", "remote"),
    ("memrep --sort=" + "x" * 200, None), ("memrep --sort=,", None)])
def test_suggestions(tmp_path, line, meant):
    program, *argv = line.split()
    done = run(BUILD / program, *argv, status=2 if program == "memrep" else 125, cwd=tmp_path)
    assert re.findall(r"\(did you mean (.*)\?\)", done.stderr) == ([meant] if meant else [])


@pytest.mark.parametrize("program", PROGRAMS)
@needs("scdoc")
def test_the_man_page_has_all_of_help(program):
    page = (BUILD / f"man/{program}.1").read_text().replace("\\&", "").replace("\\-", "-")
    entries = set(re.findall(r"^\\fB(?:-\w, )?([\w-]+)", page, re.M))
    listed = {term for section in terms(program).values() for term in section}
    assert "--version" in listed and listed <= entries


@needs("scdoc")
def test_the_man_page_of_a_cross_build_refers_to_help():
    done = run("scripts/manpage", "docs/man/memrep.1.scd", "absent/memrep", cwd=ROOT)
    assert "lists them" in done.stdout and "EXIT STATUS" in done.stdout and "does not run here" in done.stderr


def test_completion_has_all_of_help():
    for program in PROGRAMS:
        options = [term for section in terms(program).values() for term in section if term.startswith("--")]
        assert complete(program, "--") == ("words 0", options)
    listed = terms("memrep")
    assert complete("memrep", "") == ("words 0", listed["Views"])
    assert complete("memrep", "--sort=mem,") == ("list 11", listed["Keys"])
    assert complete("memrep", "-F", "") == ("list 0", listed["Fields"])


@pytest.mark.parametrize("line, first, names", [
    ("memrep -nsmem,sn", "list 7", ["snoop"]), ("memrep --sor sn", "list 0", ["snoop"]),
    ("memrep export --to me", "words 0", ["memrec"]), ("memrep -t load,s", "list 5", ["store"]),
    ("memrep -i info lay", "words 0", ["layout"]), ("memrep diff lay", "files 0", []),
    ("memrep --symfs=/", "dirs 8", []), ("memrep --jobs ", "words 0", []), ("memrep --nope -- --s", "files 0", []),
    ("memrep --where=sn", "list 8", ["snoop="]), ("memrep --where=op=load,sn", "words 8", []),
    ("memrep --level local-r", "list 0", ["local-ram"]),
    ("memrec -e page-f", "list 0", ["page-faults"]), ("memrec --cache l1=32K,zen4", "list 7", ["zen4"]),
    ("memrec -do out ls -", "command 3", []), ("memrec -- -x", "command 2", []), ("memrec ", "command 1", [])])
def test_candidates(line, first, names):
    assert complete(*line.split(" ")) == (first, names)


@pytest.mark.parametrize("program", PROGRAMS)
@needs("jansson")
def test_metrics_come_from_the_catalogues_named_so_far(tmp_path, program):
    (tmp_path / "m.json").write_text('[{"MetricName": "zz_mine", "MetricExpr": "1", "MetricGroup": "zz_all;zz$(x)"}]')
    assert complete(program, "--metrics", tmp_path / "m.json", "-M", "a,zz") == ("list 2", ["zz_mine", "zz_all"])


# What is typed before Tab, and the line after it.
TABS = {"memrep --hier": "memrep --hierarchy ", "memrep ann": "memrep annotate ",
        "memrep --sort=mem,sn": "memrep --sort=mem,snoop", "memrep -s mem,sn": "memrep -s mem,snoop",
        "memrep --format=j": "memrep --format=json ", "memrep --input=tra": "memrep --input=trace\\ one ",
        "memrep --symfs fo": "memrep --symfs folder/",
        "memrec --source=sim -e a:u memrep ann": "memrec --source=sim -e a:u memrep annotate ",
        "memrec -d only-this-comm": "memrec -d only-this-command "}
# Both bind Ctrl-T to append the line to a file, and to clear it.
SHELLS = {
    "bash": ("bash --norc -i", f"""
        . {BASH_COMPLETION}; . "$SCRIPTS/memrec.bash"
        bind -x '"\\C-t": echo "$READLINE_LINE" >>lines; READLINE_LINE='"""),
    "zsh": ("zsh -f -i", """
        mkdir site; cp "$SCRIPTS/memrec.zsh" site/_memrec; fpath=($PWD/site $fpath); autoload compinit; compinit -uD
        keep() { print -r -- "$BUFFER" >>lines; BUFFER= }; zle -N keep; bindkey -e; bindkey '^T' keep""")}


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key(tmp_path, shell):
    need(shell, "script", *["bash-completion"] * (shell == "bash"))
    command, setup = SHELLS[shell]
    (tmp_path / "setup").write_text(setup + "\n")
    (tmp_path / "trace one").touch()
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/only-this-command").touch(0o755)
    env = {**os.environ, "PATH": f"{BUILD}:{tmp_path}/folder:/usr/bin:/bin", "HOME": str(tmp_path), "TERM": "xterm",
           "SCRIPTS": str(ROOT / "packaging/completion")}
    keys = ". ./setup\n" + "".join(f"{typed}\t\x14" for typed in TABS) + "exit\n"
    run("script", "-qc", command, "/dev/null", input=keys, cwd=tmp_path, env=env, timeout=60, errors="replace")
    assert (tmp_path / "lines").read_text().splitlines() == list(TABS.values())
