"""What each vendor's samples mean. The files are synthetic, with the words and attrs that Linux's drivers use."""

import gzip
import re

import pytest
from harness import build, memrep, parse_csv, rows, totals, view, view_json
from perfdata import Writer, data_src, symbols

import spedata as spe

NOTHING = 0x1E05080021
IBS, COUNT_OPS, L3_MISS_ONLY = (11, "ibs_op"), 1 << 19, 1 << 16
ZEN2, ZEN3, ZEN4, ZEN5 = (f"AuthenticAMD,{model},1" for model in ("23,49", "25,1", "25,17", "26,2"))
CRESTMONT, POWER7, POWER9, POWER10 = "GenuineIntel,6,175,3", "63,513", "78,4610", "0x00800200"


def amd(cpuid, config=COUNT_OPS, name="renamed", **options):
    return {"events": [(name, config)], "cpuid": cpuid, "pmu": IBS, **options}


def intel(config, name="renamed", **options):
    return {"events": [(name, config)], **options}


def power(cpuid, config, **options):
    return {"events": [("renamed", config)], "cpuid": cpuid, "arch": "ppc64le", **options}


def arm(**options):
    return {"events": [("renamed", 1)], "cpuid": "0x00000000410fd0c0", "arch": "aarch64", "pmu": (8, "arm_spe_0"),
            **options}


def start(writer):
    writer.comm(1, 10, 10, "app", True)
    writer.mmap(2, 10, 0x400000, 0x10000, 0, "/opt/app", 5)
    writer.mmap(2, 10, 0x500000, 1 << 24, 0, "//anon", 3)
    writer.fork(2, 10, 11, 10)


def write(path, recording, words, weight=40):
    with Writer(path, **recording) as w:
        start(w)
        for i, word in enumerate(words):
            w.sample(10 + i, 10, 10, 0x400200, 0x500000 + 64 * i, word, weight=weight)
    return path


def findings(path):
    return [row["kind"] for row in view("advise", "-i", path)]


def conversions(path):
    for form in ("memrec", "perf"):
        memrep("export", "-i", path, "--to", form, "-o", path.with_suffix("." + form))
        yield path.with_suffix("." + form)


# Words seen in public reports, and then words put together from the drivers' tables.
WORDS = [
    (amd(ZEN3), 0x51080242, "LOAD|LFB/MAB hit|N/A|L2 miss|N/A|none"),
    (amd(ZEN3), 0x49080142, "LOAD|L1 hit|N/A|L2 hit|N/A|none"),
    (amd(ZEN3), 0x51088842, "LOAD|L3 hit|N/A|L2 miss|N/A|none"),
    (amd(ZEN3), 0x49080442, "LOAD|L2 hit|N/A|L2 hit|N/A|none"),
    (amd(ZEN4), 0x229080142, "LOAD|L1 hit|N/A|L1 hit|N/A|none"),
    (amd(ZEN4), 0x83649808042, "LOAD|Remote cache (0 hops) hit|HitM|L2 hit|N/A|local HITM"),
    (amd(ZEN4), 0x229080144, "STORE|L1 hit|N/A|L1 hit|N/A|none"),
    (amd(ZEN4), NOTHING, "N/A|N/A|N/A|N/A|N/A|none"),
    (intel(0x1CD), NOTHING, "N/A|N/A|N/A|N/A|N/A|none"),
    (amd(ZEN4), 0x629800842, "LOAD|L3 hit|HitM|L1 hit|N/A|local HITM"),
    (amd(ZEN4), 0x1A49081042, "LOAD|Local RAM hit|N/A|L2 hit|N/A|none"),
    (amd(ZEN4), 0x1E29080024, "STORE|L2 miss|N/A|L1 hit|N/A|none"),
    (amd(ZEN4), 0x629080842, "LOAD|L3 hit|N/A|L1 hit|N/A|none"),
    (amd(ZEN4), 0x1A29081042, "LOAD|Local RAM hit|N/A|L1 hit|N/A|none"),
    (intel(0x1CD), 0x10268100142, "LOAD|L1 hit|None|L1 or L2 hit|No|none"),
    (intel(0x2CD), 0x10268100144, "STORE|L1 hit|None|L1 or L2 hit|No|none"),
    (intel(0x82D0), 0x1E05080144, "STORE|L1 hit|N/A|N/A|N/A|none"),
    (intel(0x81D0), 0x1E05080022, "LOAD|N/A|N/A|N/A|N/A|none"),
    (intel(0x1CD), 0x10E6A100042, "LOAD|L0 hit|None|L1 or L2 hit|Yes|none"),
    (intel(0x1CD), 0x20E6A100042, "LOAD|L0 hit|None|L1 or L2 hit|Yes|none"),
    (intel(0x1CD), 0x2411A68201042, "LOAD|Local RAM hit|Hit|L1 or L2 hit|No|none"),
    (arm(), 0x88000182, "LOAD|L1 miss|N/A|Walker hit|No|none"),
    (arm(), 0x8688000842, "LOAD|L3 hit|Peer|Walker hit|No|peer"),
    (arm(), 0x288100144, "STORE|L1 hit|None|Walker hit|No|none"),
    (arm(), 0x288800142, "LOAD|L1 hit|HitM|Walker hit|No|local HITM"),
    (arm(), 0x444000288100144, "STORE|L1 hit|None|Walker hit|No|none"),

    (amd(ZEN2), 0x81629808842, "LOAD|L3 hit|HitM|L1 hit|N/A|local HITM"),
    (amd(ZEN3), 0x29080024, "STORE|L2 miss|N/A|L1 hit|N/A|none"),
    (amd(ZEN3), 0x1E29080022, "LOAD|L1 miss|N/A|L1 hit|N/A|none"),
    (amd(ZEN4), 0x1E29080022, "LOAD|L2 miss|N/A|L1 hit|N/A|none"),
    (amd(ZEN4, 0, "cycles:pp", pmu=(0, None), precise_ip=2), 0x1E29080024, "STORE|L2 miss|N/A|L1 hit|N/A|none"),
    (amd(ZEN4), 0x29808042, "LOAD|Remote cache (0 hops) hit|HitM|L1 hit|N/A|local HITM"),
    (amd(ZEN4), 0x29810042, "LOAD|Remote cache (1 hop) hit|HitM|L1 hit|N/A|remote HITM"),
    (intel(0x6D0, cpuid=CRESTMONT), 0x10268100142, "STORE|L1 hit|None|L1 or L2 hit|No|none"),
    (intel(0x6D0, pmu=(10, "cpu_atom")), 0x10268100142, "STORE|L1 hit|None|L1 or L2 hit|No|none"),
    (intel(0x6D0, cpuid=CRESTMONT), 0x10268100144, "STORE|L1 hit|None|L1 or L2 hit|No|none"),
    (intel(0x5D0, "mem-stores", cpuid=CRESTMONT), 0x10268100142, "LOAD|L1 hit|None|L1 or L2 hit|No|none"),
    (intel(0x5D0, cpuid=CRESTMONT), 0x13A68800042, "LOAD|Remote cache hit|HitM|L1 or L2 hit|No|remote HITM"),
    (intel(0x5D0, cpuid=CRESTMONT), 0x17A68000042, "LOAD|Remote cache hit|Fwd|L1 or L2 hit|No|none"),
    (intel(0x5D0, cpuid=CRESTMONT), 0x13A68100042, "LOAD|Remote RAM hit|None|L1 or L2 hit|No|none"),
    (intel(0x1CD), 0x1C11A68100042, "LOAD|I/O hit|None|L1 or L2 hit|No|none"),
    (arm(), 0xB688008042, "LOAD|Remote hit|Peer|Walker hit|No|peer"),
    (arm(), 0x2688000882, "LOAD|Remote hit|N/A|Walker hit|No|none"),
]


@pytest.mark.parametrize("recording, word, meaning", WORDS, ids=[f"{word:x}" for _, word, _ in WORDS])
def test_word(tmp_path, recording, word, meaning):
    path = write(tmp_path / "t", recording, [word])
    for trace in (path, *conversions(path)):
        assert totals(trace, "op,mem,snoop,tlb,locked,contention") == {tuple(meaning.split("|")): 1}


def test_each_input_is_read_by_its_own_machine(tmp_path):
    word = 0x1E29080024
    zen = write(tmp_path / "zen", amd(ZEN4), [word] * 2)
    other = write(tmp_path / "other", intel(0x2CD), [word])
    assert totals(zen, "mem", "-i", other) == totals(other, "mem", "-i", zen) == {"L2 miss": 2, "N/A": 1}


def test_the_raw_word_is_kept_beside_its_meaning(tmp_path):
    path = write(tmp_path / "t", intel(0x6D0), [0x10268100142])
    assert re.search(r"0x10268100142\b.*store, L1 hit", memrep("-i", path, "-D").stdout)
    (row,) = parse_csv(memrep("export", "-i", path, "--to=csv", "-o", "-", "-t", "store").stdout)
    assert (row["data_src"], row["op"]) == ("0x10268100142", "STORE")
    assert not rows(path, "mem", "-t", "load")


@pytest.mark.parametrize("load", [data_src("L3", hitm=True), 0x13A68800042])
def test_false_sharing_on_e_cores(tmp_path, load):
    with Writer(tmp_path / "t", [("r5d0", 0x5D0), ("r6d0", 0x6D0)], cpuid=CRESTMONT) as w:
        start(w)
        for i in range(1000):
            side = i & 1
            w.sample(10 + i, 10, 10 + side, 0x400200, 0x500000 + 8 * side, load, weight=120, cpu=8 * side)
            w.sample(10 + i, 10, 10 + side, 0x400210, 0x500000 + 8 * side, data_src("L1"), event=1, cpu=8 * side)
    assert findings(tmp_path / "t") == ["false-sharing"]


V2, N3 = 0x410FD4F0, 0x410FD8E0
PAST_L1 = spe.L1 | spe.L1_REFILL
PAST_L2 = PAST_L1 | spe.L2 | spe.L2_MISS


@pytest.mark.parametrize("midr, known, fields, meaning", [
    (N3, None, {"events": spe.L1}, "L1 hit|N/A"),
    (N3, spe.SNOOPED, {"events": spe.L1}, "L1 hit|None"),
    (N3, None, {"events": PAST_L1 | spe.RECENTLY_FETCHED | spe.L2}, "LFB/MAB hit|N/A"),
    (N3, None, {"events": PAST_L1 | spe.L2}, "L2 hit|N/A"),
    (N3, None, {"events": PAST_L2}, "L2 miss|N/A"),
    (N3, None, {"events": PAST_L2 | spe.LLC | spe.SNOOPED}, "L3 hit|Hit"),
    (N3, None, {"events": PAST_L2 | spe.LLC | spe.SNOOPED | spe.MODIFIED}, "L3 hit|HitM"),
    (N3, None, {"events": spe.L1 | spe.MODIFIED}, "L1 hit|N/A"),
    (N3, None, {"events": PAST_L2 | spe.LLC | spe.LLC_MISS}, "L3 miss|N/A"),
    (N3, None, {"events": PAST_L2 | spe.REMOTE | spe.SNOOPED | spe.MODIFIED}, "Remote cache hit|HitM"),
    (N3, None, {"events": spe.L1 | spe.L2, "kind": spe.STORE}, "L2 hit|N/A"),
    (N3, None, {"events": PAST_L2, "kind": spe.STORE}, "L2 miss|N/A"),
    (V2, None, {"events": PAST_L1 | spe.REMOTE, "source": 0xE}, "Remote RAM hit|None"),
    (V2, None, {"events": PAST_L1 | spe.SNOOPED | spe.MODIFIED, "source": 0x9}, "L2 hit|HitM or Peer"),
    (0x6D0FD490, None, {"events": PAST_L1, "source": 0x8}, "L2 hit|None"),
])
def test_spe_events(tmp_path, midr, known, fields, meaning):
    with spe.Writer(tmp_path / "t", midr=midr, cores=[midr], known_events=known) as w:
        w.packets(spe.operation(10, **fields))
    assert totals(tmp_path / "t", "mem,snoop") == {tuple(meaning.split("|")): 1}


@pytest.mark.parametrize("shared, kind", [(False, "remote-memory"), (True, "false-sharing")])
def test_loads_from_another_chip(tmp_path, shared, kind):
    with spe.Writer(tmp_path / "t", midr=V2) as w:
        start(w)
        for side in (0, 1):
            w.started(1, side, (10, 10 + side))
            places = [0x500000 + (8 * side if shared else 4160 * (2 * i + side)) for i in range(500)]
            w.packets(b"".join(spe.operation(10 + i, addr=addr, latency=700, events=PAST_L1 | spe.REMOTE, source=0xD)
                               + spe.operation(10 + i, addr=addr, kind=spe.STORE)
                               for i, addr in enumerate(places)), cpu=side)
    assert findings(tmp_path / "t") == [kind]


def sampled(path):
    return view_json("-i", path)["provenance"]["sampled"]


@pytest.mark.parametrize("recording, words", [
    (intel(0x1CD, configs=(30, 0, 0, 0)), "ldlat=30 hid"),
    (intel(0x1CD, "no_misses", configs=(3, 0, 0, 0)), None),
    (intel(0x82D0), None),
    (intel(0x20D1), "one kind of access"),
    (intel(0x11D0), "one kind of access"),
    (intel(3, pmu=(0, None)), "one kind of access"),
    (intel(0, pmu=(0, None)), None),
    (amd(ZEN4), None),
    (amd(ZEN4, 0), "periods count cycles"),
    (amd(ZEN4, COUNT_OPS | L3_MISS_ONLY), "only L3 misses"),
    (amd(ZEN4, L3_MISS_ONLY, "ibs_op/l3missonly=1/", pmu=None), "only L3 misses"),
    (amd(ZEN4, COUNT_OPS, "ibs_op/l3missonly=0/"), None),
    (amd(ZEN5, configs=(256, 0, 0, 0)), "ldlat=256 hid.*only L3 misses"),
    (amd(ZEN5, configs=(1 << 12, 0, 0, 0)), "streaming stores"),
    (arm(configs=(0, 50, 0, 0)), "min_latency=50"),
    (arm(configs=(spe.RETIRED, 0, 0, 0)), None),
    (arm(configs=(spe.L1_REFILL, 0, 0, 0)), "event_filter"),
    (arm(configs=(0, 0, spe.L1_REFILL, 0)), "event_filter"),
    (arm(configs=(0, 0, 0, 1)), "data_src_filter"),
    (power(POWER7, 0x40030), None),
    (power(POWER7, 0x3D04A), "one kind of access"),
    (power(POWER9, 0x34340401E0), None),
    (power(POWER9, 0x34340401E0 | 100 << 40), "threshold"),
    (power(POWER9, 0x201E2), "one kind of access"),
    (power(POWER10, 0x35340401E0), None),
    (power(POWER10, 0x35340101EC, configs=(500, 0, 0, 0)), "threshold"),
])
def test_filters_are_told_by_their_bits(tmp_path, recording, words):
    path = write(tmp_path / "t", recording, [data_src("RAM")])
    for trace in (path, *conversions(path)):
        assert re.search(words, sampled(trace)) if words else sampled(trace) is None


@pytest.mark.parametrize("argv", [
    "", "--sort=mem", "--sort=mem --format=csv", "--sort=mem,sym --hierarchy", "-D", "info", "advise",
    "advise --format=csv", "c2c", "c2c --format=json", "layout", "diff", "diff --format=csv", "html -o -",
    "export --to=csv -o -", "export --to=folded -o -", "export --to=pprof -o out",
])
def test_every_view_tells_of_a_filter(tmp_path, argv):
    path = write(tmp_path / "t", amd(ZEN4, COUNT_OPS | L3_MISS_ONLY), [data_src("RAM")] * 10)
    done = memrep(*argv.split(), *((path, path) if "diff" in argv else ("-i", path)), cwd=tmp_path)
    assert "only L3 misses" in " ".join((done.stdout + done.stderr).split())


def test_annotate_tells_of_a_filter(tmp_path):
    (tmp_path / "p.c").write_text("int main(void) { return 0; }\n")
    program = build(tmp_path / "p.c", tmp_path, "-pie")
    with Writer(tmp_path / "t", **amd(ZEN4, COUNT_OPS | L3_MISS_ONLY)) as w:
        w.mmap_elf(1, 7, 0x400000, str(program))
        w.sample(9, 7, 7, 0x400000 + symbols(program)["main"][0], 0x500000, data_src("RAM"), weight=300)
    assert "only L3 misses" in " ".join(memrep("annotate", "main", "-i", tmp_path / "t").stdout.split())


def test_unlike_recordings_of_one_name_are_not_added_up(tmp_path):
    paths = [write(tmp_path / str(config), amd(ZEN4, config, "ibs"), [data_src("RAM")]) for config in (0, COUNT_OPS)]
    assert {row["event"] for row in rows(paths[0], "mem", "-i", paths[1])} == {"ibs (by cycles)", "ibs (by operations)"}
    assert "count different things" in memrep("diff", *paths, "--fail-if", "cost>5%", status=1).stderr


@pytest.mark.parametrize("config, accesses, unit", [(COUNT_OPS, "400000", "operations"), (0, "", "cycles")])
def test_only_accesses_are_called_accesses(tmp_path, config, accesses, unit):
    old, new = (write(tmp_path / str(n), amd(ZEN4, config), [data_src("L1")] * n + [NOTHING] * 600, weight=0)
                for n in (400, 1400))
    (row,) = view("diff", old, new)
    assert (row["old_accesses"], row["old_period"], row["period_unit"]) == (accesses, "1000000", unit)
    assert f"Old {'accesses' if accesses else unit}" in memrep("diff", old, new).stdout
    memrep("diff", old, new, "--fail-if", "accesses>200%", status=3 if accesses else 1)
    memrep("diff", old, new, "--fail-if", "period>50%", status=3)
    memrep("diff", old, new, "--fail-if", "period>200%")
    memrep("export", "-i", old, "--to=pprof", "-o", tmp_path / "p")
    assert (b"\x08accesses" in gzip.decompress((tmp_path / "p").read_bytes())) == bool(accesses)
