"""x86's fused multiply-add under the simulator."""

import pytest
from harness import WORKLOADS, build, rows, run, simulate, totals
from machine import needs

pytestmark = [needs("valgrind", "fma"), pytest.mark.once]


def test_every_form_gives_the_native_bits(tmp_path):
    program = build(WORKLOADS / "sim_fma.c", tmp_path, "-lm")
    native = run(program).stdout.splitlines()
    assert len(native) == 96 * 3 + 4
    assert simulate(program).stdout.splitlines() == native


def test_a_memory_operand_is_one_load_and_a_chain_takes_four_cycles_a_link(tmp_path):
    forms, rounds = {4: ("ss", "xmm"), 8: ("sd", "xmm"), 16: ("pd", "xmm"), 32: ("ps", "ymm")}, 2000
    links = "".join(f"vfmadd231{kind} (%0), %%{name}1, %%{name}0;" for kind, name in forms.values())
    (tmp_path / "chain.c").write_text(f"""_Alignas(32) char operand[32] = {{ 1 }};
        int main(void) {{
            for (int i = 0; i < {rounds}; i++) __asm__ volatile("{links}" : : "r"(operand) : "xmm0");
        }}""")
    simulate("-c1", "--cache=mhz=1000", build(tmp_path / "chain.c", tmp_path, "-static"))
    loads = totals("memrec.data", "symbol_daddr,access_size", "--type=load")
    sizes = {int(size): count for (name, size), count in loads.items() if name.startswith("operand")}
    assert sizes == dict.fromkeys(forms, rounds)
    seconds = sum(float(row["seconds"] or 0) for row in rows("memrec.data", "sym", "--fields=seconds")
                  if row["sym"] == "main")
    assert seconds * 1e9 == pytest.approx(4 * len(forms) * rounds, rel=0.1)
