"""--children, trees of callers, c2c's callers and script, on synthetic chains."""

import random
import re

import pytest
from harness import build, memrep, run, view, view_json
from machine import needs
from perfdata import CALLCHAIN, COMMON, WEIGHT_STRUCT, Writer, data_src, symbols

PID, BASE, LINE, USER = 7, 0x555500000000, 0x7F0000001000, 2**64 - 512
CUT = 2**64 - 4096  # the mark that ends a truncated chain
NAMES = ["serve", "insert", "lookup", "down", "walk", "rare", "lock", *(f"f{i}" for i in range(20))]
L1, RAM = data_src("L1"), data_src("RAM")
# Outermost first, with the number of samples, their level and their latency.
STACKS = [("_start main serve insert walk", 400, RAM, 10), ("_start main serve lookup walk", 200, L1, 10),
          ("_start main serve lookup down down down walk", 100, L1, 20),
          ("_start main serve lookup down down", 100, L1, 10), ("_start main serve", 98, L1, 10),
          ("_start main rare walk", 2, L1, 10)]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    source = tmp_path_factory.mktemp("callers") / "app.c"
    source.write_text("".join(f"int {name}(int x) {{ return x * x + {len(name)}; }}\n" for name in NAMES)
                      + "int main(void) { return 0; }\n")
    return build(source, source.parent, "-O0", "-fPIE", "-pie")


def write(path, program, samples):
    """Each sample is (stack, data_src, latency, and more for Writer.sample)."""
    places = {name: BASE + address + 4 for name, (address, _) in symbols(program).items()}
    with Writer(str(path), [("loads", 0x1CD)], sample_type=COMMON | WEIGHT_STRUCT | CALLCHAIN) as w:
        w.comm(1, PID, PID, "app", exec_=True)
        w.mmap_elf(2, PID, BASE, str(program))
        for time, (stack, source, latency, more) in enumerate(samples, 10):
            chain = [places.get(name, CUT) for name in reversed(stack.split())]
            w.sample(**{"time": time, "pid": PID, "tid": PID, "addr": LINE, **more}, ip=chain[0], src=source,
                     weight=latency, chain=[USER, *chain])
    return ["-i", path]


@pytest.fixture(scope="module")
def trace(program):
    return write(program.with_suffix(".data"), program,
                 [(stack, source, latency, {}) for stack, count, source, latency in STACKS for _ in range(count)])


def tree(*argv):
    """The lines of a report's one table, as "share text" with the text's indentation."""
    head, *lines = memrep(*argv).stdout.split("\n\n")[-1].splitlines()[1:]
    start = re.search("Symbol|Command|Memory", head).start()
    return [f"{line[:8].strip()} {line[start:]}" for line in lines if re.match(r" +[\d.]+%| {9}", line)]


def test_children_count_recursion_once_and_keep_the_own_figures(trace):
    found = {row["sym"]: row for row in view(*trace, "--children", "-F", "cost,mean")}
    figures = {name: (row["children"], row["overhead"], row["children_samples"], row["samples"])
               for name, row in found.items()}
    assert figures == {"_start": ("100.00", "0.00", "900", "0"), "main": ("100.00", "0.00", "900", "0"),
                       "serve": ("99.80", "9.80", "898", "98"), "walk": ("80.20", "80.20", "702", "702"),
                       "insert": ("40.00", "0.00", "400", "0"), "lookup": ("50.00", "0.00", "400", "0"),
                       "down": ("30.00", "10.00", "200", "100"), "rare": ("0.20", "0.00", "2", "0")}
    assert list(found)[2:] == ["serve", "walk", "lookup", "insert", "down", "rare"]
    assert [found["lookup"][name] for name in ("cost", "children_cost", "mean", "children_mean")] == [
        "0", "5000000", "", "12.50"]
    assert view_json(*trace, "-F", "overhead_children")["rows"][2]["children"] == 99.8
    assert view(*trace, "--children", "--no-children") == view(*trace)


def test_only_keys_and_filters_about_code_follow_the_frames(trace):
    def shares(sort, *argv):
        return {tuple(row[key] for key in sort.split(",")): float(row["children"])
                for row in view(*trace, "--children", "-s", sort, *argv)}
    assert shares("sym,mem", "-S", "serve") == {("serve", "L1 hit"): 59.8, ("serve", "Local RAM hit"): 40}
    assert shares("sym", "-S", "lookup", "--level=L1") == {("lookup",): 83.33}
    assert shares("sym,caller", "-S", "down") == {("down", "lookup"): 30, ("down", "down"): 30}
    assert shares("sym,callers", "-S", "insert") == {("insert", "serve <- main <- _start"): 40}
    assert shares("dso") == shares("comm") == {("app",): 100}
    assert shares("srcline")["app.c:3",] == shares("symoff")["lookup+0x3",] == 50
    assert shares("sym", "--max-stack=2")["serve",] == 9.8


@needs("perf")
def test_children_and_script_agree_with_perf(program, tmp_path):
    pick = random.Random(1)
    trace = write(tmp_path / "t", program, [(" ".join(pick.choices(NAMES, k=pick.randint(1, 40))), L1, 1,
                                             {"time": 1000 * pick.randrange(1, 10**6)}) for _ in range(300)])
    for depth in [], ["--max-stack=5"]:
        theirs = run("perf", "report", "--stdio", "--children", "-g", "graph,100,callee", "-s", "sym", *depth,
                     *trace).stdout
        assert {row["sym"]: (row["children"], row["overhead"]) for row in view(*trace, "--children", *depth)} == {
            name: (total, own) for total, own, name in re.findall(r"([\d.]+)% +([\d.]+)% +\[.\] (\w+)", theirs)}
    for fields in ["-F", "comm,pid,tid,cpu,time,period,event,ip,sym,symoff,dso", "-G"], ["-F", "time,ip,sym,symoff"]:
        def words(text):
            return [re.sub(r"^\t *\w+", "", line).split() for line in text.splitlines()]
        assert words(memrep("script", *fields, *trace).stdout) == words(run("perf", "script", *fields, *trace).stdout)


TREES = {
    "-s sym -S walk -g": """
        100.00% walk
        49.88%    <- insert <- serve <- main
        24.94%    <- lookup <- serve <- main
        24.94%    <- down (repeated) <- lookup <- serve <- main""",
    "-s comm -G": """
        100.00% app
        100.00%    main
        99.80%       -> serve
        50.00%          -> lookup
        30.00%             -> down (repeated)
        20.00%                -> walk
        20.00%             -> walk
        40.00%          -> insert -> walk""",
    "-s comm -g fractal,45,caller": """
        100.00% app
        100.00%    main
        99.80%       -> serve
        50.10%          -> lookup
        60.00%             -> down (repeated)
        66.67%                -> walk
        40.00%             ... 1 smaller branch
        40.08%          ... 1 smaller branch""",
    "-s comm --call-graph=folded,15,2,caller": """
        100.00% app
        40.00%    main;serve;insert;walk
        20.00%    main;serve;lookup;down;down;down;walk
        40.00%    ... other chains""",
    "-s mem -gflat,30 --max-stack 2": """
        60.00% L1 hit
        60.00%    ... other chains
        40.00% Local RAM hit
        40.00%    walk <- insert""",
    "--children -s sym -S lookup -g": """
        50.00% lookup
        30.00%    -> down (repeated)
        20.00%       -> walk
        20.00%    -> walk""",
    "--children -s sym -S down --call-graph callee": """
        30.00% down
        30.00%    <- lookup <- serve <- main""",
    "--children -H -s sym,mem -S serve": """
        99.80% serve
        59.80%    L1 hit
        40.00%    Local RAM hit""",
    "-s sym -S serve -g srcline": """
        100.00% serve
        100.00%    serve+0x4 (app.c:1) <- main+0x3 (app.c:28)""",
}


@pytest.mark.parametrize("line", TREES)
def test_trees(trace, line):
    assert tree(*trace, *line.split()) == [text.strip() for text in TREES[line].splitlines()[1:]]


def test_what_is_pruned_is_said_and_can_be_had(trace):
    assert "Branches under 0.5% of the event are left out" in memrep(*trace, "-s", "comm", "-G").stdout
    assert tree(*trace, "-s", "comm", "-g", "graph,0,caller")[-1] == "0.20%       -> rare -> walk"


def test_chains_that_break_off_are_pointed_out(program, trace, tmp_path):
    broken = write(tmp_path / "t", program, [("cut main walk", L1, 2, {}), ("insert walk", L1, 5, {}),
                                             ("cut serve", L1, 1, {})])
    assert tree(*broken, "-s", "comm", "-G")[1:] == [
        "62.50%    insert -> walk", "25.00%    main -> walk", "12.50%    [truncated] -> serve"]
    assert "75% of loads has chains that are not seen to reach main" in memrep(*broken, "-G").stdout
    assert "75% of loads" in memrep(*broken, "--children", "--format=csv").stderr
    assert not memrep(*trace, "--children", "--format=csv").stderr


def test_a_long_chain_is_cut_only_by_a_bare_g(program, tmp_path):
    names = NAMES[7:] * 2
    trace = write(tmp_path / "t", program, [(" ".join(names), L1, 1, {})])
    assert tree(*trace, "-s", "sym", "-g")[1].endswith("<- f14 <- f13 <- (33 more)")
    assert re.findall(r"f\d+", " ".join(tree(*trace, "-s", "sym", "-g", "graph"))) == names[::-1]
    assert view(*trace, "-s", "sym", "-g")[0]["callers"] == " <- ".join(names[-2::-1])


def test_folded_stacks_are_sorted_and_merged_as_text(program, tmp_path):
    pick, sums = random.Random(2), {}
    stacks = [" ".join(pick.choices(["f1", "f10", "f19", "f2"], k=pick.choice([1, 2, 3, 14, 15, 29])))
              for _ in range(400)]
    for stack in stacks:
        line = f"app;{stack.replace(' ', ';')};L1_hit"
        sums[line] = sums.get(line, 0) + 1
    trace = write(tmp_path / "t", program, [(stack, L1, 1, {}) for stack in stacks])
    assert memrep("export", "--to=folded", "--weight-by=samples", "-o-", *trace).stdout.splitlines() == [
        f"{line} {sums[line]}" for line in sorted(sums)]


@pytest.fixture(scope="module")
def contended(program):
    local, remote = data_src("L3", hitm=True), data_src("remote cache", hitm=True)
    return write(program.with_suffix(".c2c"), program,
                 [("_start main insert lock", local, 9, {})] * 30 + [("main lookup lock", L1, 9, {"tid": 8})] * 10
                 + [("main walk", remote, 9, {"addr": LINE + 64})] * 5 + [("main rare", L1, 9, {"addr": LINE + 128})])


def test_c2c_shows_who_touches_each_line(contended):
    assert re.search(r"100.00% +30 +40 +0  lock\n +75.00% +30 +30 +0     <- insert <- main\n"
                     r" +25.00% +0 +10 +0     <- lookup <- main\n", memrep("-g", "c2c", *contended).stdout)
    assert [row["callers"] for row in view("c2c", "-g", *contended)] == [
        "lock <- insert <- main; lock <- lookup <- main", "walk <- main"]
    assert [(row["line"], row["contended"], row["chain"]) for row in view_json("c2c", "-g", *contended)["callers"]] == [
        (hex(LINE), 30, "lock <- insert <- main"), (hex(LINE), 0, "lock <- lookup <- main"),
        (hex(LINE + 64), 5, "walk <- main")]


@pytest.mark.parametrize("kind, offsets", [("tot", [0, 64]), ("lcl", [0]), ("rmt", [64]), ("peer", []),
                                           ("app", [0, 64])])
def test_c2c_d_chooses_the_kind_of_contention(contended, kind, offsets):
    assert [int(row["line"], 16) - LINE for row in view("c2c", "report", "-d", kind, *contended)] == offsets


def test_script_sorts_by_time_and_takes_keys_as_fields(program, tmp_path):
    trace = write(tmp_path / "t", program, [("main walk", RAM, 7, {"time": 3000}), ("serve", L1, 0, {"time": 1000}),
                                            ("rare", L1, 2, {"time": 3000})])
    assert memrep("script", "-F", "sym,mem,weight,time", "--reltime", *trace).stdout.split("\n") == [
        "    0.000000:       - L1 hit", "\tserve", "", "    0.000002:       7 Local RAM hit", "\twalk", "\tmain", "",
        "    0.000002:       2 L1 hit", "\trare", "", ""]


@pytest.mark.once
def test_script_keeps_the_order_over_more_text_than_it_holds_at_once(program, tmp_path):
    pick = random.Random(3)
    times = [pick.choice([5000, pick.randrange(10, 10**4)]) for _ in range(1500)]
    trace = write(tmp_path / "t", program, [("down " * 1000, L1, 1, {"time": time, "tid": tid})
                                            for tid, time in enumerate(times)])
    found = [line.split() for line in memrep("script", "-F", "tid,time", "--ns", *trace).stdout.splitlines()]
    assert [int(tid) for tid, _ in found] == sorted(range(len(times)), key=times.__getitem__)
