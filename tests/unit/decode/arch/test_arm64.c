#include "decode/code/origin.h"
#include "decode/stall/culprit.h"
#include "tests/unit/unit.h"

enum { START = 0x1000, MOST_WORDS = 8, NOP = 0xd503201f };

#define X(number) BIT(number)
#define V(number) BIT(REGISTER_VECTOR0 + (number))
#define SP BIT(31)
#define FLAGS BIT(REGISTER_FLAGS)

/* What a sample finds in these registers. The lower half of x2 is -2. */
#define X1 UINT64_C(0x7f0000100000)
#define X2 UINT64_C(0x1fffffffe)

/* Up to the first word that is 0. */
static void decode(const uint32_t *words, size_t most, struct disassembly *function)
{
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	for (size_t i = 0; i < most && words[i]; i++)
		buffer_put_le(&bytes, words[i], sizeof(*words));
	assert_ok(disassemble_bytes(&arm64_instructions, bytes.data, bytes.len, START, function));
}

/* Of a sample before the instruction with that index. The culprit lives in `graph`. */
static struct culprit sample(const uint32_t words[MOST_WORDS], size_t index, struct graph *graph)
{
	struct disassembly function = { 0 };
	decode(words, MOST_WORDS, &function);
	graph_init(graph, &function, NULL);
	struct sampled_state state = { .registers = { [1] = bits_of(X1), [2] = bits_of(X2) },
				       .vaddr = START + 4 * index };
	return culprit_before(graph, graph_find(graph, state.vaddr), &state);
}

TEST(instructions_have_text_kind_and_registers)
{
	// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in reading order
	static const struct {
		uint32_t word;
		const char *text;
		enum insn_kind kind;
		uint64_t reads, writes;
	} cases[] = {
		{ 0xf862d820, "ldr x0, [x1, w2, sxtw #3]", INSN_MOVE, X(1) | X(2), X(0) },
		{ 0xa9be7bfd, "stp x29, x30, [sp, #-32]!", INSN_MOVE_PAIR, X(29) | X(30) | SP, SP },
		{ 0xa9400001, "ldp x1, x0, [x0]", INSN_MOVE_PAIR, X(0), X(0) | X(1) },
		{ 0xb940007f, "ldr wzr, [x3]", INSN_OTHER, X(3), 0 },
		{ 0xc804fcc5, "stlxr w4, x5, [x6]", INSN_OTHER, X(5) | X(6), X(4) },
		{ 0xc8e0fc41, "casal x0, x1, [x2]", INSN_OTHER, X(0) | X(1) | X(2), X(0) },
		{ 0x4cc7a801, "ld1 {v1.4s, v2.4s}, [x0], x7", INSN_OTHER, X(0) | X(7),
		  X(0) | V(1) | V(2) },
		{ 0xf9802000, "prfm pldl1keep, [x0, #64]", INSN_PREFETCH, X(0), 0 },
		{ 0x8b022020, "add x0, x1, x2, lsl #8", INSN_ADD, X(1) | X(2), X(0) },
		{ 0x71001020, "subs w0, w1, #0x4", INSN_SUB, X(1), X(0) | FLAGS },
		{ 0xeb22003f, "cmp x1, w2, uxtb", INSN_COMPARE, X(1) | X(2), FLAGS },
		{ 0x910003fd, "mov x29, sp", INSN_MOVE, SP, X(29) },
		{ 0x12800003, "mov w3, #0xffffffff", INSN_MOVE, 0, X(3) },
		{ 0xf2a00243, "movk x3, #0x12, lsl #16", INSN_OTHER, X(3), X(3) },
		{ 0x92089c20, "and x0, x1, #0xff00ff00ff00ff00", INSN_AND, X(1), X(0) },
		{ 0x937d7c20, "sbfiz x0, x1, #3, #32", INSN_SHIFT_LEFT, X(1), X(0) },
		{ 0x13057c20, "asr w0, w1, #5", INSN_SHIFT_RIGHT, X(1), X(0) },
		{ 0xb37c1c20, "bfi x0, x1, #4, #8", INSN_OTHER, X(0) | X(1), X(0) },
		{ 0x9b220c20, "smaddl x0, w1, w2, x3", INSN_MULTIPLY_ADD, X(1) | X(2) | X(3),
		  X(0) },
		{ 0x9a828020, "csel x0, x1, x2, hi", INSN_CONDITIONAL_MOVE, X(1) | X(2) | FLAGS,
		  X(0) },
		{ 0x9ac20820, "udiv x0, x1, x2", INSN_DIVIDE, X(1) | X(2), X(0) },
		{ 0x6e62fc20, "fdiv v0.2d, v1.2d, v2.2d", INSN_DIVIDE, V(1) | V(2), V(0) },
		{ 0x9e780025, "fcvtzs x5, d1", INSN_OTHER, V(1), X(5) },
		{ 0x0e0e3c45, "umov w5, v2.h[3]", INSN_OTHER, V(2), X(5) },
		{ 0x10ffffc1, "adr x1, 0xff8", INSN_ADDRESS, 0, X(1) },
		{ 0x54ffff81, "b.ne 0xff0", INSN_CONDITIONAL_JUMP, FLAGS, 0 },
		{ 0xb7080102, "tbnz x2, #33, 0x1020", INSN_CONDITIONAL_JUMP, X(2), 0 },
		{ 0xd61f0200, "br x16", INSN_JUMP, X(16), 0 },
		{ 0xd65f0bff, "retaa", INSN_RETURN, X(30) | SP, 0 },
		{ 0xd503245f, "bti c", INSN_NOP, 0, 0 },
		{ 0xd4207d00, "brk #0x3e8", INSN_TRAP, 0, 0 },
		{ 0x02000000, ".inst 0x02000000", INSN_INVALID, 0, 0 },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct disassembly function = { 0 };
		decode(&cases[i].word, 1, &function);
		const struct insn *instruction = function.instructions.at;
		struct buffer text = { 0 };
		disassembly_put_text(&function, instruction, &text);
		assert_string_equal(buffer_str(&text), cases[i].text);
		if (instruction->kind != cases[i].kind || instruction->reads != cases[i].reads ||
		    instruction->writes != cases[i].writes)
			fail_msg("%s has another kind or other registers", cases[i].text);
		buffer_deinit(&text);
		disassembly_deinit(&function);
	}
}

TEST(a_sample_after_an_access_gives_its_address)
{
	enum { LOAD = 1, STORE = 2, LOCK = 4, BASE_ONLY = 8 };
	static const struct {
		uint32_t word;
		unsigned what, size;
		uint64_t address;
	} cases[] = {
		{ 0x397ffc20, LOAD, 1, X1 + 4095 },	     /* ldrb w0, [x1, 4095] */
		{ 0x3cdfd020, LOAD, 16, X1 - 3 },	     /* ldur q0, [x1, -3] */
		{ 0xb8a2d820, LOAD, 4, X1 - 8 },	     /* ldrsw x0, [x1, w2, sxtw 2] */
		{ 0x78224820, STORE, 2, X1 + 0xfffffffe },   /* strh w0, [x1, w2, uxtw] */
		{ 0xfc627820, LOAD, 8, X1 + 8 * X2 },	     /* ldr d0, [x1, x2, lsl 3] */
		{ 0xf8410420, LOAD, 8, X1 - 16 },	     /* ldr x0, [x1], 16 */
		{ 0xf8010c20, STORE, 8, X1 },		     /* str x0, [x1, 16]! */
		{ 0xacfe0420, LOAD, 32, X1 + 64 },	     /* ldp q0, q1, [x1], -64 */
		{ 0x283f0c20, STORE, 8, X1 - 8 },	     /* stnp w0, w3, [x1, -8] */
		{ 0x58000200, LOAD, 8, START + 4 + 64 },     /* ldr x0, .+64 */
		{ 0x995fc020, LOAD, 4, X1 - 4 },	     /* ldapur w0, [x1, -4] */
		{ 0xc89ffc20, STORE, 8, X1 },		     /* stlr x0, [x1] */
		{ 0xc87f8c20, LOAD | LOCK, 16, X1 },	     /* ldaxp x0, x3, [x1] */
		{ 0x78e00023, LOAD | STORE | LOCK, 2, X1 },  /* ldaddalh w0, w3, [x1] */
		{ 0x48247c26, LOAD | STORE | LOCK, 16, X1 }, /* casp x4, x5, x6, x7, [x1] */
		{ 0x0c9f4020, STORE, 24, X1 - 24 },	     /* st3 {v0.8b-v2.8b}, [x1], 24 */
		{ 0x4d608420, LOAD, 16, X1 },		     /* ld2 {v0.d, v1.d}[1], [x1] */
		{ 0x4d40c820, LOAD, 4, X1 },		     /* ld1r {v0.4s}, [x1] */
		{ 0xd50b7421, STORE, 0, X1 },		     /* dc zva, x1 */
		{ 0xd9e02820, STORE, 32, X1 + 32 },	     /* stz2g x0, [x1, 32] */
		{ 0xa5424020, LOAD, 0, X1 + 4 * X2 },	     /* ld1w z0.s, p0/z, [x1, x2, lsl 2] */
		{ 0x85c2e020, LOAD, 8, X1 + 16 },	     /* ld1rd z0.d, p0/z, [x1, 16] */
		{ 0xe5e1e020, STORE | BASE_ONLY, 0, X1 },    /* st1d z0.d, p0, [x1, 1, mul vl] */
		{ 0xc5e1c020, LOAD | BASE_ONLY, 8, X1 }, /* ld1d z0.d, p0/z, [x1, z1.d, lsl 3] */
		{ 0x8521c020, LOAD, 4, 0 },		 /* ld1w z0.s, p0/z, [z1.s, 4] */
		{ 0xf8200420, LOAD, 8, 0 },		 /* ldraa x0, [x1] */
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct graph graph;
		struct culprit found =
			sample((uint32_t[MOST_WORDS]){ NOP, cases[i].word, NOP }, 2, &graph);
		assert_present(found.instruction);
		const struct operand *memory = insn_memory(found.instruction);
		assert_present(memory);
		unsigned what = memory->read * LOAD | memory->written * STORE |
				found.instruction->locked * LOCK |
				(found.kind == ADDR_BASE_ONLY) * BASE_ONLY;
		if (what != cases[i].what || memory->size != cases[i].size ||
		    found.address != cases[i].address)
			fail_msg("%08x is %u, of %u bytes at %llx", cases[i].word, what,
				 memory->size, (unsigned long long)found.address);
		graph_deinit(&graph);
	}
}

TEST(what_a_sample_has_lost_comes_from_the_code_before)
{
	static const struct {
		uint32_t words[MOST_WORDS];
		size_t sampled;
		enum addr_kind kind;
		uint64_t address;
	} cases[] = {
		/* 1: ldr x1, [x1, 8]; cbnz x1, 1b */
		{ { 0xf9400421, 0xb5ffffe1 }, 1, ADDR_NEXT_NODE, X1 + 8 },
		/* 1: ldp x0, x1, [x1]; cbnz x1, 1b */
		{ { 0xa9400420, 0xb5ffffe1 }, 1, ADDR_NEXT_NODE, X1 },
		/* ldr x1, [x1, 8]; ret */
		{ { 0xf9400421, 0xd65f03c0 }, 1, ADDR_NONE, 0 },
		/* add x0, x1, w2, sxtw 3; ldr x0, [x0]; ret */
		{ { 0x8b22cc20, 0xf9400000, 0xd65f03c0 }, 2, ADDR_EXACT, X1 - 16 },
		/* mov w3, 24; smaddl x0, w2, w3, x1; ldr x0, [x0]; ret */
		{ { 0x52800303, 0x9b230440, 0xf9400000, 0xd65f03c0 }, 3, ADDR_EXACT, X1 - 48 },
		/* ubfiz x0, x2, 4, 32; ldr x0, [x1, x0]; ret */
		{ { 0xd37c7c40, 0xf8606820, 0xd65f03c0 }, 2, ADDR_EXACT, X1 + 0xfffffffe0 },
		/* ubfiz x0, x2, 4, 9; ldr x0, [x1, x0]; ret */
		{ { 0xd37c2040, 0xf8606820, 0xd65f03c0 }, 2, ADDR_BASE_ONLY, X1 },
		/* adr x0, .+64; ldr x0, [x0, 8]; ret */
		{ { 0x10000200, 0xf9400400, 0xd65f03c0 }, 2, ADDR_EXACT, START + 72 },
		/* cbz x2, 1f; ldr x0, [x1]; 1: ret */
		{ { 0xb4000042, 0xf9400020, 0xd65f03c0 }, 2, ADDR_EXACT, X1 },
		/* cmp x1, x2; b.ls 1f; ldr x0, [x1]; 1: ret */
		{ { 0xeb02003f, 0x54000049, 0xf9400020, 0xd65f03c0 }, 3, ADDR_EXACT, X1 },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct graph graph;
		struct culprit found = sample(cases[i].words, cases[i].sampled, &graph);
		if (found.kind != cases[i].kind || found.address != cases[i].address)
			fail_msg("case %zu has kind %d and address %llx", i, found.kind,
				 (unsigned long long)found.address);
		graph_deinit(&graph);
	}
}

TEST(origins)
{
	static const struct {
		uint32_t words[MOST_WORDS];
		size_t index;
		enum address_origin origin;
	} cases[] = {
		/* 1: ldr x0, [x0]; b 1b */
		{ { 0xf9400000, 0x17ffffff }, 0, ORIGIN_CHASED },
		/* 1: ldp x1, x0, [x0]; b 1b */
		{ { 0xa9400001, 0x17ffffff }, 0, ORIGIN_CHASED },
		/* 1: ldr x1, [x0], 8; b 1b */
		{ { 0xf8408401, 0x17ffffff }, 0, ORIGIN_COMPUTED },
		/* 1: ldr x1, [x0, 8]!; ldr x2, [x1]; b 1b */
		{ { 0xf8408c01, 0xf9400022, 0x17fffffe }, 1, ORIGIN_LOADED },
		/* 1: str x0, [x1], 8; ldr x0, [x0]; b 1b */
		{ { 0xf8008420, 0xf9400000, 0x17fffffe }, 0, ORIGIN_COMPUTED },
		/* 1: ldr w1, [x0, w1, uxtw 2]; b 1b */
		{ { 0xb8615801, 0x17ffffff }, 0, ORIGIN_CHASED },
		/* 1: ldp x0, x1, [sp]; ldr x0, [x0]; add x1, x1, 8; ldr x2, [x1]; stp x0, x1, [sp];
		   b 1b */
		{ { 0xa94007e0, 0xf9400000, 0x91002021, 0xf9400022, 0xa90007e0, 0x17fffffb },
		  3,
		  ORIGIN_COMPUTED },
		/* 1: ldr x0, [sp, 8]; ldr x0, [x0]; stp x1, x0, [sp]; b 1b */
		{ { 0xf94007e0, 0xf9400000, 0xa90003e1, 0x17fffffd }, 1, ORIGIN_CHASED },
		/* 1: adr x1, 1b; ldr x0, [x1, 64]; ldr x0, [x0]; adr x2, 1b; add x2, x2, 64; str
		   x0, [x2]; b 1b */
		{ { 0x10000001, 0xf9402020, 0xf9400000, 0x10ffffa2, 0x91010042, 0xf9000040,
		    0x17fffffa },
		  2,
		  ORIGIN_CHASED },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct disassembly function = { 0 };
		decode(cases[i].words, MOST_WORDS, &function);
		enum address_origin origin =
			address_origin_at(&function, START + 4 * cases[i].index);
		disassembly_deinit(&function);
		if (origin != cases[i].origin)
			fail_msg("case %zu has origin %d", i, origin);
	}
}

TEST(a_global_is_known_only_if_all_paths_agree)
{
	/* adrp x0, .; add x1, x0, 16; cbz x2, 1f; add x1, x0, 32; 1: ldr x3, [x0, 8]; ldr x3, [x1]
	 */
	static const uint32_t words[] = { 0x90000000, 0x91004001, 0xb4000042,
					  0x91008001, 0xf9400403, 0xf9400023 };
	struct disassembly function = { 0 };
	decode(words, ARRAY_LEN(words), &function);
	assert_int_equal(insn_global(&function.instructions.at[4]), START + 8);
	assert_int_equal(insn_global(&function.instructions.at[5]), 0);
	disassembly_deinit(&function);
}

/* Symbols can cover data, and a file can be damaged. */
TEST(any_word_has_a_text_and_can_be_analysed)
{
	uint64_t random = 1;
	for (size_t round = 0; round < 5000; round++) {
		uint32_t words[MOST_WORDS];
		for (size_t i = 0; i < MOST_WORDS; i++) {
			random = random * UINT64_C(6364136223846793005) + 1;
			words[i] = random >> 32;
		}
		struct graph graph;
		sample(words, MOST_WORDS - 1, &graph);
		vec_for_each(instruction, &graph.parts.at[0].code.instructions) {
			SCOPED(buffer_deinit) struct buffer text = { 0 };
			disassembly_put_text(&graph.parts.at[0].code, instruction, &text);
			assert_true(text.len && !strchr(buffer_str(&text), '('));
			assert_true(address_origin_at(&graph.parts.at[0].code,
						      instruction->vaddr) == ORIGIN_UNKNOWN ||
				    insn_memory(instruction));
		}
		graph_deinit(&graph);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(instructions_have_text_kind_and_registers),
		cmocka_unit_test(a_sample_after_an_access_gives_its_address),
		cmocka_unit_test(what_a_sample_has_lost_comes_from_the_code_before),
		cmocka_unit_test(origins),
		cmocka_unit_test(a_global_is_known_only_if_all_paths_agree),
		cmocka_unit_test(any_word_has_a_text_and_can_be_analysed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
