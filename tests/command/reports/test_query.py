"""Keys, filters, nesting, callers and merging."""

import json
import re
import shutil
import struct

import pytest
from harness import WORKLOADS, build, memrec, memrep, rows, totals, view_json
from machine import need, needs
from perfdata import COMMON, WEIGHT, Writer, data_src, symbols

SECOND, LOADS = 10**9, [("loads", 0x1CD)]


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    """Four kinds of sample, of which there are 1, 2, 4 and 8: a total tells which passed."""
    path = tmp_path_factory.mktemp("query") / "t.data"
    with Writer(path, LOADS) as w:
        w.comm(1, 10, 10, "a,b")
        w.comm(1, 20, 20, "second")
        w.fork(1, 20, 21, 20)
        for count, pid, tid, cpu, level, store, weight in (
                (1, 10, 10, 0, "L1", False, 5), (2, 20, 20, 1, "L1", True, 0),
                (4, 20, 21, 9, "RAM", False, 200), (8, 20, 21, 15, "remote RAM", False, 400)):
            for _ in range(count):
                w.sample(count * SECOND + 1, pid, tid, 0x1000, 0x7000 + 40 * count, data_src(level, store=store),
                         weight=weight, cpu=cpu)
    return path


@pytest.mark.parametrize("argv, passed", [
    ("--pid=10", 1), ("--tid=20,21", 14), ("--cpu=1-9", 6), ("-C 0 -C 15", 9), ("--comms=second", 14),
    ("--comms=a,b", 1), ("-t store", 2), ("-t load", 13), ("--level=l1", 3), ("--level=RAM", 12),
    ("--level=local-ram,L1", 7), ("--level=remote", 8), ("--min-latency=200", 12), ("--min-latency=201", 8),
    ("--time=2,4.000000001", 6), ("--time=2,4", 2), ("--time=,1.5", 1), ("--time=3,", 12), ("--time=0%-100%", 15),
    ("--time=50%/1", 7), ("--time=50%/2", 8), ("--where=node=1", 12), ("--pid=20 -t load --level=remote_ram", 8),
    ("--symbols=nothing", 0), ("--level=remote-ram(1-hop)", 8), ("--level=L1,remote-ram(2-hops)", 3)])
def test_filters(trace, argv, passed):
    assert sum(totals(trace, "pid", *argv.split()).values()) == passed


def test_a_list_in_a_file_is_utf8(trace, tmp_path):
    names = tmp_path / "names"
    names.write_bytes("second\r\nthird\r\n".encode("utf-8-sig"))
    assert totals(trace, "pid", f"--comms=file://{names}") == {"20": 14}
    names.write_bytes("second\r\n".encode("utf-16"))
    assert "iconv -f UTF-16" in memrep("-i", trace, f"--comms=file://{names}", status=1).stderr


@pytest.mark.parametrize("argv", ["--pid=x", "--level=L9", "--level=L9(1-hop)", "-t fetch", "--time=4,2",
                                  "--time=1e3,", "--time=90%/2",
                                  "--where=nope=1", "--time-quantum=5h"])
def test_wrong_filters(trace, argv):
    assert argv.split("=")[0].split()[0] in memrep("-i", trace, *argv.split(), status=2).stderr


def test_a_span_outside_the_run_is_told_the_runs(trace):
    assert re.search(r"from 1.000000 to 8.00000\d s", memrep("-i", trace, "--time=100,200").stderr)


def test_the_dump_and_the_first_screen_heed_or_refuse_options(trace):
    assert "ignores the options" in memrep("-i", trace, "-D", "--sort=mem").stderr
    assert "ignores --mem-mode" in memrep("c2c", "-i", trace, "--mem-mode").stderr
    all_rows, none = (memrep("-i", trace, f"--percent-limit={limit}").stdout for limit in (0, 101))
    assert "[unknown]" in all_rows and "[unknown]" not in none
    assert "--source sim" not in memrep("advise", "-i", trace, "--pid=99").stdout


def test_a_mistyped_symfs_is_told(trace):
    assert "nowhere is not a folder" in memrep("-i", trace, "--symfs=nowhere").stderr


def test_a_filter_is_shown_and_shares_are_of_what_passes(trace):
    assert re.search(r"^Filter +--pid 10$", memrep("-i", trace, "--pid=10").stdout, re.M)
    assert rows(trace, "mem", "--pid=10")[0]["overhead"] == "100.00"
    assert "no sample passes" in memrep("-i", trace, "--sort=mem", "--pid=99").stderr


def test_keys_of_place_and_time(trace):
    assert totals(trace, "node") == {"0": 3, "1": 12}
    assert totals(trace, "socket") == {"": 15}
    assert totals(trace, "time", "--time-quantum=4s") == {"0.000000": 3, "4.000000": 4, "8.000000": 8}
    assert totals(trace, "dcacheline") == {"0x7000": 1, "0x7040": 2, "0x7080": 4, "0x7140": 8}
    assert totals(trace, "page") == {"0x7000": 15}


def test_power_has_lines_of_128_bytes(tmp_path):
    with Writer(tmp_path / "t", LOADS, arch="ppc64le") as w:
        w.sample(1, 1, 1, 1, 0x70c0, 0x142)
    assert totals(tmp_path / "t", "dcacheline") == {"0x7080": 1}


@needs("perf-events")
def test_what_a_file_lacks_is_said_with_the_remedy(tmp_path):
    with Writer(tmp_path / "t", LOADS, sample_type=COMMON) as w:
        w.sample(1, 1, 1, 1, 1, 0x142)
    assert "record with --phys-data" in memrep("-i", tmp_path / "t", "--sort=phys_daddr").stderr
    memrec("-e", "page-faults", "-o", tmp_path / "t", "true")
    assert "no memory levels (data_src)" in memrep("-i", tmp_path / "t", "--sort=mem,sym").stderr


def test_hierarchy(trace):
    lines = memrep("-i", trace, "--sort=pid,mem", "--hierarchy").stdout.splitlines()
    first = next(i for i, line in enumerate(lines) if line.startswith("Overhead"))
    column = lines[first].index("PID")
    assert [(line.split()[1], line[column:]) for line in lines[first + 1:first + 7]] == [
        ("14", "20"), ("8", "   Remote RAM (1 hop) hit"), ("4", "   Local RAM hit"), ("2", "   L1 hit"),
        ("1", "10"), ("1", "   L1 hit")]
    assert rows(trace, "pid,mem", "--hierarchy") == rows(trace, "pid,mem")


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    need("perf-events")
    folder = tmp_path_factory.mktemp("calls")
    memrec("-g", "-e", "page-faults", "-c1", "-o", folder / "t", build(WORKLOADS / "callers.c", folder, "-O0"))
    return folder / "t"


def test_callers(calls):
    assert totals(calls, "sym,caller", "--where=var=pages") == {("touch", "often"): 30, ("touch", "seldom"): 10}
    assert re.search(r" 40  touch\n.* 30     <- often <- main.*\n.* 10     <- seldom <- main",
                     memrep("-i", calls, "--sort=sym", "-g", "--where=var=pages").stdout)
    assert rows(calls, "sym", "-g", "-S", "touch", "--dsos=callers")[0]["callers"].startswith("often <- main")


def test_merged_files_add_up_and_share_symbols(calls, trace, tmp_path):
    copy = shutil.copy(calls, tmp_path / "copy")
    assert [(row["sym"], row["samples"]) for row in rows(calls, "sym", "-i", copy, "--where=var=pages")] == [
        ("touch", "80")]
    alone = sum(totals(calls, "event").values())
    assert totals(calls, "file", copy, trace) == {str(calls): alone, str(copy): alone, str(trace): 15}


def test_info(calls):
    text = memrep("info", "-i", calls).stdout
    for part in ("software", "page-faults", "none lost", "-g -e page-faults", "saved in the trace"):
        assert part in text
    info = view_json("info", "-i", calls)
    assert info["rows"][0]["period"] == 1 and "callchain" in info["rows"][0]["fields"]
    assert [row["status"] for row in info["binaries"] if row["path"].endswith("/callers")] == ["saved"]


def write_samples(path, samples, events=LOADS, **options):
    """`samples` are the keywords of Writer.sample() that differ from a load that hit L1."""
    with Writer(path, events, **options) as w:
        for sample in samples:
            w.sample(**{"time": 1, "pid": 1, "tid": 1, "ip": 1, "addr": 8, "src": data_src("L1"), **sample})
    return path


@pytest.mark.parametrize("key", ["sym", "symoff", "dso", "var", "symbol_daddr", "dso_daddr", "object"])
def test_tied_rows_go_by_their_names(tmp_path, key):
    """The binaries are mapped, and the symbols are laid out, against the order of the alphabet."""
    with Writer(tmp_path / "t", LOADS) as w:
        for i, name in enumerate("zma"):
            (tmp_path / "s.c").write_text(f"int {name}2 = 1, {name}1 = 1; void {name}f2() {{}} void {name}f1() {{}}")
            library, base = build(tmp_path / "s.c", tmp_path, "-shared", "-fPIC", "-O0", name=name), (i + 1) << 32
            w.mmap_elf(1, 1, base, str(library))
            at = {symbol: base + address for symbol, (address, _) in symbols(library).items()}
            for n in "21":
                w.sample(2, 1, 1, at[f"{name}f{n}"], at[name + n], data_src("L1"), weight=4)
    memrep("export", "-i", tmp_path / "t", "--to=memrec", "-o", tmp_path / "copy")
    for path in "t", "copy":
        names = [row[key] for row in rows(tmp_path / path, key)]
        assert len(names) >= 3 and names == sorted(names)


def test_the_order_of_the_files_does_not_order_the_events(tmp_path):
    a = write_samples(tmp_path / "a", [{"event": 0}, {"event": 1}], [("z", 1), ("b", 2)])
    b = write_samples(tmp_path / "b", [{}], [("m", 3)])
    assert [row["event"] for row in rows(a, "mem")] == ["z", "b"]
    assert rows(a, "mem", "-i", b) == rows(b, "mem", "-i", a)


def test_a_share_of_the_run_is_of_each_files_own(tmp_path):
    early, late = (write_samples(tmp_path / str(start), [{"time": start + i * step} for i in range(10)])
                   for start, step in ((SECOND, 1000), (900 * SECOND, SECOND)))
    assert totals(early, "file", "-i", late, "--time=50%/1") == {str(early): 5, str(late): 5}


def test_a_run_of_one_instant_is_in_one_share(tmp_path):
    path = write_samples(tmp_path / "t", [{"time": 0}])
    assert [len(rows(path, "mem", f"--time=50%/{nth}")) for nth in (1, 2)] == [1, 0]


@needs("perf-events")
def test_merged_recordings_have_no_one_period(tmp_path):
    program = build(WORKLOADS / "callers.c", tmp_path, "-O0")
    for period in "1", "4":
        memrec("-e", "page-faults", "-c", period, "-o", tmp_path / period, program)
    done = memrep("info", "-i", tmp_path / "1", tmp_path / "4", "--format=json")
    assert [row["period"] for row in json.loads(done.stdout)["rows"] if row["event"] == "page-faults"] == [None]
    assert "is given more than once" in memrep("-i", tmp_path / "1", tmp_path / "1").stderr


def test_an_unknown_value_adds_nothing_to_a_sum(tmp_path):
    unknown = 2**64 - 1
    path = write_samples(tmp_path / "t", [{"weight": 5, "period": 10}, {"weight": unknown, "period": 10},
                                          {"weight": 7, "period": unknown, "time": unknown}],
                         sample_type=COMMON | WEIGHT)
    assert rows(path, "mem")[0]["weight"] == "12"
    [row] = rows(path, "mem", "--fields=period,cost,mean")
    # In the mean, the sample without a period stands for itself.
    assert [row[name] for name in ("weight", "period", "cost", "mean")] == ["12", "20", "50", "5.18"]
    assert "1844674" not in memrep("-i", path, "-D").stdout


def test_an_event_is_a_filter_like_any_other(tmp_path):
    names = ["cpu/mem-loads,ldlat=3/P", "stores"]
    path = write_samples(tmp_path / "t", [{"event": 0}, {"event": 1}, {"event": 1}], list(zip(names, (1, 2))))
    assert totals(path, "event", "--event", names[0]) == totals(path, "event", f"--where=event={names[0]}") == {
        names[0]: 1}
    assert "the events are: " + ", ".join(names) in memrep("c2c", "-i", path, "--event=x", status=2).stderr


def test_a_tree_has_the_figures_of_flat_reports_at_every_depth(trace):
    text = memrep("-i", trace, "--sort=pid,op,mem", "-H", "--fields=period,median,mean").stdout
    for sort in "pid", "pid,op", "pid,op,mem":
        *_, key = keys = sort.split(",")
        for row in rows(trace, sort, "--fields=period,median,mean"):
            figures = " +".join(row[name] or "-" for name in ("samples", "weight", "period", "median", "mean"))
            assert re.search(f"{row['overhead']}% +{figures}  {'   ' * (len(keys) - 1)}{re.escape(row[key])}$", text,
                             re.M)


@pytest.mark.parametrize("view", ["report", "info", "c2c", "advise", "layout"])
def test_every_view_says_why_nothing_passes(trace, view):
    said = memrep(view, "-i", trace, "--where=phys_daddr=0x10").stderr
    assert "no sample passes the filters" in said and "--phys-data" in said


@pytest.mark.parametrize("line, status, said", [
    ("-o out", 2, "report takes no --output, which goes with: html, export"), ("c2c --to csv", 2, "--to"),
    ("--fail-if cost>1%", 2, "goes with: diff"), ("info -M ipc", 2, "goes with: stat, html"),
    ("c2c --sort=sym", 0, "c2c ignores --sort"), ("info -D", 0, "info ignores --dump-raw-trace"),
    ("export --to csv -o- --percent-limit 5", 0, "export ignores --percent-limit")])
def test_no_option_is_ignored_in_silence(trace, tmp_path, line, status, said):
    assert said in memrep(*line.split(), "-i", trace, status=status, cwd=tmp_path).stderr


def set_attr(path, offset, bits):
    """Sets bits in a word of the perf_event_attr of LOADS, of which the file has two copies."""
    data = bytearray(path.read_bytes())
    for attr in re.finditer(re.escape(struct.pack("<IIQ", 4, 128, LOADS[0][1])), bytes(data)):
        at = attr.start() + offset
        struct.pack_into("<Q", data, at, struct.unpack_from("<Q", data, at)[0] | bits)
    path.write_bytes(data)


def test_scripts_are_told_that_fast_loads_are_missing(tmp_path):
    path = write_samples(tmp_path / "t", [{"weight": 40}], [("cpu/mem-loads,ldlat=30/P", 0x1CD)])
    set_attr(path, 56, 30)  # config1
    for form in "csv", "json":
        assert "ldlat=30 hid the fast loads" in memrep("-i", path, "--sort=mem", "--format", form).stderr


def test_a_flexible_array_inside_a_struct_takes_no_other_fields_samples(tmp_path):
    (tmp_path / "s.c").write_text("struct h { long a; char rest[]; }; struct s { struct h h; long b; } v = { { 1 } };"
                                  "int main() {}")
    program = build(tmp_path / "s.c", tmp_path, "-fPIE", "-pie")
    with Writer(tmp_path / "t", LOADS) as w:
        w.mmap_elf(1, 1, 1 << 32, str(program))
        for offset in 0, 8, 8:
            w.sample(2, 1, 1, 1, (1 << 32) + symbols(program)["v"][0] + offset, data_src("L1"), weight=4)
    drawn = view_json("layout", "-i", tmp_path / "t")["rows"]
    assert [(row["field"], row["samples"]) for row in drawn] == [("h.a", 1), ("h.rest", 0), ("b", 2)]


def test_info_says_whose_cpus_they_are(trace, tmp_path):
    simulated = write_samples(tmp_path / "t", [{}], [("simulated/loads", 0)])
    for path, topology, heading in (trace, "recorded", "CPUs"), (simulated, "modelled", "Model CPUs"):
        assert view_json("info", "-i", path)["provenance"]["topology"] == topology
        assert re.search(f"^{heading} +16$", memrep("info", "-i", path).stdout, re.M)
