"""Whatever bytes the names in our inputs hold, they stay text in every output."""

import csv
import gzip
import io
import json
import os
import re

import native
import pytest
from harness import ROOT, build, memrep, view, view_json
from perfdata import Writer, data_src, symbols

KEPT, BASE, JIT, PID = ROOT / "tests/data/v1", 0x555500000000, 0x7F0000000000, 700
VALID = "=1+1\x1b[2J\x07\x9b1m\u202e\u2066\u200f\u2028</script><img src=x>\",@A1\r\nFORGED\t"
EVIL = VALID.encode() + b"\xff\x9b\xc0\x80\xed\xa0\x80"
ACTIVE = re.compile("[\0-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
HOLE = "Q" * len(EVIL)  # in the program's names, to be overwritten once it is built
PROGRAM = f"""
struct {HOLE}t {{ long {HOLE}a, {HOLE}b; char c; long d; char e; }} {HOLE}v;
static inline __attribute__((always_inline)) void {HOLE}i(void) {{ {HOLE}v.{HOLE}b++; }}
void {HOLE}f(void) {{ {HOLE}i(); }}
int main(void) {{ {HOLE}v.{HOLE}a++; {HOLE}i(); }}
"""
SORTS = ["comm,sym,dso,symoff", "srcline,srcfile,inline", "var,type,field,object", "symbol_daddr,dso_daddr,file"]


def check(*argv, form="table", shows=True, status=0):
    """Runs memrep, whose output must be harmless and, if it `shows` names, hold the hostile one."""
    done = memrep(*argv, encoding=None, status=status)
    out, err = done.stdout.decode(), done.stderr.decode()
    if "--color=always" in argv:
        out = re.sub("\x1b\\[[0-9;]*m", "", out)
    assert not ACTIVE.search(out + err) and not re.search(r"^\s*FORGED", out + "\n" + err, re.M), argv
    assert all(line.startswith("memrep: ") for line in err.splitlines()), argv
    assert not shows or "FORGED" in (err if status else out), argv
    if form == "json":
        json.loads(out)
    elif form == "csv":
        table = list(csv.reader(io.StringIO(out), strict=True))
        assert len({len(row) for row in table}) <= 1, argv
        assert not [cell for row in table for cell in row if re.match(r" *([=+@]|-(?![\d.]*$))", cell)], argv
    elif form == "folded":
        assert all(re.fullmatch(r"\S+ \d+", line) for line in out.splitlines())
    elif form == "html":
        assert "<img src=x" not in out and out.count("<script") == out.count("</script")


def check_formats(*argv, **options):
    check(*argv, "--color=always", **options)
    for form in ("csv", "json"):
        check(*argv, "--format", form, form=form, **{**options, "shows": False})


def poison(trace, out, spare=()):
    """A copy of one of our traces with EVIL in every string, and in a remark."""
    def change(text):
        return text if text in spare else text + EVIL if text.startswith(b"/") else EVIL + text

    chunks = list(native.chunks(trace.read_bytes()))
    chunks.insert(-1, {**chunks[-1], "kind": native.KINDS["remarks"][0], "rows": 1, "columns": {0: [b"remark"]}})
    for chunk in chunks:
        for values in chunk["columns"].values():
            values[:] = [change(value) if isinstance(value, bytes) else value for value in values]
    out.write_bytes(b"".join(map(native.encode, chunks)))
    return out


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Arguments that name a perf.data, with its program, source file and JIT map below --symfs."""
    root, name = tmp_path_factory.mktemp("root"), os.fsdecode(EVIL.replace(b"/", b"|"))
    (root / f"{HOLE}.c").write_text(PROGRAM)
    built = build(root / f"{HOLE}.c", root, "-fPIE", "-pie", f"-fdebug-prefix-map={root}=")
    at, image = symbols(built), built.read_bytes()
    image = image.replace(f"{HOLE}.c".encode(), os.fsencode(name + ".c"))
    (root / name).write_bytes(image.replace(HOLE.encode(), EVIL))
    (root / f"{name}.c").write_bytes((EVIL.replace(b"\n", b"") + b"\n") * 9)
    (root / "tmp").mkdir()
    (root / f"tmp/perf-{PID}.map").write_bytes(b"%x 100 %s\n" % (JIT, EVIL.replace(b"\n", b"")))
    trace = root / f"{name}.data"
    with Writer(trace, [(EVIL, 0x1CD), (EVIL + b"stores", 0x2CD)], cpuid=EVIL) as w:
        w.mmap(1, PID, BASE, 0x5000, 0, os.fsencode("/" + name), prot=5)
        w.mmap(1, PID, JIT, 0x1000, 0, "//anon", prot=7)
        w.mmap(1, PID, JIT + 0x1000, 0x1000, 0, b"/absent" + EVIL, prot=5)
        code = [BASE + at[f][0] + i for f in ("main", HOLE + "f") for i in range(at[f][1])] + [JIT, JIT + 0x1000]
        for tid in (0, 1):
            w.comm(2, PID, PID + tid, EVIL)
            for i, ip in enumerate(code * 10):
                w.sample(3 + i, PID, PID + tid, ip, BASE + at[HOLE + "v"][0] + 8 * tid,
                         data_src("L3", i % 3 == 0, hitm=i % 3 > 0), weight=90, cpu=tid, event=int(i % 3 == 0))
    return ["-i", trace, "--symfs", root]


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    return ["-i", poison(KEPT / "simulator.data", tmp_path_factory.mktemp("simulated") / "trace")]


@pytest.mark.parametrize("source", ["world", "simulated"])
def test_every_view_and_export(request, source):
    given = request.getfixturevalue(source)
    for words in ([], ["info"], ["c2c"], ["advise"], ["--sort=comm,alloc,sym", "-H"], *(["--sort", s] for s in SORTS)):
        check_formats(*words, *given)
    check_formats("diff", given[1], given[1], *given[2:])
    check("-D", *given)
    check("html", "-o-", *given, form="html")
    for form in ("csv", "folded"):
        check("export", "--to", form, "-o-", *given, form=form)
    profile = gzip.decompress(memrep("export", "--to=pprof", "-o-", *given, encoding=None).stdout)
    assert b"FORGED" in profile and b"\x1b[2J" not in profile and b"\xed\xa0\x80" not in profile


def test_source_text_and_types(world):
    check_formats("annotate", "main", *world)
    check_formats("layout", *world)
    assert "FORGED" in view_json("layout", *world)["proposals"][0]["definition"]
    rows = view("annotate", "main", *world)
    assert all(any("FORGED" in row[column] for row in rows) for column in ("source", "file", "inlined"))
    assert sum("FORGED" in line for line in memrep("--sort=sym", "--format=csv", *world).stdout.splitlines()) > 4


def test_callers(tmp_path):
    trace = poison(KEPT / "software.data", tmp_path / "trace")
    check_formats("--sort=sym,caller,callers", "-i", trace)
    check("--sort=sym", "-g", "-i", trace)
    check("export", "--to=folded", "-o-", "-i", trace, form="folded")


def test_errors(world, tmp_path):
    check("annotate", "nothing", *world, status=1)
    check("export", "--to=csv", "-o-", "--event=nothing", *world, status=2)
    check("-i", tmp_path / os.fsdecode(EVIL), status=1)
    end = list(native.chunks((KEPT / "stat.data").read_bytes()))[-1]
    (tmp_path / "newer").write_bytes(native.encode({**end, "feature": b"\x1b[2J\nFORGED"}))
    check("-i", tmp_path / "newer", status=1)


def test_counters_and_metrics(tmp_path):
    definitions = next(chunk["columns"] for chunk in native.chunks((KEPT / "stat.data").read_bytes())
                       if chunk["kind"] == native.KINDS["definitions"][0])
    formulas = [value for key, value in zip(definitions[2], definitions[3]) if key in (b"formula", b"scale", b"name")]
    trace = poison(KEPT / "stat.data", tmp_path / "trace",
                   {b"", b"software", b"9.9999999999999995e-07", b"1", b"0", b"2", *definitions[2], *formulas})
    check_formats("stat", "--describe", "-i", trace)
    check("html", "-o-", "-i", trace, form="html")

    (tmp_path / "counts").write_text("".join(
        json.dumps({"counter-value": "5", "unit": unit, "event": event, "event-runtime": 100,
                    "pcnt-running": 100}) + "\n" for unit, event in ((VALID, VALID), ("", "cycles"))))
    check_formats("stat", tmp_path / "counts", "--counts")
    (tmp_path / "metrics.json").write_text(json.dumps([
        {"MetricName": VALID + name, "MetricExpr": formula, "ScaleUnit": "1 " + VALID, "BriefDescription": VALID,
         "MetricGroup": VALID, VALID: VALID} for name, formula in (("a", "cycles"), ("b", "cycles / 0"))]))
    check_formats("stat", tmp_path / "counts", "--metrics", tmp_path / "metrics.json", "-M", "all", "--describe")
