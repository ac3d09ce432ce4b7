"""memrep html, in headless Chromium. The perf.data files here are synthetic."""

import json
import os
import random
import re
import shutil

import pytest
from harness import ROOT, WORKLOADS, build, memrec, memrep, rows, run, totals, view
from machine import need, needs
import perfdata
from synthetic import MILLISECOND, first_loads, tick, timed_trace, waiting_traces

BASE, HEAP = 0x400000, 0x7F0000000000
ARRAYS = {"streamed": HEAP, "strided": HEAP + (1 << 30), "chased": HEAP + (2 << 30)}
SIZE, SAMPLES = 1 << 22, 3000
FUNCTIONS = ("stream", "stride", "chase", "bump")
HOSTILE = '</script><!--<script><img src=x onerror="window.hacked=1">{{data}}&amp;'
LOCKED = 2 << 24
STAT = ROOT / "tests/data/stat"


@pytest.fixture(scope="module")
def browser():
    need("selenium", "chromedriver")
    from selenium import webdriver
    options = webdriver.ChromeOptions()
    for flag in ("--headless=new", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
                 "--disable-dev-shm-usage", "--window-size=1300,900"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    driver = webdriver.Chrome(service=webdriver.chrome.service.Service(shutil.which("chromedriver")), options=options)
    yield driver
    driver.quit()


class Page:
    def __init__(self, driver, path):
        self.driver, self.path = driver, path

    def open(self, *argv):
        self.stderr = memrep("html", "-o", self.path, *argv).stderr
        self.driver.get("about:blank")
        self.driver.get_log("performance")
        self.driver.get(self.path.as_uri())

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def each(self, selector, expression="e.textContent"):
        script = f"return Array.from(document.querySelectorAll(arguments[0]), e => {expression})"
        return self.driver.execute_script(script, selector)

    def text(self, selector):
        return "\n".join(self.each(selector))

    def table(self, selector):
        return self.each(f"{selector} tbody tr",
                         "Array.from(e.cells, c => (c.querySelector('button') || c).textContent)")

    def names(self, selector):
        return [row[0] for row in self.table(selector)]

    def click(self, selector, label):
        buttons = f"{selector} button"
        button = self.driver.find_elements("css selector", buttons)[self.each(buttons).index(label)]
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", button)
        button.click()

    def press(self, *keys):
        """Returns the text of what then has the focus."""
        from selenium.webdriver import ActionChains, Keys
        ActionChains(self.driver, duration=0).send_keys(*(getattr(Keys, key) for key in keys)).perform()
        return self.driver.switch_to.active_element.get_attribute("textContent")

    def shows(self, selector):
        """Whether the top of it is in the window, with nothing over it."""
        return self.each(selector, "(box => e.contains(document.elementFromPoint(box.left + 2, box.top + 2)))"
                                   "(e.getBoundingClientRect())") == [True]


@pytest.fixture
def page(browser, tmp_path):
    """Whatever a test does, the console stays empty and nothing is fetched."""
    yield Page(browser, tmp_path / "page.html")
    assert browser.get_log("browser") == []
    messages = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    urls = {each["params"]["request"]["url"] for each in messages if each["method"] == "Network.requestWillBeSent"}
    assert urls - {"data:,"} == {(tmp_path / "page.html").as_uri()}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    source = tmp_path_factory.mktemp("html") / "program.c"
    source.write_text("".join(f"int {name}(int *p) {{ return *p; }}\n" for name in FUNCTIONS) + "int main(void) {}\n")
    return build(source, source.parent)


@pytest.fixture(scope="module")
def trace(program):
    """Three ways through an array each, a falsely shared line, stores without latencies, and a loss."""
    path, dice = program.parent / "perf.data", random.Random(1)
    ip = {name: BASE + perfdata.symbols(program)[name][0] for name in FUNCTIONS}
    src = perfdata.data_src
    with perfdata.Writer(path, [("loads", 1), ("stores", 2)]) as out:
        out.mmap_elf(1, 7, BASE, str(program))
        for name, start in {**ARRAYS, "shared": HEAP - 4096}.items():
            out.mmap(1, 7, start, 4096 if name == "shared" else SIZE, 0, f"/{name}")
        for i in range(SAMPLES):
            time, tid = 1000 + 1000 * i, 7 + i % 2
            for function, address, level, weight in (
                    ("stream", ARRAYS["streamed"] + i * SIZE // SAMPLES, "L1", 5 + i % 3),
                    ("stride", ARRAYS["strided"] + dice.randrange(1024) * 4096 + i * 4096 // SAMPLES, "L3", 50),
                    ("chase", ARRAYS["chased"] + dice.randrange(SIZE), "RAM", 200 + i % 100)):
                out.sample(time, 7, 7, ip[function], address, src(level), weight=weight)
            if i % 3 == 0:
                out.sample(time, 7, 7, ip["chase"], ARRAYS["streamed"] + i, src("L2"), weight=14)
                out.sample(time, 7, tid, ip["bump"], HEAP - 4096 + 8 * (i % 2), src("L3", hitm=True), weight=90)
                out.sample(time, 7, tid, ip["bump"], HEAP - 4096 + 8 * (i % 2), src("L1", store=True) | i % 2 * LOCKED,
                           event=1)
        out.lost(5000, 7, 42)
    return path


def shown(trace, sort, *argv):
    """The loads' rows of the CSV report, as the tables spell them."""
    return [[row[sort], f"{row['overhead']}%", *(f"{int(row[name]):,}" for name in ("samples", "median", "p99")), ""]
            for row in rows(trace, sort, "--fields=median,p99", *argv) if row["event"] == "loads"]


def test_the_numbers_are_the_reports(page, trace):
    page.open("-i", trace)
    assert page.table("#functions") == shown(trace, "sym")
    assert page.table("#objects") == shown(trace, "object")
    levels = page.table("#levels")
    assert [row[0] for row in levels] == ["L1 hit", "L2 hit", "L3 hit", "Local RAM hit"]
    assert sorted([row[0], row[4], row[1], row[6], row[7], ""] for row in levels) == sorted(shown(trace, "mem"))
    assert page.each("#source .badge")[:2] == ["Hardware samples", "42 lost"]
    advice = view("advise", "-i", trace)
    assert advice and page.each(".finding strong") == [row["kind"] for row in advice]
    assert page.each(".unexplained p")[0] in memrep("advise", "-i", trace).stdout.splitlines()


@pytest.mark.once
def test_histogram(page, trace):
    page.open("-i", trace)
    page.click("#levels", "L1 hit")
    assert page.each(".histogram [title]", "e.title") == [
        f"{n} to {n} cycles\nL1 hit: 1,000 samples" for n in (5, 6, 7)]
    page.click("#levels", "Local RAM hit")
    assert page.each(".histogram [title]", "e.title") == [
        f"{span} cycles\nLocal RAM hit: {count} samples"
        for span, count in (("192 to 223", "720"), ("224 to 255", "960"), ("256 to 319", "1,320"))]


@pytest.mark.once
def test_sorting_filtering_and_choosing(page, trace):
    page.open("-i", trace)
    page.click("#functions thead", "Name")
    assert page.names("#functions") == sorted(FUNCTIONS)
    page.click("#functions thead", "Name")
    assert page.names("#functions") == sorted(FUNCTIONS, reverse=True)
    page.click("#functions", "chase")
    assert [(row[0], row[2]) for row in page.table("#objects")] == [("chased", "3,000"), ("streamed", "1,000")]
    page.find("#objects tbody tr:nth-child(2) button").send_keys("\n")
    assert [(row[0], row[2]) for row in page.table("#functions")] == [("stream", "3,000"), ("chase", "1,000")]
    assert page.driver.switch_to.active_element.text == "streamed"
    page.click("#functions", "Show all")
    assert page.driver.switch_to.active_element.text == "stride"
    page.find("#functions input").send_keys(" STR ")
    assert page.names("#functions") == ["stride", "stream"]
    assert "2 of 4 rows" in page.text("#functions .rest")
    page.click("#findings", "bump")
    assert page.names("#objects") == ["shared"]
    assert page.text("#detail h3") == "bump in program" and page.shows("#detail h3")
    assert [row[2:] for row in page.table(".source")] == [["int bump(int *p) { return *p; }", "1,000", "90", "L3 100%"]]
    assert "false-sharing" in page.text("#detail .advice") and len(page.each(".instructions .marked")) == 1


@pytest.mark.once
def test_a_finding_leads_to_its_data_and_the_choice_lasts(page, trace):
    page.open("-i", trace)
    page.find("#event option:nth-child(2)").click()
    page.click("#findings", "shared")
    assert page.each("#event", "e.value") == ["loads (11,000)"] and page.shows("#objects .chosen button")
    assert page.names("#functions") == ["bump"] and page.text(".writers") == "Written by bump (1,000 samples)."
    page.click("#maps .card:last-child", "All functions")
    pressed = page.each("#maps [aria-pressed=true]")
    page.find("#event option:nth-child(2)").click()
    assert page.each("#objects .chosen button") == ["shared"] and page.text("#functions h3").endswith("use shared")
    page.find("#event option:nth-child(1)").click()
    page.find("#theme").click()
    assert page.each("#objects .chosen button") == ["shared"] and page.each("#maps [aria-pressed=true]") == pressed
    assert "All functions" in pressed
    page.click("#objects", "chased")
    page.find("#event option:nth-child(2)").click()
    assert not page.names("#functions") and "no sample of stores" in page.text("#functions .rest")
    page.find("#event option:nth-child(1)").click()
    assert page.names("#functions") == ["chase"] and not page.each(".writers")


@pytest.mark.once
def test_another_event_has_unknown_latencies(page, trace):
    page.open("-i", trace)
    page.find("#event option:nth-child(2)").click()
    assert page.table("#functions") == [["bump", "100.00%", "1,000", "–", "–", ""]]
    assert "no latencies" in page.text("#levels") and "has no map" in page.text("#maps")


@pytest.mark.once
def test_a_stream_a_stride_and_a_chase_look_different(page, trace):
    page.open("-i", trace)
    lit = page.each("#maps canvas", "e.getContext('2d').getImageData(0, 0, e.width, e.height).data"
                                    ".filter((alpha, i) => i % 4 == 3 && alpha).length / e.width")
    is_line = {name: (lit[2 * i] < 3, lit[2 * i + 1] < 3) for i, name in enumerate(page.each("#maps h3"))}
    assert is_line == {"streamed": (True, False), "strided": (False, True), "chased": (False, False)}


@pytest.mark.once
def test_contended_bytes(page, trace):
    page.open("-i", trace)
    assert page.each("#sharing .badge") == ["false sharing"]
    written = [divmod(i, 64) for i, kind in enumerate(page.each(".bytes i", "e.className")) if kind == "written"]
    assert written == [(thread, 8 * thread + byte) for thread in (0, 1) for byte in range(4)]
    assert page.each("#sharing th")[:6] == ["Thread", "Offset", "Contended", "Loads", "Stores", "Atomics"]
    assert [row[:6] for row in page.table("#sharing")] == [
        ["7", "0", "500", "500", "500", "0"], ["in bump at program.c:4"],
        ["8", "8", "500", "500", "500", "500"], ["in bump at program.c:4"]]
    assert min(page.each("#sharing .by td", "e.clientWidth")) > 400


def test_filters_and_several_inputs(page, trace, tmp_path):
    argv = ("-i", shutil.copy(trace, tmp_path / "copy.data"), "--symbols=chase")
    page.open("-i", trace, *argv)
    assert page.table("#objects") == shown(trace, "object", *argv)
    assert "Filtered" in page.text("#source") and f"of {trace} alone" in page.text("#maps")
    page.open("-i", trace, "--symbols=absent")
    assert "No sample passes" in page.text("#findings")


@pytest.mark.once
def test_the_theme_follows_the_system_until_switched(page, trace):
    dark = {"name": "prefers-color-scheme", "value": "dark"}
    page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [dark]})
    page.open("-i", trace)
    assert page.each("html", "getComputedStyle(e).colorScheme") == ["dark"]
    page.find("#theme").click()
    assert page.each("html", "getComputedStyle(e).colorScheme") == ["light"]


def test_hostile_names_stay_text(page, program, tmp_path):
    name = HOSTILE + os.fsdecode(b"\xff")
    binary, path = tmp_path / "<b>program", tmp_path / os.fsdecode(b"<!--<script>\xfe.data")
    run("objcopy", f"--redefine-sym=chase={name}", program, binary)
    with perfdata.Writer(path, [(HOSTILE, 1)]) as out:
        out.mmap_elf(1, 7, BASE, str(binary))
        out.mmap(1, 7, HEAP, SIZE, 0, "/<!--<script>")
        for i in range(50):
            out.sample(10 + i, 7, 7 + i % 2, BASE + perfdata.symbols(program)["chase"][0], HEAP + i % 5 * 4096,
                       perfdata.data_src("L3", hitm=True), weight=9)
    page.open("-i", path)
    assert page.names("#functions") == [HOSTILE + "\\xff"] and page.names("#objects") == ["<!--<script>"]
    assert HOSTILE in page.text("#levels h3") and HOSTILE in page.text("#maps") and HOSTILE in page.text("#sharing")
    assert "<!--<script>\\xfe.data" in page.text("#provenance")
    assert HOSTILE in page.text("#detail h3")
    assert page.each("script, img, b", "e.tagName") == ["SCRIPT", "SCRIPT"]
    assert page.driver.execute_script("return window.hacked") is None
    assert "default-src 'none'" in page.path.read_text(encoding="utf-8")


def test_a_cut_table_accounts_for_the_rest(page, tmp_path):
    path = tmp_path / "many.data"
    with perfdata.Writer(path, [("loads", 1)]) as out:
        for i in range(2000):
            out.mmap(1, 7, HEAP + 8192 * i, 4096, 0, f"/file{i}")
            out.sample(10, 7, 7, BASE, HEAP + 8192 * i, perfdata.data_src("L1"), weight=4)
    page.open("-i", path)
    assert "The other 500 have 500 samples and 25.00%" in page.text("#objects .rest")
    page.click("#objects", "Show more")
    assert "Showing 400 of 1,500 rows" in page.text("#objects .rest")
    names = page.names("#objects")
    assert page.press("END", "ENTER") == names[-1]
    page.click("#objects thead", "Name")
    page.click("#objects thead", "Name")
    assert page.each("#objects .chosen button") == [names[-1]] and len(page.names("#objects")) == 401

    page.find("#objects .chosen button").send_keys("")
    for keys in ["PAGE_UP"] * 3, ["UP"] * 15:
        page.press(*keys)
        assert page.shows("#objects :focus")
    page.driver.execute_script("scrollBy(0, document.activeElement.getBoundingClientRect().top - 30)")
    page.press("UP")
    assert page.shows("#objects :focus")


@needs("valgrind")
def test_simulated_is_said_and_strides_fold_the_map(page, tmp_path):
    source, path = tmp_path / "columns.c", tmp_path / "sim.data"
    source.write_text("#include <stdlib.h>\nvolatile char (*grid)[8192], global[4096], sum;\n"
                      "int main(void) { grid = calloc(512, 8192); for (int j = 0; j < 999; j++)\n"
                      "for (int i = 0; i < 512; i++) sum = grid[i][j] + global[i]; }\n")
    memrec("--source=sim", "-o", path, build(source, tmp_path))
    page.open("-i", path)
    assert page.each("#source .badge")[0] == "Simulated, not measured" and "modelled cycles" in page.text("#levels")
    assert "modulo 8,192" in page.text("#maps") and "Strides: +8,192 B" in page.text("#maps")
    objects = page.each("#objects td.name")
    assert objects[0].endswith("columns.c:3) memory allocated in main") and "global" in objects
    assert "memory allocated in main" in page.text(".finding")


def test_metrics_as_a_tree(page):
    argv = ("-i", STAT / "power9.csv", "-M", "cpi_breakdown", "--cpuid", "004e0000")
    page.open(*argv)
    expected = view("stat", *argv)
    tree = page.table("#metrics > div > .card")
    assert [(row[0].lstrip("└ "), row[1]) for row in tree] == [(row["metric"], row["value"] or "–") for row in expected]
    assert [row[0].startswith("└") for row in tree] == [bool(row["parent"]) for row in expected]


def test_metrics_over_time(page, tmp_path):
    path = tmp_path / "stat.csv"
    path.write_text("".join(f"{time}.0,{count},,instructions,1000,100.00,,\n{time}.0,100,,cycles,1000,100.00,,\n"
                            for time, count in ((1, 100), (2, "<not counted>"), (3, 400), (4, 200))))
    page.open("-i", path, "-M", "ipc")
    assert page.each("#metrics figcaption")[0].startswith("ipc")
    assert page.each("#metrics path", "e.getAttribute('d')")[0] == "M25 74h0M75 2h0L100 50h0"


@needs("perf-events")
def test_a_trace_of_counters(page, tmp_path):
    memrec("--stat", "-o", tmp_path / "stat.data", "true")
    page.open("-i", tmp_path / "stat.data")
    assert any(name.startswith("page-faults") for name in page.names("#metrics"))
    assert "counted by memrec" in page.text("#source") and "no samples" in page.text("#findings")


def test_any_number_of_jobs_gives_the_same_bytes(trace):
    assert len({memrep("html", "-i", trace, "-i", trace, "-o", "-", "--jobs", jobs).stdout for jobs in (1, 2, 5)}) == 1


def embedded(*argv):
    text = memrep("html", "-o", "-", *argv).stdout
    return json.loads(re.search(r'application/json">(.*?)</script>', text, re.S)[1])["samples"]


def test_maps_hold_every_sample(trace):
    names, *maps = embedded("-i", trace)["maps"]
    expected = totals(trace, "object") | totals(trace, "object,sym")
    assert len(maps) == 7
    for each in (dict(zip(names, row)) for row in maps):
        samples = expected[(each["name"], each["sym"]) if each["sym"] else each["name"]]
        assert sum(map(int, each["cells"].split())) == sum(map(int, each["folded"].split())) == samples


def test_where_the_page_goes(trace, tmp_path):
    memrep("html", "-i", trace, cwd=tmp_path)
    assert (tmp_path / "memrep.html").read_text(encoding="utf-8").startswith("<!DOCTYPE html>")
    for source in (trace, STAT / "power9.csv"):
        copy = shutil.copy(source, tmp_path / "input")
        assert "is an input" in memrep("html", "-i", copy, "-o", copy, status=2).stderr
        assert copy.read_bytes() == source.read_bytes()
    copy = shutil.copy(trace, tmp_path / "input")
    assert "is an input" in memrep("html", copy, trace, "-o", copy, status=2).stderr
    assert "html OLD NEW" in memrep("html", trace, status=2).stderr
    assert "is a pipe" in memrep("html", "-", trace, status=2).stderr
    assert "input and 1 other file" in memrep("html", "-o-", "-i", "input", "input", cwd=tmp_path).stdout
    assert "cannot write" in memrep("html", "-i", trace, "-o", tmp_path / "absent/page.html", status=1).stderr
    assert "no counter readings" in memrep("html", "-i", trace, "-M", "ipc", "-o", "-", status=1).stderr


@needs("x86-64")
def test_time_leads_the_page_and_a_joined_trace_is_shown_once(page, tmp_path):
    traces = waiting_traces(tmp_path)
    for kind in "timer", "joined":
        page.open(*traces[kind])
        assert [row[:4] for row in page.table("#functions")] == [
            ["chase", "60.00%", "0.600", ""], ["sum", "30.00%", "0.300", "33%"]]
        assert not page.each("#event") and page.each("#maps canvas")
        parts = {row[0]: row[1] for row in page.table("#levels .grid:not(.lead)")}
        levels = {} if kind == "timer" else {"L3 hit": "0.600", "Local RAM hit": "0.100"}
        assert parts == {"The program's own code": "0.800", "Kernel: page faults": "0.100",
                         "Kernel: not sampled": "0.100", **levels}
        assert ("knows no memory levels" in page.text("#levels")) == (not page.each(".histogram")) == (not levels)
        level = [] if kind == "timer" else ["50", "L3 100%"]
        assert page.table(".source") == [["60.00%", "waits.c:12", "node = node->next;", "0.600", *level]]
        assert [row[2:] for row in page.table(".instructions") if row[0]] == [
            ["mov rdi, [rdi] chased address", "waits.c:12", "0.600", *level]]
        assert page.each(".layout summary strong") == ["struct node"]
        assert page.each(".layout .marked td:nth-child(3)") == ["next"]
    page.open(*traces["joined"], "--event=cpu-clock")
    assert [row[2] for row in page.table("#functions")] == ["0.600", "0.300"]


def waiting(folder, source=WORKLOADS / "waits.c"):
    """A program, and a timer's trace of it: 0.6 s in the chase, and then 0.4 s in the sum."""
    program = build(source, folder, "-fPIE", "-pie")
    load, dice = first_loads(program), random.Random(1)
    ticks = [tick(load["chase" if i < 600 else "sum"], HEAP + 64 * dice.randrange(1 << 22), time=(1 + i) * MILLISECOND)
             for i in range(1000)]
    return program, ticks


@needs("x86-64")
@pytest.mark.once
def test_source_is_only_of_hot_lines_that_have_not_changed(page, tmp_path):
    source = tmp_path / "waits.c"
    source.write_text((WORKLOADS / "waits.c").read_text().replace("node->next;", f"node->next; // {HOSTILE}"))
    program, ticks = waiting(tmp_path, source)
    trace = timed_trace(tmp_path / "trace", program, [ticks])
    page.open("-i", trace)
    assert page.each(".source code") == [f"node = node->next; // {HOSTILE}"] and not page.each("img")
    assert "source text of 2 hot lines: --no-source" in page.stderr and not page.each("#source .warn")
    assert "sum += values" in page.path.read_text() and "steps--" not in page.path.read_text()

    def written(*argv):
        done = memrep("html", "-o-", "-i", trace, *argv)
        assert "sum += values" not in done.stdout and "hot line" not in done.stderr
        return done

    assert "waits.c:12" in written("--no-source").stdout
    built = program.stat().st_mtime_ns
    os.utime(source, ns=(built + 1000, built + 1000))
    assert all(f"is newer than {program}" in text for text in (written().stdout, written().stderr))
    later = trace.stat().st_mtime + 5
    for path in source, program:
        os.utime(path, (later, later))
    assert "is newer than the recording" in written().stderr
    source.write_text("\n" + source.read_text())
    build(source, tmp_path, "-fPIE", "-pie")
    os.utime(trace, (later + 3600, later + 3600))
    assert "waits.c:" not in written().stdout


@needs("x86-64")
@pytest.mark.once
def test_a_stripped_programs_finding_and_a_window_with_phases(page, tmp_path):
    program, ticks = waiting(tmp_path)
    place = f"waits+{first_loads(program)['chase']:#x}"
    window = {"origin": MILLISECOND, "start": MILLISECOND, "end": 1001 * MILLISECOND, "count": 1,
              "length": 1000 * MILLISECOND, "causes": 1}
    trace = timed_trace(tmp_path / "trace", program, [ticks], windows=[window])
    page.open("-i", trace)
    assert "Part of the run" in page.each("#source .badge") and "Window" in page.each("#provenance dt")
    assert page.each(".phases span") == ["chase", "sum"]
    assert [row[0] for row in page.table("#phases")] == ["60%", "40%"]
    run("strip", program)
    page.open("-i", trace)
    page.click("#findings", place)
    assert page.each(".instructions .marked code") == [place, "mov rdi, [rdi]"]


@needs("x86-64")
@pytest.mark.once
def test_two_traces(page, tmp_path):
    program, ticks = waiting(tmp_path)
    old, new = (timed_trace(tmp_path / name, program, [part]) for name, part in (("a", ticks), ("b", ticks[500:])))
    page.open(old, new)
    assert page.text(".headline") == "The new run is 2.0 times faster: 1.000 s of CPU time, then 0.500 s."
    assert [row[1:] for row in page.table("#diff .card:first-child")] == [
        ["", "1.000", "0.500", "-50.0%", "better"], ["chase", "0.600", "0.100", "-83.3%", "better"],
        ["sum", "0.400", "0.400", "0.0%", "noise"]]
    assert ["pointer-chase", "chase", "anon", "60.0%", "still found: 20.0%"] in page.table("#diff .card:last-child")
    assert page.names("#functions") == ["sum", "chase"]
    page.click("#diff", "Data")
    assert [row[1] for row in page.table("#diff .card:first-child")] == ["", "anon"]


@pytest.mark.once
def test_callers_and_the_flame_graph(page, program, tmp_path):
    ip = {name: BASE + address for name, (address, _) in perfdata.symbols(program).items()}
    kinds = perfdata.COMMON | perfdata.WEIGHT_STRUCT | perfdata.CALLCHAIN
    with perfdata.Writer(tmp_path / "trace", [("loads", 1)], sample_type=kinds) as out:
        out.mmap_elf(1, 7, BASE, str(program))
        for stack, weight in ("chase stream main", 60), ("chase stride stride main", 20), ("bump main", 20):
            own, *callers = (ip[name] for name in stack.split())
            out.sample(9, 7, 7, own, HEAP, perfdata.data_src("L2"), weight=weight,
                       chain=[own, *(caller + 1 for caller in callers)])
    page.open("-i", tmp_path / "trace")
    assert page.each(".callers li") == ["75.0% stream ← main", "25.0% stride (recursive) ← main"]
    boxes = "[e.textContent, e.style.left, e.style.width].join(' ')"
    assert sorted(page.each(".flame button", boxes))[:5] == [
        "All samples 0% 100%", "bump 60% 20%", "chase 0% 60%", "chase 80% 20%", "main 0% 100%"]
    page.click(".flame", "All samples")
    assert page.press("DOWN", "DOWN", "RIGHT", "ENTER") == "bump"
    assert page.each(".flame button", boxes) == ["All samples 0% 100%", "main 0% 100%", "bump 0% 100%"]
    assert page.press("TAB", "ENTER") == "bump in program" and page.each(".callers li") == ["100.0% main"]


@pytest.mark.once
def test_long_names_keep_what_tells_them_apart(page, program, tmp_path):
    padding = "std::allocator<std::pair<long const, double> >, " * 5
    names = [f"store::Index<{padding}{kind}, {padding}int>::{method}"
             for kind, method in (("Order", "find"), ("Quote", "find"), ("Order", "erase"))]
    run("objcopy", *(f"--redefine-sym={old}={new}" for old, new in zip(FUNCTIONS, names)), program, tmp_path / "a")
    with perfdata.Writer(tmp_path / "trace", [("loads", 1)]) as out:
        out.mmap_elf(1, 7, BASE, str(tmp_path / "a"))
        for weight, name in zip((9, 8, 7), FUNCTIONS):
            out.sample(9, 7, 7, BASE + perfdata.symbols(program)[name][0], HEAP, perfdata.data_src("L2"), weight=weight)
    page.open("-i", tmp_path / "trace")
    assert page.names("#functions") == [
        "store::Index<…Order…>::find", "store::Index<…Quote…>::find", "store::Index<…>::erase"]
    assert page.each("#functions td.name", "e.scrollWidth > e.clientWidth") == [False] * 3
    assert names[0] in page.text("#detail")


@needs("x86-64")
def test_footprints_are_the_reports(tmp_path):
    argv = waiting_traces(tmp_path)["timer"]
    names, *functions = embedded(*argv)["functions"]
    expected = {row["sym"]: int(row["footprint"]) for row in view(*argv, "--sort=sym", "-F", "footprint")}
    assert {row[names.index("name")]: row[names.index("footprint")] for row in functions} == expected


@pytest.mark.once
def test_a_large_trace_has_exact_sums_and_says_what_is_thinned(trace):
    copies = ["-i", trace] * 90
    small, large = embedded("-i", trace), embedded(*copies)
    assert ["step", None, 1] in small["facts"] and ["step", None, 2] in large["facts"]
    for table in "functions", "objects", "instructions":
        names = small[table][0]
        for few, many in zip(*([dict(zip(names, row)) for row in each[table][1:]] for each in (small, large))):
            assert (many["samples"], many["overhead"]) == (90 * few["samples"], pytest.approx(few["overhead"]))
            assert not few.get("p99") or many["p99"] == pytest.approx(few["p99"], rel=0.032)
    column = small["maps"][0].index("samples")
    assert [row[column] for row in large["maps"][1:]] == pytest.approx(
        [row[column] / 2 for row in small["maps"][1:]], rel=0.15)
