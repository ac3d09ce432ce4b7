"""Small files that ask for a great deal are refused by the limit's name, and large honest ones open."""

import random
import resource
import struct

import pytest
from crafted import BLOCK, PLAIN, ROWS, STRINGS, chunk, constant, counting_up, frame
from harness import memrep, run, totals
from machine import has
from perfdata import Writer
from spedata import as_pipe

SAMPLES, END, CPUS, MAPPINGS, LOSSES, REMARKS, ALLOCATIONS = 0, 1, 3, 5, 7, 10, 11
COUNTING, COUNTERS, READINGS = 14, 15, 16
MIB = 1 << 20
EXPANSION = "over the limit of 64 MiB plus 4,096 times"


def recording(samples=1, more=lambda out: None):
    with Writer("made", [("loads", 0x1CD)]) as out:
        more(out)
        for i in range(samples):
            out.sample(1000 + i, 7, 7, 0x400000, 0x600000, 0x142, weight=5)
    with open("made", "rb") as file:
        return file.read()


def compressed_records(stream):
    pieces = (stream[at:at + 60000] for at in range(0, len(stream), 60000))
    return as_pipe(recording(0)) + b"".join(struct.pack("<IHH", 81, 0, 8 + len(piece)) + piece for piece in pieces)


def twice_compressed():
    """Neither layer passes the limit by itself."""
    stream = (frame(size=8 * BLOCK) + struct.pack("<II", 0x184D2A51, 300) + bytes(300)) * 3000
    return run("zstd", "-c", input=compressed_records(stream), encoding=None).stdout


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


def capped(data, *argv, status):
    """AddressSanitizer reserves terabytes of addresses, so it runs without the cap."""
    with open("in", "wb") as file:
        file.write(data)
    return memrep(*argv, "-i", "in", "-j2", status=status, preexec_fn=cap_memory if has("plain-build") else None)


BOMBS = {
    "string of 3 GB": (lambda: chunk(REMARKS, 1, (0, STRINGS, 3 << 30, frame(fill=65, size=3 << 30))),
                       "a column is over the limit of 64 MiB"),
    "string of 2 MiB": (lambda: chunk(REMARKS, 1, (0, STRINGS, 2 * MIB, frame(fill=65, size=2 * MIB))),
                        "a string is over the limit of 1 MiB"),
    "wide chunk": (lambda: chunk(SAMPLES, ROWS, *((i, PLAIN, 64 * MIB, frame(size=64 * MIB)) for i in range(17))),
                   "decoded size is over the limit of 128 MiB"),
    "many tables": (lambda: chunk(MAPPINGS, ROWS) * 10000, "side-band tables would grow"),
    "many strings": (lambda: chunk(REMARKS, 1, (0, STRINGS, 60 * MIB, frame(size=60 * MIB))) * 1000, EXPANSION),
    "many allocations": (lambda: chunk(ALLOCATIONS, ROWS) * 10000, EXPANSION),
    "many counters": (lambda: chunk(COUNTERS, ROWS), "counters is over the limit of 16,384"),
    "many counts": (lambda: chunk(COUNTING, 1, constant(1, 1)) + chunk(COUNTERS, 10000)
                    + chunk(READINGS, ROWS, counting_up(0)), "its counts would grow"),
    "high event": (lambda: chunk(SAMPLES, 1, event=1 << 40), "events is over the limit of 16,384"),
    "high CPU": (lambda: chunk(CPUS, 1, constant(0, 1 << 40)), "CPU's number is over the limit of 65,535"),
    "deep chain": (lambda: chunk(SAMPLES, 1, constant(0, 1), constant(17, 1 << 20), constant(63, 1)),
                   "depth is over the limit of 8,192"),
    "zstd of nothing": (lambda: frame(size=8 << 30), EXPANSION),
    "zstd of a trace": (lambda: frame(chunk(END, 0), size=8 << 30), EXPANSION),
    "zstd of perf.data": (lambda: frame(as_pipe(recording()), size=8 << 30), EXPANSION),
    "zstd window": (lambda: frame(recording(), size=MIB, window_log=31), "window is over the limit of 512 MiB"),
    "compressed records": (lambda: compressed_records(frame(size=8 << 30)), EXPANSION),
    "compressed twice": (twice_compressed, EXPANSION),
    "events in a pipe": (lambda: as_pipe(recording()) + (struct.pack("<IHH", 64, 0, 72) + bytes(64)) * 20000,
                         "events is over the limit of 16,384"),
}
VIEWS = {"many counts": ["stat"], "deep chain": ["-s", "sym", "-g"]}


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused_by_name(name):
    make, message = BOMBS[name]
    assert message in capped(make(), *VIEWS.get(name, []), status=1).stderr


@pytest.mark.parametrize("feature, body, message", [
    (3, struct.pack("<I", 3 << 30), "host name: a string is over the limit of 1 MiB"),
    (13, struct.pack("<II", 1, 3 << 30), "CPU topology: a string is over the limit of 1 MiB"),
    (4, struct.pack("<I", 100), "kernel release: the section is malformed"),
    (7, struct.pack("<II", 3 << 30, 1), "CPU count: the number of CPUs is over the limit of 65,536"),
    (14, struct.pack("<IIQQI", 1, 0, 0, 0, 12) + b"4000000000\0\0",
     "NUMA topology: a CPU's number is over the limit of 65,535")])
def test_perfs_samples_outlast_a_header_past_a_limit(monkeypatch, feature, body, message):
    known = Writer._features
    monkeypatch.setattr(Writer, "_features", lambda self: dict(sorted({**known(self), feature: body}.items())))
    warnings = capped(recording(5), status=0).stderr
    assert f"skipped its header's {message}" in warnings and warnings.count("damaged") == 1
    assert totals("in", "pid") == {"7": 5}


def test_a_text_is_refused_by_its_limit():
    with open("in", "w") as file:
        file.write("1,,cs")
        file.truncate(256 * MIB + 1)
    assert "text file, it is over the limit of 256 MiB" in memrep("stat", "-i", "in", status=1).stderr


def test_a_trace_that_compresses_a_thousandfold_opens():
    def stacks(out):
        """Like the stacks of --call-graph dwarf, a newer kernel's fields are large and alike."""
        for i in range(1400):
            out.record(9, 2, out.pack("QQIIQQIIQQQ", 1, 0x400000, 7, 7, i, 0, 0, 0, 1, 5, 0x142) + bytes(60000))
    plain = recording(0, stacks)
    packed = run("zstd", "-c", input=plain, encoding=None).stdout
    assert len(plain) > max(1000 * len(packed), 80 * MIB)
    assert "1,400" in capped(packed, "info", status=0).stdout


def test_losses_do_not_multiply_in_an_export():
    capped(chunk(SAMPLES, 1) + chunk(LOSSES, 1000, constant(1, 2), constant(2, 1 << 30)),
           "export", "--to=perf", "-o/dev/null", status=0)


def test_many_events_share_an_exports_memory():
    data = b"".join(chunk(SAMPLES, 1, constant(0, 1), event=i) for i in range(2500))
    capped(data, "export", "--to=memrec", "-oout", status=0)
    assert "2,500" in memrep("info", "-i", "out").stdout


def test_counters_on_many_cpus_are_summed_whatever_their_ids():
    data = (chunk(COUNTING, 1, constant(1, 1 << 63), constant(2, 1)) + chunk(COUNTERS, 1, constant(0, 1 << 60))
            + chunk(READINGS, 30000, constant(1, 1 << 60), counting_up(3), *(constant(i, 3) for i in (4, 5, 6))))
    assert "90,000" in capped(data, "stat", "--counts", "--summary", status=0).stdout


def test_inserted_bytes_cost_only_the_samples_around_them():
    rng, count, places = random.Random(1), 20000, 200
    with Writer("in", [("loads", 0x1CD)]) as out:
        for i in range(count):
            if i % (count // places) == 50:
                out.file.write(rng.randbytes(rng.randrange(1, 8)))
            out.sample(rng.getrandbits(40), 7, 7, rng.getrandbits(47), rng.getrandbits(47), 0x142, cpu=i % 16)
    assert totals("in", "pid")["7"] >= count - places
    warnings = memrep("info", "-i", "in").stderr
    assert "is damaged: skipped" in warnings and "unknown type" not in warnings


@pytest.mark.parametrize("garbage", [
    struct.pack("<IHHQ32x", 71, 0, 48, 1 << 40),  # AUXTRACE, without its INFO
    struct.pack("<IHHQQ", 2, 0, 24, 1, 1 << 60),  # LOST
    struct.pack("<IHH", 2, 0, 8 + 800), struct.pack("<IHH", 200, 0, 8 + 800), struct.pack("<IHH", 1, 0, 8 + 800)])
def test_garbage_that_looks_like_a_record_hides_no_sample(garbage):
    done = capped(recording(100, lambda out: out.file.write(garbage)), "info", status=0)
    assert "100; none lost" in done.stdout and f"skipped {len(garbage)} bytes" in done.stderr


@pytest.mark.parametrize("size", [80 + 8 + 80, 80 + 8 + 800, 80 + 8 + 803])
def test_a_sample_of_the_wrong_size_hides_no_others(size):
    garbage = struct.pack("<IHH", 9, 2, size) + b"\xff" * 80
    done = capped(recording(100, lambda out: out.file.write(garbage)), "info", status=0)
    assert "100; none lost" in done.stdout and "skipped 88 bytes" in done.stderr


def test_unknown_types_share_a_warning():
    data = recording(1, lambda out: [out.record(kind, 0, bytes(8)) for kind in (200, 30, 200)])
    assert "unknown types 30, 200\n" in capped(data, status=0).stderr


@pytest.mark.parametrize("kind, size, count", [(17, 65524, 1), (70, 65528, 1), (68, 8, 3)])
def test_the_search_through_damage_outlasts_a_record_at_every_few_bytes(kind, size, count):
    with Writer("in", [("loads", 0x1CD)]) as out:
        out.sample(1, 7, 7, 1, 1, 0x442)
        out.file.write((struct.pack("<IHH", kind, 0, size) * count + b"\xff" * 9) * (MIB // 32) + b"\xff" * BLOCK)
        for _ in range(5):
            out.sample(1, 7, 7, 1, 1, 0x442)
    done = memrep("-i", "in", "--sort=pid", "--format=csv")
    assert "is damaged" in done.stderr and "loads,7,6," in done.stdout
