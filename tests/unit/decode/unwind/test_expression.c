#include <dwarf.h>

#include "decode/arch/arch.h"
#include "decode/unwind/expression.h"
#include "tests/unit/unit.h"

enum { STACK = 0x7000, CFA = 0x7100, RSP = 7, RBP = 6 };
#define FAILS UINT64_C(0xfa115)

/* Ends with an atom of 0. Each operation counts as three bytes, as a branch has. */
static uint64_t evaluate(size_t word, const uint64_t (*codes)[2])
{
	static const uint8_t stack[] = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 };
	Dwarf_Op ops[16];
	size_t count = 0;
	for (; codes[count][0]; count++)
		ops[count] = (Dwarf_Op){ codes[count][0], codes[count][1], .offset = 3 * count };
	struct frame_memory memory = {
		frame_abi_of(arch_of(&(struct machine){ .arch = "x86_64" }), word), .start = STACK,
		.copy = { stack, sizeof(stack), sizeof(stack) }
	};
	struct frame_registers registers = { 0 };
	frame_set_register(&registers, RSP, STACK);
	frame_set_register(&registers, SLOT_PC, 0x103b);
	uint64_t result, cfa = CFA;
	return expression_evaluate(ops, count, &registers, &cfa, &memory, &result) ? result : FAILS;
}

TEST(expressions_have_the_values_of_the_standard)
{
	// clang-format off
	static const struct {
		size_t word;
		uint64_t value, ops[12][2];
	} cases[] = {
		/* A lazy stub of the PLT, after its push. */
		{ 8, STACK + 16, { { DW_OP_breg7, 8 }, { DW_OP_breg16 }, { DW_OP_lit15 }, { DW_OP_and },
				   { DW_OP_lit11 }, { DW_OP_ge }, { DW_OP_lit3 }, { DW_OP_shl }, { DW_OP_plus } } },
		{ 8, 0x0c0b0a0908070605, { { DW_OP_breg7, 4 }, { DW_OP_deref } } },
		{ 8, 0x0201, { { DW_OP_breg7 }, { DW_OP_deref_size, 2 } } },
		{ 8, FAILS, { { DW_OP_breg7, 5 }, { DW_OP_deref } } },
		{ 8, FAILS, { { DW_OP_breg7, -8 }, { DW_OP_deref } } },
		{ 8, FAILS, { { DW_OP_breg0 + RBP } } },
		{ 8, CFA - 8, { { DW_OP_call_frame_cfa }, { DW_OP_lit8 }, { DW_OP_minus } } },
		{ 8, 2, { { DW_OP_lit1 }, { DW_OP_lit2 }, { DW_OP_lit3 }, { DW_OP_rot } } },
		{ 8, 3, { { DW_OP_lit1 }, { DW_OP_lit2 }, { DW_OP_lit3 }, { DW_OP_rot }, { DW_OP_pick, 2 } } },
		{ 8, 4, { { DW_OP_lit1 }, { DW_OP_lit5 }, { DW_OP_swap }, { DW_OP_minus } } },
		{ 8, -3, { { DW_OP_consts, -7 }, { DW_OP_lit2 }, { DW_OP_div } } },
		{ 8, BIT(63), { { DW_OP_constu, BIT(63) }, { DW_OP_consts, -1 }, { DW_OP_div } } },
		{ 8, FAILS, { { DW_OP_lit1 }, { DW_OP_lit0 }, { DW_OP_mod } } },
		{ 8, 7, { { DW_OP_lit7 }, { DW_OP_lit1 }, { DW_OP_bra, 3 }, { DW_OP_lit9 } } },
		{ 8, 9, { { DW_OP_lit7 }, { DW_OP_lit0 }, { DW_OP_bra, 3 }, { DW_OP_lit9 } } },
		{ 8, FAILS, { { DW_OP_lit7 }, { DW_OP_skip, -3 } } },
		{ 8, FAILS, { { DW_OP_lit7 }, { DW_OP_skip, -6 } } },
		{ 8, FAILS, { { DW_OP_lit7 }, { DW_OP_plus } } },
		{ 4, 1, { { DW_OP_lit1 }, { DW_OP_neg }, { DW_OP_lit0 }, { DW_OP_lt } } },
		{ 4, 0xfffffffe, { { DW_OP_consts, -4 }, { DW_OP_lit1 }, { DW_OP_shra } } },
		{ 4, 0x0c0b0a09, { { DW_OP_constu, STACK + 8 }, { DW_OP_deref } } },
	};
	// clang-format on
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_int_equal(evaluate(cases[i].word, cases[i].ops), cases[i].value);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		expressions_have_the_values_of_the_standard) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
