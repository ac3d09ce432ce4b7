"""x86's repeated moves and stores under the simulator."""

import collections

import pytest
from harness import WORKLOADS, build, run, simulate, totals
from machine import needs

pytestmark = [needs("valgrind", "x86-64"), pytest.mark.once]


def test_every_shape_gives_the_native_bytes_and_registers(tmp_path):
    program = build(WORKLOADS / "sim_strings.c", tmp_path)
    native = run(program).stdout.splitlines()
    assert len(native) == 12
    assert simulate(program).stdout.splitlines() == native


def test_a_long_move_takes_a_line_a_round_and_a_short_one_an_element(tmp_path):
    lines, short, rounds = 64, 5, 200
    (tmp_path / "move.c").write_text(f"""_Alignas(64) char from[{64 * lines}], to[{64 * lines}];
        static inline __attribute__((always_inline)) void move(char *d, char *s, long n) {{
            __asm__ volatile("rep movsb" : "+D"(d), "+S"(s), "+c"(n) : : "memory");
        }}
        int main(void) {{
            move(to, from, {short});
            for (int i = 0; i < {rounds}; i++) move(to, from, sizeof(to));
        }}""")
    simulate("-c1", build(tmp_path / "move.c", tmp_path, "-static"))
    for kind, array in ("load", "from"), ("store", "to"):
        found = totals("memrec.data", "symbol_daddr,access_size", f"--type={kind}")
        sizes = collections.Counter()
        for (name, size), count in found.items():
            if name.split("+")[0] == array:
                sizes[int(size)] += count
        assert sizes == {64: lines * rounds, 1: short}
