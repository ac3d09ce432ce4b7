"""Our format over time: the kept traces of version 1, its document, and files from a newer memrec."""

import csv
import functools
import json
from collections import Counter

import native
import pytest
from harness import ROOT, memrep, parse_csv, totals

KEPT = ROOT / "tests/data/v1"
NAMES = ["software", "heap", "simulator", "stat", "synthetic-intel", "synthetic-power7", "synthetic-arm-spe",
         "timer", "timer-as-user", "timer-and-simulator", "software-and-timer", "modelled-time", "uprobes"]
NOTES = ["SYNTHETIC", "7 lost samples", "uprobes stopped the program", "only user mode was sampled"]
INTEL = KEPT / "synthetic-intel.data"


def table(lines, columns):
    return Counter(tuple(row[column] for column in columns) for row in csv.DictReader(lines))


@pytest.mark.parametrize("name", NAMES)
def test_version_1_gives_its_reports(name, tmp_path):
    for report, expected in json.loads((KEPT / f"{name}.json").read_text()).items():
        done = memrep(*report.split(), "-i", KEPT / f"{name}.data", "--format=csv", "--symfs", tmp_path)
        # Release 0.1 left the periods out of its overhead.
        columns = [name for name in expected[0].split(",") if name != "overhead"]
        assert len(expected) > 1 and table(done.stdout.splitlines(), columns) == table(expected, columns), report
        assert ("SYNTHETIC" in done.stderr) == name.startswith("synthetic")
        assert all(any(note in line for note in NOTES) for line in done.stderr.splitlines())


def test_the_kept_traces_have_every_kind_of_chunk_that_needs_no_pmu():
    kept = {chunk["kind"] for name in NAMES for chunk in native.chunks((KEPT / f"{name}.data").read_bytes())}
    assert [name for name, (kind, _) in native.KINDS.items() if kind not in kept] == ["identities"]


def test_version_1_keeps_which_instructions_are_exact():
    assert memrep("-D", "-i", INTEL).stdout.count(" exact_ip: 1") == 270


@pytest.mark.parametrize("name", ["software", "simulator", "synthetic-intel"])
def test_the_document_is_enough_to_read_the_samples(name):
    trace, found, encodings, depths = KEPT / f"{name}.data", [], set(), 0
    for chunk in native.chunks(trace.read_bytes()):
        assert chunk["before"] == len(found)
        if chunk["kind"] != native.SAMPLES:
            names = next(columns for kind, columns in native.KINDS.values() if kind == chunk["kind"])
            assert all(isinstance(values[0], bytes) == names[i].startswith("$")
                       for i, values in chunk["columns"].items())
            continue
        columns = {column: chunk["columns"].get(i, [0] * chunk["rows"])
                   for i, column in enumerate(native.KINDS["samples"][1])}
        assert chunk["first time"] == min(columns["time"]) == max(columns["time"]) - chunk["time span"]
        assert sum(columns["call-chain depth"]) == len(chunk["columns"].get(native.FRAMES, []))
        depths += sum(columns["call-chain depth"])
        encodings |= chunk["encodings"]
        found += zip(*(columns[c] for c in ("time", "tid", "cpu", "ip", "addr", "period", "weight1", "weight3")))
    exported = parse_csv(memrep("export", "-i", trace, "--to=csv", "-o-").stdout)
    assert Counter(found) == Counter(
        tuple(int(row[c] or "0", 0) for c in ("time", "tid", "cpu", "ip", "addr", "period", "weight", "retire_lat"))
        for row in exported)
    assert (depths > 0) == (name == "software")
    assert name != "simulator" or encodings == {native.PLAIN, native.DELTA, native.DICTIONARY, native.REGIONS}


@functools.cache
def intel_chunks():
    return list(native.chunks(INTEL.read_bytes()))


def newer(folder, kind, fields=None, column=None, **options):
    """The Intel trace, with its chunks of one kind changed, and perhaps given another column."""
    with open(folder / "newer.data", "wb") as out:
        for chunk in intel_chunks():
            if chunk["kind"] != native.KINDS[kind][0]:
                out.write(chunk["bytes"])
                continue
            columns = {**chunk["columns"], **({column: [1] * chunk["rows"]} if column else {})}
            out.write(native.encode({**chunk, "columns": columns, **(fields or {})}, **options))
    return out.name


@pytest.mark.parametrize("kind, change, named", [
    ("samples", {"version": 2}, "format version 2"),
    ("end", {"fields": {"feature": b"holograms"}}, "the feature 'holograms'"),
    ("losses", {"fields": {"kind": 99, "feature": b"holograms"}}, "the feature 'holograms'"),
    ("samples", {"column": 40, "required": [40]}, "column 40"),
    ("mappings", {"column": 40, "required": [40]}, "column 40"),
    ("samples", {"encodings": {7: 9}, "required": [7]}, "encoding 9"),
])
def test_what_a_newer_trace_requires_is_refused_by_name(tmp_path, kind, change, named):
    done = memrep("-i", newer(tmp_path, kind, **change), status=1)
    assert named in done.stderr and "newer memrep" in done.stderr and not done.stdout


@pytest.mark.parametrize("kind, change, note", [
    ("losses", {"fields": {"kind": 99}}, "skipped chunks of kind 99"),
    ("samples", {"column": 40}, "skipped columns"),
    ("mappings", {"column": 40}, "skipped columns"),
    ("samples", {"encodings": {7: 9}}, "skipped columns"),
    ("samples", {"more": b"later fields"}, None),
])
def test_the_rest_is_skipped_with_a_note(tmp_path, kind, change, note):
    trace = newer(tmp_path, kind, **change)
    assert totals(trace, "mem,sym") == totals(INTEL, "mem,sym")
    said = memrep("-i", trace, "--sort=mem").stderr
    assert "damaged" not in said and (said.count(note) == 1 if note else "newer memrec" not in said)
