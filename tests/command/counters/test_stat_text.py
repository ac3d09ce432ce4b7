"""`memrep stat` on saved `perf stat` output. tests/unit/fmt/perf_stat/test_stat_text.c has each syntax."""

import os
import re

import pytest
from harness import memrep, run, shared, view
from machine import need

SAVED = """\
1500000,,cpu/event=0x3c,umask=0/,900,50.00,,
2.25,msec,task-clock,900,100.00,,
<not supported>,,slots,0,100.00,,
"""


def counts(path, *argv, **options):
    return view("stat", "-i", path, *argv, **options)


def whole(path, *argv, **options):
    """{event: value or None} for the whole run in all places."""
    return {row["event"]: float(row["value"]) if row["value"] else None
            for row in counts(path, *argv, **options) if not row.get("time") and not row.get("place")}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(tmp_path, encoding, line_end):
    (tmp_path / "saved").write_bytes(("Zähler\n\n" + SAVED).replace("\n", line_end).encode(encoding))
    assert whole(tmp_path / "saved") == {"cpu/event=0x3c,umask=0/": 1500000, "task-clock": 2.25, "slots": None}


@pytest.mark.parametrize("encoding, cause", [
    ("utf-16", "byte order mark of UTF-16"), ("utf-16-le", "zero bytes"), ("utf-16-be", "zero bytes"),
    ("latin-1", "saved:3: this is not UTF-8"),
])
def test_another_encoding_is_refused_with_a_command_that_converts_it(tmp_path, encoding, cause):
    saved = tmp_path / "saved"
    saved.write_bytes("Counts\r\n\r\n  1\xa0234\xa0567      cycles\r\n".encode(encoding))
    message = memrep("stat", saved, status=1).stderr
    assert cause in message
    commands = re.findall("'(iconv [^']*)'", message.replace("ENCODING", "WINDOWS-1252"))
    assert commands
    for command in commands:
        # Newer iconvs end with 1 once -c has dropped a byte.
        assert whole("-", input=run(*command.split(), saved, status=None).stdout) == {"cycles": 1234567}


def test_standard_input():
    assert whole("-", input=SAVED)["task-clock"] == 2.25


def test_ambiguous_number_needs_the_option(tmp_path):
    saved = tmp_path / "saved"
    saved.write_text("1.234 cycles\n")
    refusal = memrep("stat", "-i", saved, status=1)
    assert "saved:1: '1.234'" in refusal.stderr and "--decimal" in refusal.stderr
    assert whole(saved, "--decimal", "comma") == {"cycles": 1234}


@pytest.mark.parametrize("name, event, value", [
    ("imx8mm.csv", "duration_time", 2e9),
    ("power9.csv", "PM_ICT_NOSLOT_DISP_HELD_TBEGIN", 1e7),
    ("meteorlake-locks.csv", "cpu_core/MEM_INST_RETIRED.LOCK_LOADS/R", 40),
    ("meteorlake-real.txt", "cpu_core/MEM_INST_RETIRED.STLB_HIT_STORES/", 4582),
    ("meteorlake-real.txt", "MEM_INST_RETIRED.STLB_HIT_STORES:R", None),
])
def test_public_files(name, event, value):
    assert whole(shared("stat/" + name))[event] == value


@pytest.mark.parametrize("options", [[], ["-r2"], ["-I20"]], ids=str)
@pytest.mark.parametrize("form, pattern", [
    ([], r"(\d+) +page-faults"), (["-x;"], r"(\d+);;page-faults"), (["-j"], r'"(\d+)\.0+", "unit"'),
], ids=["plain", "x", "j"])
def test_live_perf(tmp_path, form, pattern, options):
    need("perf", "perf-events", *["perf-json"] * ("-j" in form))
    saved = tmp_path / "saved"
    run("perf", "stat", "-e", "page-faults:u", "-o", saved, *form, *options, "sleep", "0.03",
        env={**os.environ, "LC_ALL": "C"})
    faults = sum(map(int, re.findall(pattern, saved.read_text())))
    assert faults and whole(saved)["page-faults:u"] == faults
