"""Reading perf.data in all its forms, and exporting. MEMREC_OTHER_PERF names a second perf to compare with."""

import csv
import os
import re
import resource
import shutil
import signal
from collections import Counter
from pathlib import Path

import native
import pytest
from harness import WORKLOADS, build, memrec, memrep, run, shared, totals
from machine import need, needs
from perfdata import CALLCHAIN, COMMON, IP, Writer, data_src

PERFS = ["perf", *filter(None, [os.environ.get("MEMREC_OTHER_PERF")])]
ABILITIES = {"-z": "perf-zstd", "--threads": "perf-threads", "--call-graph": "perf-dwarf", "-I": "perf-registers"}
RAW = {"encoding": None}
COUNT = 3000


@pytest.fixture(params=PERFS)
def perf(request):
    if request.param == "perf":
        need("perf")
    return request.param


@pytest.fixture(scope="module")
def toucher(tmp_path_factory):
    return build(WORKLOADS / "touch_pages.c", tmp_path_factory.mktemp("toucher"))


def synthetic(path="in", more=lambda out: None, **options):
    with Writer(path, [("loads", 0x1CD), ("stores", 0x2CD)], **options) as out:
        out.comm(1, 7, 7, "demo", exec_=True)
        out.mmap(2, 7, 0x10000, 0x10000, 0, "//anon")
        out.lost(3, 7, 9)
        more(out)
        for i in range(COUNT):
            out.sample(10 + i, 7, 7, 0x400000 + i % 5, 0x10000 + i % 8 * 8, data_src("L3", i % 2, not i % 2),
                       weight=i % 97, ins_lat=i % 13, cpu=i % 16, event=i % 2)
    return Path(path)


def samples(path, **options):
    """Every sample's line of -D, without names, in no order."""
    lines = memrep("-D", "-i", path, **options).stdout.splitlines()
    return Counter(re.sub(r" \(.*?\)", "", line) for line in lines if " ip: " in line)


def export(source, kind, target, *argv, **options):
    return memrep("export", "-i", source, "--to", kind, "-o", target, *argv, **options)


def zstd(path):
    need("zstd")
    return run("zstd", "-c", path, **RAW).stdout


def test_public_files_give_their_counts_and_survive_both_exports():
    with open(shared("traces/files.tsv")) as table:
        for row in csv.DictReader(table, delimiter="\t"):
            path = shared("traces/" + row["file"])
            original = samples(path)
            assert sum(original.values()) == int(row["samples"]), path
            assert not re.search("damaged|unknown|is cut|ends inside", export(path, "memrec", "m").stderr), path
            export("m", "perf", "p")
            assert samples("p") == original, path


@pytest.mark.parametrize("big_endian", [False, True])
def test_a_round_trip_keeps_every_field(big_endian):
    export(synthetic(big_endian=big_endian), "memrec", "m")
    export("m", "perf", "p")
    assert len(samples("in")) == COUNT
    assert samples("in") == samples("m") == samples("p")
    assert totals("p", "comm,node,dso_daddr") == totals("in", "comm,node,dso_daddr")
    assert os.stat("p").st_mode & 0o777 == 0o600


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("chains", [0, CALLCHAIN], ids=["fixed", "varying"])
def test_exact_flags_and_unknown_threads_survive_both_exports(big_endian, chains):
    with Writer("in", [("loads", 0x1CD)], sample_type=COMMON | chains, big_endian=big_endian, precise_ip=2) as out:
        for i in range(10):
            out.sample(i, 7 if i < 9 else 0xFFFFFFFF, 7 if i < 8 else 0xFFFFFFFF, 0x400000, 0, 0, exact=i < 3)
    export("in", "memrec", "m")
    export("m", "perf", "p")
    assert [" exact_ip: 1" in line for line in sorted(samples("in"))] == [True] * 3 + [False] * 7
    assert samples("in") == samples("m") == samples("p")
    column = native.KINDS["samples"][1].index("exact_ip")
    assert [chunk["columns"][column] for chunk in native.chunks(Path("m").read_bytes())
            if chunk["kind"] == native.SAMPLES] == [[1] * 3 + [0] * 7]
    assert totals("in", "pid,tid") == totals("p", "pid,tid") == {("7", "7"): 8, ("7", ""): 1, ("", ""): 1}


@pytest.mark.parametrize("machine", [{}, {"precise_ip": 2, "arch": "ppc64le"}])
def test_the_exact_flag_is_left_out_where_it_says_nothing(machine):
    assert "exact_ip" not in memrep("-D", "-i", synthetic(**machine)).stdout


@pytest.mark.parametrize("big_endian", [False, True])
def test_deferred_call_chains_are_joined(big_endian):
    kernel, deferred = [2**64 - 128, 2**64 - 0x10000], 2**64 - 640

    def chains(*ends):
        with Writer("in", [("loads", 0x1CD)], sample_type=COMMON | CALLCHAIN, big_endian=big_endian) as out:
            out.deferred_chain(9, 7, 1, [0xA, 0xB])
            for i, end in enumerate(ends):
                out.sample(i, 7, 7, kernel[1], 0, 0, chain=kernel + end)
            out.deferred_chain(9, 7, 2, [0xC])
            out.deferred_chain(9, 7, 3, [0xA, 0xB])
        done = memrep("-D", "-i", "in")
        return re.findall("callchain: 0xffffffffffff0000 ?(.*)", done.stdout), done.stderr

    found, warnings = chains([deferred, 1], [deferred, 2], [deferred, 2], [deferred, 3], [2**64 - 512, 0xD], [])
    assert found == ["0xa 0xb", "0xc", "0xc", "0xa 0xb", "0xd", ""] and "deferred" not in warnings
    found, warnings = chains([deferred, 4], [deferred], [deferred, 2])
    assert found == ["", "", "0xc"] and "deferred call chains are missing" in warnings


def test_a_sound_record_may_spell_a_sample():
    """Here in a mapping's numbers, a call chain, and a section of the header."""
    def disguised(out):
        sample = out.pack("IHHQ", 9, 2, 16, 0x400000)
        fake = sample + out.pack("IHH", 68, 0, 8)
        out.record(80, 0, out.pack("Q", 26) + sample * 4)
        out.record(9, 2, out.pack("Q", 0x400000))
        for at in range(4, 64 - len(fake)):
            numbers = (out.pack("I", 7).ljust(at, b"\0") + fake).ljust(64, b"\0")
            out.record(10, 2, numbers + b"/lib/a\0\0")
        out.record(22, 2, out.pack("QQ", 1, 8) + sample * 4)
        for _ in range(5):
            out.record(30, 0, bytes(8))
        out.record(9, 2, out.pack("Q", 0x400000))

    with Writer("in", [("loads", 0x1CD)], sample_type=IP) as out:
        disguised(out)
    assert "damaged" not in export("in", "memrec", "m").stderr
    assert totals("in", "event") == {"loads": 2}
    mappings = native.KINDS["mappings"][0]
    assert sum(chunk["rows"] for chunk in native.chunks(Path("m").read_bytes()) if chunk["kind"] == mappings) == 36


def test_a_newer_kernels_fields_may_spell_a_record():
    with Writer("in", [("loads", 0x1CD)], sample_type=IP | 1 << 40) as out:
        for size in 8, 16, 24:
            out.record(9, 2, out.pack("QIHH", 0x400000, 20, 0, 999) + bytes(size))
    assert totals("in", "event") == {"loads": 3} and "damaged" not in memrep("-i", "in").stderr


@pytest.mark.parametrize("kind", ["memrec", "perf"])
def test_streams_and_compressed_files(kind):
    stream = export(synthetic(), kind, "-", **RAW).stdout
    Path("plain").write_bytes(stream)
    query = ("--sort=mem,cpu", "--format=csv")
    expected = memrep("-i", "in", *query, **RAW).stdout
    assert memrep(*query, input=stream, **RAW).stdout == expected
    assert memrep("-i", "/dev/stdin", *query, input=stream, **RAW).stdout == expected
    assert memrep("-i", "-", *query, input=zstd("plain"), **RAW).stdout == expected


def test_an_endless_stream_of_something_else_is_refused():
    assert "not a memrec trace" in memrep("-i", "/dev/zero", status=1).stderr


def test_unknown_records_and_features_are_told_once_and_a_node_may_lack_cpus(monkeypatch):
    known = Writer._features
    monkeypatch.setattr(Writer, "_features", lambda self: {
        **known(self), 50: b"1234", 51: b"5678",
        14: self.pack("IIQQ", 2, 0, 1, 1) + self._string("") + self.pack("IQQ", 1, 1, 1) + self._string("0-15")})
    synthetic(more=lambda out: [out.record(200, 0, bytes(8)) for _ in range(2)])
    warnings = memrep("-i", "in").stderr
    assert warnings.count("unknown type 200") == warnings.count("2 unknown header features") == 1
    assert "damaged" not in warnings
    assert totals("in", "node") == {"1": COUNT}


def test_the_copy_of_a_cut_file_says_that_it_was_cut():
    os.truncate(synthetic(), 100_000)
    export("in", "memrec", "m")
    assert "in is cut" in memrep("-i", "m").stderr
    assert 0 < len(samples("m")) == len(samples("in")) < COUNT


def test_export_refuses_and_fails_without_harm():
    before = synthetic().read_bytes()
    os.link("in", "same")
    assert "is an input" in export("in", "perf", "same", status=2).stderr
    assert "one file" in export("in", "perf", "out", "-i", "in", status=2).stderr
    assert "no filters" in export("in", "perf", "out", "--cpu=1", status=2).stderr
    assert "memrec, perf" in export("in", "xml", "out", status=2).stderr
    Path("out").write_text("earlier")

    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    assert "cannot write" in export("in", "perf", "out", status=1, preexec_fn=small_disk).stderr
    assert (Path("out").read_text(), Path("in").read_bytes()) == ("earlier", before)
    assert sorted(os.listdir()) == ["in", "out", "same"]


def test_perf_reads_the_export(perf):
    export(synthetic(), "perf", "p")
    report = ("report", "--mem-mode", "--stdio", "-n", "--sort=mem,comm")
    stream = export("in", "perf", "-", **RAW).stdout
    piped = run(perf, *report, "-i", "-", input=stream, **RAW).stdout.decode()
    for text in run(perf, *report, "-i", "p").stdout, piped:
        assert re.findall(r"(\d+) +L3.* hit +demo", text) == [str(COUNT // 2)] * 2
    assert re.search(rf"Load Local HITM +: +{COUNT // 2}\n", run(perf, "c2c", "report", "--stdio", "-i", "p").stdout)


@needs("valgrind")
def test_a_simulated_export_says_so_and_perf_finds_its_functions(perf, toucher):
    memrec("--source=sim", "-c", "7", "-o", "m", toucher)
    export("m", "perf", "p")
    assert totals("p", "mem") == totals("m", "mem")
    assert "simulated" in memrep("-i", "p", "--format=json").stdout.replace("simulated/", "").lower()
    text = run(perf, "report", "--mem-mode", "--stdio", "-i", "p").stdout
    assert "simulated/loads/" in text and "touch_in_main" in text
    assert "Total records" in run(perf, "c2c", "report", "--stdio", "-i", "p").stdout


def record(perf, flags, *command):
    """The path of a recording of page faults."""
    need("perf-record", *(ABILITIES[flag] for flag in flags.split() if flag in ABILITIES))
    argv = [perf, "record", "-N", "--no-bpf-event", "-e", "page-faults:u", "-c1", "-d", "-W", "-o", "live"]
    done = run(*argv, *flags.split(), "--", *command, **RAW)
    if "-o -" in flags:
        Path("live").write_bytes(done.stdout)
    return Path("live")


@pytest.mark.parametrize("flags", ["", "-z", "-o -", "-z -o -", "--threads", "--threads -z", "--call-graph dwarf,512",
                                   "-z --call-graph dwarf,512",
                                   "-g -R -I --user-regs --phys-data --data-page-size --code-page-size --transaction"])
def test_live_recordings_agree_with_perf_script(perf, toucher, flags):
    path = record(perf, flags, "sh", "-c", f"{toucher} >/dev/null")
    theirs = [line.split() for line in run(perf, "script", "-G", "-F", "addr,ip,sym", "-i", path).stdout.splitlines()]
    ours = re.findall(r" ip: 0x(\w+).* addr: 0x(\w+)", memrep("-D", "-i", path).stdout)
    assert Counter(ours) == Counter((words[-2], words[0]) for words in theirs)
    functions = Counter(words[-1] for words in theirs if words[-1].startswith("touch_in"))
    export(path, "memrec", "m")
    assert len(functions) == 3
    assert functions.items() <= totals(path, "sym").items() == totals("m", "sym").items()


def test_an_export_keeps_its_names_without_the_binary(perf, toucher):
    program = shutil.copy(toucher, "./program")
    export(record(perf, "", program), "memrec", "m")
    os.remove(program)
    export("m", "memrec", "again")
    assert totals("again", "sym,var")["touch_in_main", "pages"] == 16


def test_damage_in_compressed_data_leaves_what_came_before(perf, toucher):
    path = record(perf, "-z", toucher, "40000")
    whole, data = samples(path), bytearray(path.read_bytes())
    start, size = (int.from_bytes(data[at:at + 8], "little") for at in (40, 48))
    data[start + size // 2:start + size * 3 // 4] = bytes(size * 3 // 4 - size // 2)
    path.write_bytes(data)
    assert "damaged" in memrep("-i", path).stderr
    assert 0 < len(samples(path) & whole) < len(whole)


def test_the_directory_form_is_opened_by_either_name(perf, toucher):
    path = record(perf, "--threads", toucher)
    assert samples(path) == samples(path / "data")
    assert "is an input" in export(path, "perf", path / "data.0", status=2).stderr
    assert "--threads" in memrep("-i", shutil.copy(path / "data", "alone"), status=1).stderr


def test_a_directory_may_not_hold_a_fifo():
    os.mkdir("sent")
    os.mkfifo("sent/data")
    assert "not a regular file" in memrep("-i", "sent", status=1).stderr


@needs("perf-zstd", "perf-threads")
def test_a_killed_perf_leaves_its_samples(perf, toucher):
    for flags in ([], ["-z"], ["--threads"]):
        path = "killed" + "".join(flags)
        run(perf, "record", "-m8", "-e", "page-faults:u", "-c1", "-d", "-o", path, *flags, "--",
            "sh", "-c", f"{toucher} 20000; kill -9 $PPID", status=None)
        assert "was not finished" in memrep("-i", path).stderr
        assert totals(path, "sym")["storm"] > 0
