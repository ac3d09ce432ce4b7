"""Every share weighs a sample by its period. The perf.data files are synthetic."""

import json
import re

import pytest
from harness import WORKLOADS, build, memrep, rows, view
from perfdata import COMMON, Writer, data_src, symbols

BASE, HEAP, UNIT = 0x555500000000, 0x7F0000000000, 1000
EVENTS = [("loads", 0x1CD)]
# Function, level, latency, samples, and their period in UNITs. The burst has a quarter of the samples, 90% of the
# accesses, and 96% of the cycles.
PHASES = [("main", "RAM", 80, 100, 27), ("outer", "L3", 20, 200, 1), ("outer", "L2", 50, 100, 1)]
FIGURES = "period,cost,mean,median,p90,p99,l2,l3,ram"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(WORKLOADS / "inlined.c", tmp_path_factory.mktemp("periods"), "-pie", "-fPIE")


def write(program, name, phases=PHASES, evenly=False, **options):
    """With `evenly`, a sample is written once for each UNIT of its period."""
    path, places = program.with_name(name), symbols(program)
    with Writer(path, EVENTS, **options) as w:
        w.mmap_elf(1, 9, BASE, str(program))
        w.mmap(1, 9, HEAP, 1 << 20, 0, "//anon")
        for phase, (function, level, latency, count, units) in enumerate(phases):
            for i in list(range(count)) * (units if evenly else 1):
                w.sample(10 + 1000 * phase + i, 9, 9, BASE + places[function][0], HEAP + (phase << 18) + 64 * i,
                         data_src(level), weight=latency, period=UNIT * (1 if evenly else units))
    return path


@pytest.fixture(scope="module", params=["perf.data", "memrec", "merged"])
def varying(request, program):
    """Arguments that give PHASES."""
    if request.param == "merged":
        return ["-i", write(program, "trickle.data", PHASES[1:]), "-i", write(program, "burst.data", PHASES[:1])]
    path = write(program, "varying.data")
    if request.param == "memrec":
        memrep("export", "-i", path, "--to=memrec", "-o", path.with_suffix(".memrec"))
        path = path.with_suffix(".memrec")
    return ["-i", path]


@pytest.fixture(scope="module")
def even(program):
    return ["-i", write(program, "even.data", evenly=True)]


def test_figures_go_by_periods_and_sums_stay_raw(varying):
    burst, trickle = view(*varying, "--sort=sym")
    assert (burst["sym"], burst["samples"], burst["weight"], float(burst["overhead"])) == ("main", "100", "8000", 96)
    assert (trickle["samples"], trickle["weight"], float(trickle["overhead"])) == ("300", "9000", 4)
    [whole] = view(*varying, "--sort=comm", f"--fields={FIGURES}")
    assert [float(whole[name]) for name in FIGURES.split(",")] == pytest.approx(
        [3e6, 225e6, 75, 80, 80, 80, 3.33, 6.67, 90], abs=0.01)


@pytest.mark.parametrize("argv", [["--sort=mem,sym", f"--fields={FIGURES}"], ["--sort=dso", f"--fields={FIGURES}"],
                                  ["--sort=sym", "--percent-limit=10"], ["annotate", "outer"]], ids=" ".join)
def test_a_view_is_that_of_evenly_sampled_accesses(varying, even, argv):
    ours, expected = ([{**row, "samples": None, "weight": None, "instruction": None} for row in view(*argv, *inputs)]
                      for inputs in (varying, even))
    assert ours == expected and ours


@pytest.mark.parametrize("argv", [[], ["--sort=sym,mem", "--hierarchy"]], ids=["first screen", "hierarchy"])
def test_the_percentages_on_a_screen_too(varying, even, argv):
    ours, expected = (re.findall(r"[\d.]+%", memrep(*argv, *inputs).stdout) for inputs in (varying, even))
    assert ours == expected and "96.00%" in ours


def test_folded_stacks(varying):
    def counts(*argv):
        lines = memrep("export", "--to=folded", "-o", "-", *varying, *argv).stdout.splitlines()
        return [int(line.split()[1]) for line in lines]
    assert counts() == [216_000_000, 5_000_000, 4_000_000]
    assert counts("--weight-by=period") == [2_700_000, 100_000, 200_000]
    assert counts("--weight-by=samples") == [100, 100, 200]


def test_the_pages_levels_and_heat(program):
    page = memrep("html", "-o", "-", "-i", write(program, "page.data")).stdout
    data = json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', page, re.S)[1])["samples"]
    levels, maps = ([dict(zip(data[name][0], row)) for row in data[name][1:]] for name in ("levels", "maps"))
    assert [(level["period"], level["overhead"]) for level in levels][0] == (2_700_000, 96)
    cells = [float(cell or 0) for cell in maps[0]["cells"].split(" ")]
    assert sum(cells[:len(cells) // 4]) / sum(cells) == pytest.approx(0.9, abs=0.02)  # cells are rounded


def test_recordings_that_cannot_be_added_up_stay_apart(program):
    timed, untimed = write(program, "timed.data"), write(program, "untimed.data", sample_type=COMMON)
    for first, second in ((timed, untimed), (untimed, timed)):
        assert [(row["event"], row["sym"], float(row["overhead"])) for row in rows(first, "sym", "-i", second)] == [
            ("loads", "main", 96), ("loads", "outer", 4),
            ("loads (no latencies)", "main", 90), ("loads (no latencies)", "outer", 10)]
