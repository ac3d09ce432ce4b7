"""Exports for other people's tools: pprof, folded stacks and a row a sample."""

import gzip
import io
import re
import shutil
from collections import Counter, defaultdict

import pytest
from harness import ROOT, WORKLOADS, build, memrec, memrep, parse_csv, run, totals
from machine import need, needs
from perfdata import Writer, data_src, symbols
from synthetic import waiting_traces

BASE, FORMATS = 0x555500000000, ["pprof", "folded", "csv"]
ODD_NAME = '=a;b "c",\n 1'


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(WORKLOADS / "inlined.c", tmp_path_factory.mktemp("export"), "-pie", "-fPIE")


@pytest.fixture(scope="module")
def trace(program):
    """Made-up samples: 15 loads with 1,405 cycles, and 16 stores with none."""
    path, at = program.with_name("t.data"), {name: BASE + place[0] for name, place in symbols(program).items()}
    with Writer(path, [("loads", 0x1CD), ("stores", 0x2CD)]) as w:
        w.comm(1, 10, 10, "app")
        w.comm(1, 10, 11, ODD_NAME)
        w.mmap_elf(2, 10, BASE, str(program))
        w.mmap(2, 10, 0x7000, 0x1000, 0, "/absent/libgone.so", 5)
        w.lost(3, 10, 7)
        for count, tid, ip, level, weight in ((1, 11, at["main"], "L1", 5), (2, 10, 0x7010, "L2", 20),
                                              (4, 10, 0x9000, "L3", 40), (8, 10, at["outer"], "RAM", 150),
                                              (16, 10, at["outer"], "L1", 0)):
            for i in range(count):
                w.sample(100 + i, 10, tid, ip, at["counter"], data_src(level, store=not weight), weight=weight,
                         event=int(not weight))
    return path


def export(kind, *argv, **options):
    return memrep("export", "--to", kind, "-o", "-", "-i", *argv, **options)


def samples(*argv):
    return parse_csv(export("csv", *argv).stdout)


def folded(*argv):
    lines = [line.split(" ") for line in export("folded", *argv).stdout.splitlines()]
    return {stack: int(count) for stack, count in lines}


def varint(stream):
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte - 128 + (varint(stream) << 7)


def message(data):
    stream, fields = io.BytesIO(data), defaultdict(list)
    while stream.tell() < len(data):
        tag, value = varint(stream), varint(stream)
        fields[tag >> 3].append(stream.read(value) if tag & 7 == 2 else value)
    return fields


def packed(data):
    stream = io.BytesIO(data)
    return [varint(stream) for _ in range(sum(byte < 128 for byte in data))]


class Profile:
    def __init__(self, *argv):
        data = export("pprof", *argv, encoding=None).stdout
        top = message(gzip.decompress(data))
        text = [string.decode() for string in top[6]]
        names = {f[1][0]: text[f[2][0]] for f in map(message, top[5])}
        frames = {at[1][0]: [names[message(line)[1][0]] for line in at[4]] for at in map(message, top[4])}
        self.units = {text[kind[1][0]]: text[kind[2][0]] for kind in map(message, top[1])}
        self.default = text[top[14][0]]
        self.comments = "\n".join(text[i] for i in top[13])
        self.build_ids = {text[m[5][0]]: text[sum(m[6])] for m in map(message, top[3])}
        self.samples = [{"stack": " ".join(name for i in packed(s[1][0]) for name in frames[i]),
                         **dict(zip(self.units, packed(s[2][0]))),
                         **{text[label[1][0]]: text[label[2][0]] for label in map(message, s[3])}}
                        for s in map(message, top[2])]

    def sums(self, label, value="samples"):
        return sum((Counter({sample[label]: sample[value]}) for sample in self.samples), Counter())


def test_pprof_has_values_labels_and_inlined_calls(trace):
    profile = Profile(trace, "--fields=cpu")
    assert profile.units == {"samples": "count", "latency": "cycles", "accesses": "count", "period": "count",
                             "cost": "cycles"}
    assert profile.default == "cost" and profile.sums("level", "cost") == {
        level: cost for level, cost in totals(trace, "mem", "--fields=cost", column="cost").items() if cost}
    assert profile.sums("level") == totals(trace, "mem")
    assert profile.sums("stack", "latency") == {
        "main": 5, "libgone.so+0x10": 40, "0x9000": 160, "leaf middle outer": 1200}
    assert profile.sums("event", "accesses") == {"loads": 15000, "stores": 16000}
    assert (profile.sums("thread"), profile.sums("object")) == ({"10": 30, "11": 1}, {"counter": 31})
    assert profile.sums("cpu") == {"0": 31}
    assert "7 lost samples" in profile.comments and "stores has no latencies" in profile.comments


def test_pprof_has_no_value_that_the_trace_lacks(trace, tmp_path):
    with Writer(tmp_path / "cycles.data", [("cycles", 0)]) as w:
        w.sample(1, 1, 1, 0x1000, 0, 0x5080021)  # the data_src that says nothing
    assert list(Profile(tmp_path / "cycles.data").units) == ["samples", "period"]
    stores = Profile(trace, "--event=stores")
    assert list(stores.units) == ["samples", "accesses", "period"] and stores.default == "period"
    assert list(Profile(trace, "--pid=99").units) == ["samples"]


@needs("go")
def test_the_real_pprof_agrees(trace, tmp_path):
    memrep("export", "--to=pprof", "-i", trace, "-o", tmp_path / "p.pb.gz")

    def pprof(*argv):
        return run("go", "tool", "pprof", "-nodefraction=0", *argv, tmp_path / "p.pb.gz").stdout

    top = pprof("-top", "-noinlines")
    assert "of 1405000cycles total" in top and re.search(r"^ *1200000cycles .* outer$", top, re.M)
    assert "Source: hardware samples" in top
    assert "accounting for 8, " in pprof("-top", "-sample_index=samples", "-tagfocus=level=RAM")
    assert re.search(r"1200.*: Local RAM hit", pprof("-tags"))
    assert re.search(r"leaf .*inlined.c:9\b.*\n.*middle .*inlined.c:14\b", pprof("-raw"))
    assert re.search(r"1200000 .* 9:.*in leaf", pprof("-list=leaf"))


def test_folded_holds_one_event_and_says_which(trace):
    assert folded(trace) == {'=a:b_"c",\\x0a_1;main;L1_hit': 5000, "app;[libgone.so];L2_hit": 40000,
                             "app;[unknown];L3_hit": 160000, "app;outer;Local_RAM_hit": 1200000}
    said = export("folded", trace).stderr
    assert "estimated cycles of loads" in said and "stores (hardware) is left out" in said and "7 lost" in said
    assert sum(folded(trace, "--weight-by=samples").values()) == 15
    assert folded(trace, "--event=stores", "--sort=object") == {"app;outer;counter;L1_hit": 16000}
    assert "no latencies" in export("folded", trace, "-t", "store", "--weight-by=latency", status=1).stderr


@needs("perf-events")
def test_call_chains(tmp_path):
    program, path = build(WORKLOADS / "callers.c", tmp_path, "-O0", "-fno-omit-frame-pointer"), tmp_path / "t.data"
    memrec("-e", "page-faults:u", "-c", "1", "-g", "-o", path, program)
    assert {stack.split(";main;")[1]: count for stack, count in folded(path, "-S", "touch").items()} == {
        "often;touch;N/A": 30, "seldom;touch;N/A": 10}
    profile = Profile(path, "-S", "touch")
    assert {stack.split(" main")[0]: count for stack, count in profile.sums("stack").items()} == {
        "touch often": 30, "touch seldom": 10}
    assert list(profile.units) == ["samples", "period"]
    assert f"Build ID: {profile.build_ids[str(program)]}\n" in run("readelf", "-n", program).stdout


def test_csv_has_the_documented_columns_and_the_reports_totals(trace):
    found = samples(trace)
    manual = (ROOT / "docs/export.md").read_text().split("## CSV")[1].split("\n## ")[0]
    assert list(found[0]) == re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|[^|]*", manual, re.M)))
    for table in re.findall(r"TABLE \w+ \((.*?)\n\)", (ROOT / "examples/fleet/schema.sql").read_text(), re.S):
        assert [column.split()[0] for column in table.split(",")] == list(found[0])
    for key in "comm sym dso mem op snoop tlb locked object var addr node tid".split():
        assert Counter(row[key] for row in found) == totals(trace, key)
    assert found[0]["comm"] == "'" + ODD_NAME.replace("\n", "\\x0a")
    assert [found[1][name] for name in "source time ip sym weight ins_lat period data_src".split()] == [
        "hardware", "100", "0x7010", "", "20", "", "1000", hex(data_src("L2"))]
    assert {row["weight"] for row in found if row["event"] == "stores"} == {""}


def test_csv_adds_keys_at_the_end(trace):
    row = samples(trace, "-S", "outer", "--sort=mem,srcline", "--fields=ip,source,srcline,symbol_daddr")[0]
    assert list(row)[-4:] == ["data_src", "srcline", "power7_source", "symbol_daddr"]
    assert (row["srcline"], row["source"]) == ("inlined.c:9", "hardware")


def test_filters_and_several_inputs(trace, tmp_path):
    argv = trace, shutil.copy(trace, tmp_path), "--level=RAM"
    assert Counter(row["file"] for row in samples(*argv)) == Profile(*argv).sums("file") == {str(trace): 8, argv[1]: 8}
    assert folded(*argv) == {"app;outer;Local_RAM_hit": 2400000}


def test_simulated_never_passes_for_measured(trace, tmp_path):
    path = tmp_path / "sim.data"
    with Writer(path, [("simulated/loads", 0x1CD)]) as w:
        w.sample(1, 1, 1, 0x1000, 0x2000, data_src("L2"), weight=14)
    assert samples(path)[0]["source"] == "simulated"
    assert folded(path) == {"[unknown];[unknown];L2_hit_(simulated)": 14000}
    alone, mixed = Profile(path), Profile(path, trace)
    assert alone.units["latency"] == "modelled_cycles" and "not measured" in alone.comments
    assert mixed.sums("source", "latency") == {"hardware": 1405}
    assert mixed.sums("source", "simulated_latency") == {"simulated": 14}


def test_jobs_change_no_byte_and_more_names_than_are_cached_stay_right(tmp_path):
    path, count = tmp_path / "many.data", 40000
    with Writer(path, [("loads", 0x1CD)]) as w:
        for i in range(count):
            w.sample(i, 1, i % 3, 0x1000 + i % 997, 8 * i + 8, data_src("L1"), weight=4)
    for kind in FORMATS:
        assert len({export(kind, path, path, "-j", jobs, encoding=None).stdout for jobs in (1, 4)}) == 1
    found = samples(path, "-s", "symbol_daddr")
    assert [row["symbol_daddr"] for row in found] == [hex(8 * i + 8) for i in range(count)]


@pytest.mark.parametrize("kind", FORMATS)
def test_no_file_is_harmed(trace, tmp_path, kind):
    assert "is an input" in memrep("export", "--to", kind, "-i", trace, "-o", trace, status=2).stderr
    (tmp_path / "out").write_text("good")
    script = 'trap "" XFSZ; ulimit -f 0; exec "$@"'
    command = export(kind, trace, encoding=None).args + ["-o", tmp_path / "out"]
    assert "too large" in run("sh", "-c", script, "sh", *command, status=1).stderr
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out", "good")]


@pytest.mark.parametrize("kind, argv, cause", [
    ("csv", "--fields=p99", "no sort key"), ("csv", "--weight-by=samples", "folded"), ("perf", "-s mem", "no --sort"),
    ("pprof", "--event=nope", "loads, stores"), ("memrec", "--event=loads", "no filters")])
def test_wrong_usage(trace, kind, argv, cause):
    assert cause in export(kind, trace, *argv.split(), status=2).stderr


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    need("x86-64")
    return {kind: inputs[1:] for kind, inputs in waiting_traces(tmp_path_factory.mktemp("waits")).items()}


@pytest.mark.parametrize("kind", ["timer", "joined", "two files"])
def test_profiles_and_stacks_have_the_measured_time_once(timed, kind):
    profile = Profile(*timed[kind])
    assert (profile.default, profile.units["cpu"]) == ("cpu", "nanoseconds") and "0.100 s more" in profile.comments
    assert profile.sums("activity", "cpu") == {"user": 8e8, "page fault": 1e8}
    assert not {"accesses", "latency", "cost"} & set(profile.units)
    done = export("folded", *timed[kind])
    assert done.stdout == "waits;chase 600000000\nwaits;sum 200000000\nwaits;sum;page_fault 100000000\n"
    assert "nanoseconds" in done.stderr and "0.100 s more" in done.stderr


def test_stacks_of_joined_levels_by_time(timed, trace):
    assert export("folded", *timed["joined"], "--event=simulated/loads/", "--weight-by=time").stdout == (
        "waits;chase;L3_hit_(simulated) 600000000\nwaits;sum;Local_RAM_hit_(simulated) 100000000\n")
    assert "no time" in export("folded", trace, "--weight-by=time", status=1).stderr


def test_a_timers_samples_survive_conversion(timed, tmp_path):
    def described(*inputs):
        return [{**row, "file": ""} for row in samples(*inputs, "-F", "activity,addr_kind")]
    original = described(*timed["joined"])
    assert {(row["source"], row["mem"], row["weight"]) for row in original if row["activity"]} == {("timer", "N/A", "")}
    memrep("export", "-i", *timed["joined"], "--to=memrec", "-o", tmp_path / "copy")
    assert described(tmp_path / "copy") == original
    screen = memrep("-i", tmp_path / "copy").stdout
    assert "1.000 s of CPU time" in screen and "512 KiB" in screen
    lost = memrep("export", "-i", *timed["joined"], "--to=perf", "-o", tmp_path / "perf").stderr
    assert "which time was the kernel's" in lost and "could not be sampled" in lost
    assert ([(row["addr"], row["period"], row["mem"]) for row in samples(tmp_path / "perf")]
            == [(row["addr"], row["period"], row["mem"]) for row in original])
