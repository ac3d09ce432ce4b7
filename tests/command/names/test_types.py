"""The keys type, field and type_size, and the layout view."""

import pytest
from harness import WORKLOADS, build, memrec, memrep, rows, parse_csv, simulate, totals, view, view_json
from machine import need, needs
from perfdata import Writer, symbols

pytestmark = needs("valgrind")

ROUNDS = 1000
OWN_CODE = "--dsos=types,types_vector"
C_BUILDS = ["gcc -O0", "gcc -O1 -gdwarf-4 -no-pie -fno-pie", "gcc -O2", "clang -O0 -gdwarf-4", "clang -O2"]
CXX_BUILDS = ["g++ -O0", "g++ -O2", "clang++ -O2"]


def record(source, folder, command):
    compiler, *flags = command.split()
    need(compiler)
    trace = folder / "memrec.data"
    simulate("-c1", "-o", trace, build(WORKLOADS / source, folder, *flags, compiler=compiler))
    return trace


class Fields:
    """A trace's samples, by function and field."""

    def __init__(self, trace):
        done = memrep("-i", trace, "--sort=sym,field,dso_daddr", "--format=csv", OWN_CODE)
        self.rows, self.warnings = parse_csv(done.stdout), done.stderr

    def of(self, function, stack=False):
        sums = {}
        for row in self.rows:
            if row["sym"] == function and (row["dso_daddr"] == "[stack]") == stack:
                sums[row["field"]] = sums.get(row["field"], 0) + int(row["samples"])
        return {field: samples for field, samples in sums.items() if samples >= ROUNDS / 2}

    def need_code(self):
        need("x86-64", "zydis")
        return self


@pytest.fixture(scope="module", params=C_BUILDS)
def c(request, tmp_path_factory):
    return Fields(record("types.c", tmp_path_factory.mktemp("types"), request.param))


@pytest.fixture(scope="module", params=CXX_BUILDS)
def cxx(request, tmp_path_factory):
    return Fields(record("types_vector.cc", tmp_path_factory.mktemp("types"), request.param))


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return record("types.c", tmp_path_factory.mktemp("types"), "gcc -O1")


def test_globals_are_named_exactly(c):
    found = {field.replace("long int", "long"): samples for field, samples in c.of("globals").items()}
    assert found.pop("struct outer.{low|high}") >= ROUNDS
    members = ["inner.x", "cells[][].tag", "name[]", "either.{whole|real}", "inner.(padding)"]
    expected = [f"struct outer.{member}" for member in members] + ["pair_t.v", "long", "struct inner.x"]
    assert found == dict.fromkeys(expected, ROUNDS)


def test_heap_fields_follow_from_the_code(c):
    assert c.need_code().of("move") == {"struct particle.x": 2 * ROUNDS, "struct particle.vx": ROUNDS}
    assert c.of("walk_list") == {"struct node.next": ROUNDS}
    assert c.of("through_global")["struct triple.b"] == ROUNDS
    through = c.of("through_members")
    assert through["struct table.bins[]"] == through["struct node.key"] == ROUNDS
    assert "" not in through


def test_stack_variables_have_fields(c):
    assert c.need_code().of("on_stack", stack=True)["struct triple.c"] == ROUNDS


@needs("x86-64")
def test_only_an_exact_instruction_gives_a_field(tmp_path):
    source, trace = tmp_path / "types.c", tmp_path / "perf.data"
    source.write_text("struct pair { long a, b; }; long get(struct pair *p) { return p->b; } int main() {}")
    program = build(source, tmp_path, "-fPIE", "-pie", "-fcf-protection=none")
    with Writer(trace, [("loads", 0x1CD)], precise_ip=2) as w:
        w.mmap_elf(1, 7, 1 << 32, str(program))
        for i in range(5):
            w.sample(2, 7, 7, (1 << 32) + symbols(program)["get"][0], 0x1008, 0, exact=i < 3)
    assert "do not tell the exact instruction" in Fields(trace).need_code().warnings
    assert totals(trace, "field") == {"struct pair.b": 3, "": 2}


def test_doubt_gives_no_field(c):
    assert c.need_code().of("beyond") == {"": 2 * ROUNDS}
    either = c.of("either_type")
    assert either[""] == ROUNDS and set(either) == {"", "int"}


def test_vectors_are_seen_through(cxx):
    for function in "by_index", "by_range":
        found = cxx.need_code().of(function)
        assert found == {"struct particle.x": 2 * ROUNDS, "struct particle.vx": ROUNDS}, function


def test_inherited_members_belong_to_the_class(cxx):
    assert cxx.of("inherited") == {"class zoo::bird.legs": ROUNDS, "class zoo::bird.wings": ROUNDS}


def test_the_type_is_the_outermost_struct(trace):
    found = totals(trace, "var,type,type_size", OWN_CODE)
    assert {key[1:] for key in found if key[0] == "outers"} == {("struct outer", "144")}
    assert found["pair", "pair_t", "8"] == ROUNDS


def layout(trace, *argv):
    return view("layout", *argv, "-i", trace, OWN_CODE)


def test_the_layout_accounts_for_every_byte_and_sample(trace):
    drawn = layout(trace, "outer")
    assert [(row["field"], int(row["offset"]), int(row["size"])) for row in drawn] == [
        ("first", 0, 8),
        ("inner.tag", 8, 1),
        ("inner.(padding)", 9, 3),
        ("inner.x", 12, 4),
        ("cells", 16, 96),
        ("name", 112, 10),
        ("(padding)", 122, 2),
        ("either.{whole|real}", 124, 4),
        ("{low|high}", 128, 3),
        ("(padding)", 131, 5),
        ("last", 136, 8),
    ]
    assert sum(int(row["samples"] or 0) for row in drawn) == totals(trace, "type", OWN_CODE)["struct outer"]
    assert [drawn[4][column] for column in ("field_type", "loads", "stores")] == ["struct inner[3][4]", "", "1000"]
    assert layout(trace, "struct outer") == drawn


def test_the_layout_shows_lines_and_what_is_unknown(trace):
    text = memrep("layout", "outer", "-i", trace, OWN_CODE).stdout
    assert "-- line 1 began at 64 --" in text and "-- line 2 --" in text
    assert "have no known type" in memrep("layout", "-i", trace, OWN_CODE).stdout
    report = view_json("layout", "-i", trace, OWN_CODE)
    assert report["provenance"]["untyped_samples"] == totals(trace, "type", OWN_CODE)[""]


def test_a_type_without_samples_is_drawn_and_a_missing_one_refused(trace):
    assert [(row["field"], row["samples"]) for row in layout(trace, "wrapped")][-1] == ("after", "")
    refused = memrep("layout", "absent", "-i", trace, OWN_CODE, status=1)
    assert "no struct, class or union is called 'absent'" in refused.stderr


def test_a_large_struct_shows_its_idle_fields_only_by_name(tmp_path):
    (tmp_path / "large.c").write_text("struct large { char idle[40000], used, rest[9000]; } large;"
                                      "int main(void) { return large.used++; }")
    memrec("-e", "page-faults", "-c1", "-o", tmp_path / "t", build(tmp_path / "large.c", tmp_path, "-O0"))
    brief, *whole = (memrep("layout", *more, "-i", tmp_path / "t", "--where=var=large").stdout
                     for more in ([], ["large"], ["--format=csv"]))
    assert " used " in brief and " idle " not in brief and "are left out" in brief
    assert all("idle" in text and "are left out" not in text for text in whole)


def test_different_structs_of_one_name_are_different_rows(tmp_path):
    (tmp_path / "a.c").write_text("struct node { char gap[9000], hot, rest[9000]; } a; void f(void) { a.hot = 1; }")
    (tmp_path / "b.c").write_text("struct node { char gap[5000], hot, rest[5000]; } b, c; void f(void);"
                                  "int main(void) { f(); b.hot = c.hot = 1; }")
    memrec("-e", "page-faults", "-c1", "-o", "t", build(tmp_path / "b.c", tmp_path, "-O0", tmp_path / "a.c"))
    for key, name in ("type", "struct node"), ("field", "struct node.hot"):
        assert [row["samples"] for row in rows("t", key) if row[key] == name] == ["2", "1"]


def test_a_field_behind_an_embedded_flexible_array_is_itself(tmp_path):
    (tmp_path / "s.c").write_text("struct head { int n; char data[]; };"
                                  "struct s { struct head h; char gap[9000], b, rest[9000]; } outer;"
                                  "int main(void) { return outer.b++; }")
    memrec("-e", "page-faults", "-c1", "-o", tmp_path / "t", build(tmp_path / "s.c", tmp_path, "-O0"))
    assert set(totals(tmp_path / "t", "field", "--where=var=outer")) == {"struct s.b"}
