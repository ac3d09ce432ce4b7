#include "decode/code/loop.h"
#include "decode/code/origin.h"
#include "decode/code/stride.h"
#include "tests/unit/unit.h"

enum { START = 0x1000 };
enum { RAX, RDX, RCX, RBX, RSI, RDI, R9 = 9 }; /* DWARF's numbers */

#define CODE(text) text, sizeof(text) - 1

static void decode(const char *bytes, size_t size, struct disassembly *function)
{
	struct error *err = disassemble_bytes(&x86_64_instructions, bytes, size, START, function);
	if (!HAVE_ZYDIS) {
		assert_fails(err, "libzydis-dev");
		need_zydis();
		fail_msg("the build left out Zydis, which this machine has");
	}
	assert_ok(err);
}

TEST(instructions_have_text_kind_and_registers)
{
	static const struct {
		const char *bytes;
		size_t size;
		const char *text;
		enum insn_kind kind;
		uint64_t reads, writes;
	} cases[] = {
		{ CODE("\x48\x8b\x44\xcb\x10"), "mov rax, [rbx+rcx*8+0x10]", INSN_MOVE,
		  BIT(RBX) | BIT(RCX), BIT(RAX) },
		{ CODE("\x88\xf4"), "mov ah, dh", INSN_MOVE, BIT(RAX) | BIT(RDX), BIT(RAX) },
		{ CODE("\x45\x31\xc9"), "xor r9d, r9d", INSN_XOR, 0,
		  BIT(R9) | BIT(REGISTER_FLAGS) },
		{ CODE("\x48\x0f\x44\xf7"), "cmovz rsi, rdi", INSN_CONDITIONAL_MOVE,
		  BIT(RSI) | BIT(RDI) | BIT(REGISTER_FLAGS), BIT(RSI) },
		{ CODE("\xc5\xfe\x7f\x0f"), "vmovdqu [rdi], ymm1", INSN_OTHER,
		  BIT(RDI) | BIT(REGISTER_VECTOR0 + 1), 0 },
		{ CODE("\x06"), "(bad)", INSN_INVALID, 0, 0 },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct disassembly function = { 0 };
		decode(cases[i].bytes, cases[i].size, &function);
		assert_int_equal(function.instructions.len, 1);
		const struct insn *instruction = disassembly_find(&function, START);
		assert_present(instruction);
		struct buffer text = { 0 };
		disassembly_put_text(&function, instruction, &text);
		assert_string_equal(buffer_str(&text), cases[i].text);
		assert_int_equal(instruction->kind, cases[i].kind);
		assert_int_equal(instruction->reads, cases[i].reads);
		assert_int_equal(instruction->writes, cases[i].writes);
		buffer_deinit(&text);
		disassembly_deinit(&function);
	}
}

TEST(a_global_has_its_whole_address)
{
	struct disassembly function = { 0 };
	decode(CODE("\xff\x05\x10\x00\x00\x00"), &function); /* inc dword [rip+0x10] */
	const struct operand *memory = insn_memory(function.instructions.at);
	assert_present(memory);
	assert_int_equal(memory->value, START + 6 + 0x10);
	assert_int_equal(memory->size, 4);
	assert_true(memory->read && memory->written);
	assert_null(disassembly_find(&function, START + 6));
	disassembly_deinit(&function);
}

TEST(origins)
{
	static const struct {
		const char *bytes;
		size_t size, offset;
		enum address_origin origin;
	} cases[] = {
		/* 1: mov rax, [rax]; jmp 1 */
		{ CODE("\x48\x8b\x00\xeb\xfb"), 0, ORIGIN_CHASED },
		/* The same as the case of a switch: 1: jmp rdx; mov rax, [rax]; jmp 1 */
		{ CODE("\xff\xe2\x48\x8b\x00\xeb\xf9"), 2, ORIGIN_CHASED },
		/* A register that is merely used again: 1: mov rax, [rdi]; mov rax, [rax];
		 * add rdi, 8; jmp 1 */
		{ CODE("\x48\x8b\x07\x48\x8b\x00\x48\x83\xc7\x08\xeb\xf4"), 3, ORIGIN_LOADED },
		/* The same without the add */
		{ CODE("\x48\x8b\x07\x48\x8b\x00\xeb\xf8"), 3, ORIGIN_COMPUTED },
		/* An array in each node: 1: mov rdi, [rdi]; mov rsi, rdi; 2: add eax, [rsi];
		 * add rsi, 4; jnz 2; jmp 1 */
		{ CODE("\x48\x8b\x3f\x48\x89\xfe\x03\x06\x48\x83\xc6\x04\x75\xf8\xeb\xf0"), 6,
		  ORIGIN_COMPUTED },
		/* 1: mov eax, [rdi]; test eax, eax; setnz al; movzx eax, al; add rdi, rax; jmp 1 */
		{ CODE("\x8b\x07\x85\xc0\x0f\x95\xc0\x0f\xb6\xc0\x48\x01\xc7\xeb\xf1"), 0,
		  ORIGIN_COMPUTED },
		/* 1: lodsb; jmp 1 */
		{ CODE("\xac\xeb\xfd"), 0, ORIGIN_COMPUTED },
		/* 1: mov rax, [rax]; call rbx; jmp 1 */
		{ CODE("\x48\x8b\x00\xff\xd3\xeb\xf9"), 0, ORIGIN_UNKNOWN },
		/* mov rdi, [rdi]; ret */
		{ CODE("\x48\x8b\x3f\xc3"), 0, ORIGIN_UNKNOWN },
		/* 1: mov rdi, [rdi]; call 1; ret */
		{ CODE("\x48\x8b\x3f\xe8\xf8\xff\xff\xff\xc3"), 0, ORIGIN_CHASED },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct disassembly function = { 0 };
		decode(cases[i].bytes, cases[i].size, &function);
		enum address_origin origin = address_origin_at(&function, START + cases[i].offset);
		disassembly_deinit(&function);
		if (origin != cases[i].origin)
			fail_msg("case %zu has origin %d", i, origin);
	}
}

static size_t focus_on(const struct disassembly *function, size_t offset, struct flow *flow)
{
	size_t focus = disassembly_find(function, START + offset) - function->instructions.at;
	flow_init(flow, function, focus);
	return focus;
}

TEST(strides)
{
	enum { VARIABLE = -1, IRREGULAR = -2 };
	static const struct {
		const char *bytes;
		size_t size, offset;
		uint32_t region;
		int64_t step;
	} cases[] = {
		/* 1: mov rax, [rdi]; add rdi, 24; jmp 1 */
		{ CODE("\x48\x8b\x07\x48\x83\xc7\x18\xeb\xf7"), 0, 1, 24 },
		/* 1: mov rax, [rdi+rcx*8]; inc rcx; inc rcx; jmp 1 */
		{ CODE("\x48\x8b\x04\xcf\x48\xff\xc1\x48\xff\xc1\xeb\xf4"), 0, 1, 16 },
		/* 1: mov rax, [rdi]; add rdi, rsi; jmp 1 */
		{ CODE("\x48\x8b\x07\x48\x01\xf7\xeb\xf8"), 0, 1, VARIABLE },
		/* 1: mov rax, [rdi]; add rdi, rax; jmp 1 */
		{ CODE("\x48\x8b\x07\x48\x01\xc7\xeb\xf8"), 0, 1, IRREGULAR },
		/* A counter on the stack: 1: mov rcx, [rsp]; mov eax, [rdi+rcx*4]; inc qword [rsp];
		 * jmp 1 */
		{ CODE("\x48\x8b\x0c\x24\x8b\x04\x8f\x48\xff\x04\x24\xeb\xf3"), 4, 1, 4 },
		/* Two ends: 1: mov eax, [rdi]; jz 2; add rdi, 8; jmp 1; 2: add rdi, 8; jmp 1 */
		{ CODE("\x8b\x07\x74\x06\x48\x83\xc7\x08\xeb\xf6\x48\x83\xc7\x08\xeb\xf0"), 0, 1,
		  8 },
#define COLUMNS CODE("\x48\x89\xfe\x03\x06\x48\x83\xc6\x50\x75\xf8\x48\x83\xc7\x04\xeb\xef")
		/* 1: mov rsi, rdi; 2: add eax, [rsi]; add rsi, 80; jnz 2; add rdi, 4; jmp 1 */
		{ COLUMNS, 3, 2, 80 },
		{ COLUMNS, 3, 1, 4 },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct disassembly function = { 0 };
		decode(cases[i].bytes, cases[i].size, &function);
		struct flow flow;
		size_t focus = focus_on(&function, cases[i].offset, &flow);
		flow_enter(&flow, cases[i].region);
		struct stride stride = address_stride(&flow, focus);
		flow_deinit(&flow);
		disassembly_deinit(&function);
		if ((stride.kind == STRIDE_CONSTANT ? stride.bytes : -(int64_t)stride.kind) !=
		    cases[i].step)
			fail_msg("case %zu has a stride of kind %d and %d bytes", i, stride.kind,
				 (int)stride.bytes);
	}
}

TEST(a_bound_is_no_parameter_of_a_loop)
{
	static const struct {
		const char *bytes;
		size_t size, offset;
		bool has_parameter;
	} cases[] = {
		/* 1: add eax, [rdi]; add rdi, 4; cmp rdi, rsi; jne 1; ret */
		{ CODE("\x03\x07\x48\x83\xc7\x04\x48\x39\xf7\x75\xf5\xc3"), 0, false },
		/* The same with add [rdi], edx */
		{ CODE("\x01\x17\x48\x83\xc7\x04\x48\x39\xf7\x75\xf5\xc3"), 0, true },
		/* That after mov edx, 7 */
		{ CODE("\xba\x07\x00\x00\x00\x01\x17\x48\x83\xc7\x04\x48\x39\xf7\x75\xf5\xc3"), 5,
		  false },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct disassembly function = { 0 };
		decode(cases[i].bytes, cases[i].size, &function);
		struct flow flow;
		focus_on(&function, cases[i].offset, &flow);
		assert_int_equal(loop_shape_of(&flow, flow.loops).instructions, 4);
		assert_int_equal(loop_has_parameter(&flow), cases[i].has_parameter);
		flow_deinit(&flow);
		disassembly_deinit(&function);
	}
}

/* Symbols can cover data, and a file can be damaged. */
TEST(any_bytes_are_covered_without_gaps)
{
	uint64_t random = 1;
	for (size_t round = 0; round < 200; round++) {
		char bytes[200];
		for (size_t i = 0; i < sizeof(bytes); i++) {
			random = random * UINT64_C(6364136223846793005) + 1;
			bytes[i] = (char)(random >> 56);
		}
		struct disassembly function = { 0 };
		decode(bytes, sizeof(bytes), &function);
		uint64_t next = START;
		vec_for_each(instruction, &function.instructions) {
			assert_int_equal(instruction->vaddr, next);
			enum address_origin origin = address_origin_at(&function, next);
			assert_true(origin == ORIGIN_UNKNOWN || insn_memory(instruction));
			struct flow flow;
			size_t focus = focus_on(&function, next - START, &flow);
			flow_enter(&flow, flow.loops);
			if (insn_memory(instruction))
				assert_in_range(address_stride(&flow, focus).kind, STRIDE_CONSTANT,
						STRIDE_IRREGULAR);
			flow_deinit(&flow);
			next += instruction->length;
		}
		assert_int_equal(next, START + sizeof(bytes));
		disassembly_deinit(&function);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(instructions_have_text_kind_and_registers),
		cmocka_unit_test(a_global_has_its_whole_address),
		cmocka_unit_test(origins),
		cmocka_unit_test(strides),
		cmocka_unit_test(a_bound_is_no_parameter_of_a_loop),
		cmocka_unit_test(any_bytes_are_covered_without_gaps),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
