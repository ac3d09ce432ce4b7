/* In the comments, ^ marks the sampled instruction, and ! the one to blame. */
#include "decode/stall/culprit.h"
#include "tests/unit/unit.h"

enum { START = 0x1000, BIAS = 0x550000, STACK = 0x7ff000, UNCLEAR = -1 };
enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP }; /* DWARF's numbers */

#define P UINT64_C(0x7f0000000000)
#define CODE(text) text, sizeof(text) - 1

struct sample {
	const char *bytes;
	size_t size;
	int sampled, blamed; /* offsets */
	uint64_t registers[RSP + 1], flags;
	enum addr_kind kind;
	uint64_t address;
};

static const struct graph_node *prepare(const struct sample *sample, struct graph *graph,
					struct sampled_state *state)
{
	need_zydis();
	struct disassembly function = { 0 };
	assert_ok(disassemble_bytes(&x86_64_instructions, sample->bytes, sample->size, START,
				    &function));
	graph_init(graph, &function, NULL);
	*state = (struct sampled_state){ .vaddr = START + sample->sampled, .bias = BIAS };
	for (size_t reg = 0; reg < ARRAY_LEN(sample->registers); reg++)
		state->registers[reg] = bits_of(sample->registers[reg]);
	state->registers[PATH_FLAGS] = bits_of(sample->flags);
	const struct graph_node *node = graph_find(graph, state->vaddr);
	assert_present(node);
	return node;
}

static void check(const struct sample *samples, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct graph graph;
		struct sampled_state state;
		const struct graph_node *node = prepare(&samples[i], &graph, &state);
		struct culprit found = culprit_before(&graph, node, &state);
		int blamed = found.instruction ? (int)(found.instruction->vaddr - START) : UNCLEAR;
		graph_deinit(&graph);
		if (blamed != samples[i].blamed || found.kind != samples[i].kind ||
		    found.address != samples[i].address)
			fail_msg("case %zu: offset %d, kind %d, address %llx", i, blamed,
				 found.kind, (unsigned long long)found.address);
	}
}

TEST(the_address_follows_from_the_registers)
{
	static const struct sample samples[] = {
		/* !mov rax,[rbx+rcx*8+16]; ^ret */
		{ CODE("\x48\x8b\x44\xcb\x10\xc3"), 5, 0, .registers = { [RBX] = P, [RCX] = 3 },
		  .kind = ADDR_EXACT, .address = P + 40 },
		/* !inc dword ptr [rip+16]; ^ret */
		{ CODE("\xff\x05\x10\x00\x00\x00\xc3"), 6, 0, .kind = ADDR_EXACT,
		  .address = BIAS + START + 22 },
		/* !mov eax,[ebx+8]; ^ret */
		{ CODE("\x67\x8b\x43\x08\xc3"), 4, 0, .registers = { [RBX] = P + 0xfffffffc },
		  .kind = ADDR_EXACT, .address = 4 },
		/* !mov rax,fs:[rbx]; ^ret */
		{ CODE("\x64\x48\x8b\x03\xc3"), 4, 0, .registers = { [RBX] = P } },
		/* !lea rax,[rbx]; ^ret */
		{ CODE("\x48\x8d\x03\xc3"), 3, 0, .registers = { [RAX] = P, [RBX] = P } },
		/* !nop dword ptr [rbx]; ^ret */
		{ CODE("\x0f\x1f\x03\xc3"), 3, 0, .registers = { [RBX] = P } },
		/* !bt [rbx],rcx; ^ret */
		{ CODE("\x48\x0f\xa3\x0b\xc3"), 4, 0, .registers = { [RBX] = P, [RCX] = 9000 },
		  .kind = ADDR_BASE_ONLY, .address = P },
		/* !bt dword ptr [rbx],3; ^ret */
		{ CODE("\x0f\xba\x23\x03\xc3"), 4, 0, .registers = { [RBX] = P },
		  .kind = ADDR_EXACT, .address = P },
	};
	check(samples, ARRAY_LEN(samples));
}

TEST(stacks_and_strings_have_moved_on)
{
	static const struct sample samples[] = {
		/* !push rbx; ^ret */
		{ CODE("\x53\xc3"), 1, 0, .registers = { [RSP] = P }, .kind = ADDR_EXACT,
		  .address = P },
		/* !pop rbx; ^ret */
		{ CODE("\x5b\xc3"), 1, 0, .registers = { [RSP] = P }, .kind = ADDR_EXACT,
		  .address = P - 8 },
		/* !push [rsp+8]; ^ret */
		{ CODE("\xff\x74\x24\x08\xc3"), 4, 0, .registers = { [RSP] = P },
		  .kind = ADDR_EXACT, .address = P + 16 },
		/* !pop rsp; ^ret */
		{ CODE("\x5c\xc3"), 1, 0, .registers = { [RSP] = P } },
		/* !leave; ^ret */
		{ CODE("\xc9\xc3"), 1, 0, .registers = { [RSP] = P }, .kind = ADDR_EXACT,
		  .address = P - 8 },
		/* !stosq; ^ret */
		{ CODE("\x48\xab\xc3"), 2, 0, .registers = { [RDI] = P }, .kind = ADDR_EXACT,
		  .address = P - 8 },
		/* !stosq; ^ret */
		{ CODE("\x48\xab\xc3"), 2, 0, .registers = { [RDI] = P },
		  .flags = BIT(FLAG_BACKWARD) },
		/* mov rcx,rdx; !rep movsb; ^ret */
		{ CODE("\x48\x89\xd1\xf3\xa4\xc3"), 5, 3, .registers = { [RDI] = P, [RDX] = 40 },
		  .kind = ADDR_EXACT, .address = P - 1 },
		/* mov rcx,rdx; !rep movsb; ^ret */
		{ CODE("\x48\x89\xd1\xf3\xa4\xc3"), 5, 3, .registers = { [RDI] = P } },
		/* !rep movsb; ^ret */
		{ CODE("\xf3\xa4\xc3"), 2, 0, .registers = { [RDI] = P }, .kind = ADDR_BASE_ONLY,
		  .address = P - 1 },
	};
	check(samples, ARRAY_LEN(samples));
}

TEST(an_overwritten_register_is_worked_out)
{
	static const struct sample samples[] = {
		/* mov rax,rbx; !mov rax,[rax+8]; ^ret */
		{ CODE("\x48\x89\xd8\x48\x8b\x40\x08\xc3"), 7, 3, .registers = { [RBX] = P },
		  .kind = ADDR_EXACT, .address = P + 8 },
		/* mov rdx,rax; !mov rax,[rax+8]; ^ret */
		{ CODE("\x48\x89\xc2\x48\x8b\x40\x08\xc3"), 7, 3, .registers = { [RDX] = P },
		  .kind = ADDR_EXACT, .address = P + 8 },
		/* mov rax,rbx; add rbx,64; !mov rax,[rax]; ^ret */
		{ CODE("\x48\x89\xd8\x48\x83\xc3\x40\x48\x8b\x00\xc3"), 10, 7,
		  .registers = { [RBX] = P + 64 }, .kind = ADDR_EXACT, .address = P },
		/* mov eax,edx; shr eax,4; and eax,15; !mov eax,[rbx+rax*4]; ^ret */
		{ CODE("\x89\xd0\xc1\xe8\x04\x83\xe0\x0f\x8b\x04\x83\xc3"), 11, 8,
		  .registers = { [RBX] = P, [RDX] = 0xf35 }, .kind = ADDR_EXACT,
		  .address = P + 12 },
		/* mov eax,edx; cdqe; !mov eax,[rbx+rax*4]; ^ret */
		{ CODE("\x89\xd0\x48\x98\x8b\x04\x83\xc3"), 7, 4,
		  .registers = { [RBX] = P, [RDX] = 0xffffffff }, .kind = ADDR_EXACT,
		  .address = P - 4 },
		/* mov rax,rbx; cmp rcx,rdx; cmovl rax,rsi; !mov rax,[rax]; ^ret */
		{ CODE("\x48\x89\xd8\x48\x39\xd1\x48\x0f\x4c\xc6\x48\x8b\x00\xc3"), 13, 10,
		  .registers = { [RBX] = 8, [RSI] = P, [RDX] = 1 },
		  .flags = BIT(FLAG_SIGN) | BIT(FLAG_BELOW), .kind = ADDR_EXACT, .address = P },
		/* movzx eax,dh; !mov eax,[rbx+rax*4]; ^ret */
		{ CODE("\x0f\xb6\xc6\x8b\x04\x83\xc3"), 6, 3,
		  .registers = { [RBX] = P, [RDX] = 0x102 }, .kind = ADDR_BASE_ONLY, .address = P },
		/* mov rax,rbx; mov ebx,1; !mov rax,[rax]; ^ret */
		{ CODE("\x48\x89\xd8\xbb\x01\x00\x00\x00\x48\x8b\x00\xc3"), 11, 8,
		  .registers = { [RBX] = 1 } },
		/* mov rax,rbx; call rdx; !mov rax,[rax]; ^ret */
		{ CODE("\x48\x89\xd8\xff\xd2\x48\x8b\x00\xc3"), 8, 5, .registers = { [RBX] = P } },
		/* mov rax,rbx; jp 1f; mov rax,rdx; 1: add ecx,1; !mov rax,[rax]; ^ret */
		{ CODE("\x48\x89\xd8\x7a\x03\x48\x89\xd0\x83\xc1\x01\x48\x8b\x00\xc3"), 14, 11,
		  .registers = { [RBX] = P, [RCX] = 5, [RDX] = P + 64 } },
	};
	check(samples, ARRAY_LEN(samples));
}

TEST(flags_and_registers_rule_predecessors_out)
{
	static const struct sample samples[] = {
		/* je 1f; !mov rax,[rbx]; 1: ^ret */
		{ CODE("\x74\x03\x48\x8b\x03\xc3"), 5, 2, .registers = { [RBX] = P },
		  .kind = ADDR_EXACT, .address = P },
		/* !je 1f; mov rax,[rbx]; 1: ^ret */
		{ CODE("\x74\x03\x48\x8b\x03\xc3"), 5, 0, .flags = BIT(FLAG_ZERO) },
		/* je 1f; add eax,[rbx]; 1: ^ret */
		{ CODE("\x74\x02\x03\x03\xc3"), 4, UNCLEAR, .flags = BIT(FLAG_ZERO) },
		/* !je 1f; mov eax,1; 1: ^ret */
		{ CODE("\x74\x05\xb8\x01\x00\x00\x00\xc3"), 7, 0, .registers = { [RAX] = 2 },
		  .flags = BIT(FLAG_ZERO) },
		/* !mov rax,[rbx]; 1: ^ret; xor ecx,ecx; jmp 1b */
		{ CODE("\x48\x8b\x03\xc3\x31\xc9\xeb\xfb"), 3, 0,
		  .registers = { [RBX] = P, [RCX] = 1 }, .kind = ADDR_EXACT, .address = P },
		/* !jmp 1f; nop; nop; 1: ^ret */
		{ CODE("\xeb\x02\x90\x90\xc3"), 4, 0, .kind = ADDR_NONE },
		/* call rdx; ^ret */
		{ CODE("\xff\xd2\xc3"), 2, UNCLEAR, .kind = ADDR_NONE },
		/* 1: ^cmp [rbx],eax; jne 1b */
		{ CODE("\x39\x03\x75\xfc"), 0, UNCLEAR, .registers = { [RBX] = P } },
		/* jmp rdx; mov rax,[rbx]; ^ret */
		{ CODE("\xff\xe2\x48\x8b\x03\xc3"), 5, UNCLEAR,
		  .registers = { [RBX] = P, [RDX] = BIAS + START + 5 } },
	};
	check(samples, ARRAY_LEN(samples));
}

TEST(a_branch_charges_the_load_of_its_comparison)
{
	static const struct sample samples[] = {
		/* !cmp [rbx],eax; jne 1f; ^ret; 1: ret */
		{ CODE("\x39\x03\x75\x01\xc3\xc3"), 4, 0, .registers = { [RBX] = P },
		  .flags = BIT(FLAG_ZERO), .kind = ADDR_EXACT, .address = P },
		/* !cmp [rbx],eax; jne 1f; ret; 1: ^ret */
		{ CODE("\x39\x03\x75\x01\xc3\xc3"), 5, 0, .registers = { [RBX] = P },
		  .kind = ADDR_EXACT, .address = P },
		/* mov eax,[rbx]; !jne 1f; ^ret; 1: ret */
		{ CODE("\x8b\x03\x75\x01\xc3\xc3"), 4, 2, .registers = { [RBX] = P },
		  .flags = BIT(FLAG_ZERO) },
		/* jp 1f; cmp [rbx],eax; 1: jne 2f; ^ret; 2: ret */
		{ CODE("\x7a\x02\x39\x03\x75\x01\xc3\xc3"), 6, UNCLEAR, .registers = { [RBX] = P },
		  .flags = BIT(FLAG_ZERO) | BIT(FLAG_PARITY) },
	};
	check(samples, ARRAY_LEN(samples));
}

TEST(only_a_loop_has_a_next_node)
{
	static const struct sample samples[] = {
		/* 1: !mov rax,[rax+8]; ^test rax,rax; jne 1b */
		{ CODE("\x48\x8b\x40\x08\x48\x85\xc0\x75\xf7"), 4, 0, .registers = { [RAX] = P },
		  .kind = ADDR_NEXT_NODE, .address = P + 8 },
		/* 1: !mov rax,[rax+8]; ^test rax,rax; jne 1b */
		{ CODE("\x48\x8b\x40\x08\x48\x85\xc0\x75\xf7"), 4, 0, .kind = ADDR_NONE },
		/* 1: !mov rax,[rax]; ^mov rax,[rax]; jmp 1b */
		{ CODE("\x48\x8b\x00\x48\x8b\x00\xeb\xf8"), 3, 0, .registers = { [RAX] = P },
		  .kind = ADDR_NEXT_NODE, .address = P },
		/* 1: mov rax,[rbp-8]; !mov rax,[rax]; ^mov [rbp-8],rax; jmp 1b */
		{ CODE("\x48\x8b\x45\xf8\x48\x8b\x00\x48\x89\x45\xf8\xeb\xf3"), 7, 4,
		  .registers = { [RAX] = P }, .kind = ADDR_NEXT_NODE, .address = P },
		/* 1: mov rax,[rbx]; !mov rax,[rax+8]; ^add rbx,8; jmp 1b */
		{ CODE("\x48\x8b\x03\x48\x8b\x40\x08\x48\x83\xc3\x08\xeb\xf3"), 7, 3,
		  .registers = { [RAX] = P } },
		/* !mov rax,[rax+8]; ^ret */
		{ CODE("\x48\x8b\x40\x08\xc3"), 4, 0, .registers = { [RAX] = P } },
	};
	check(samples, ARRAY_LEN(samples));
}

TEST(a_base_is_never_an_index)
{
	static const struct sample samples[] = {
		/* 1: !mov rax,[rbx+rax*8]; ^jmp 1b */
		{ CODE("\x48\x8b\x04\xc3\xeb\xfa"), 4, 0, .registers = { [RAX] = 7, [RBX] = P },
		  .kind = ADDR_BASE_ONLY, .address = P },
		/* !mov rax,[rax+rbx]; ^ret */
		{ CODE("\x48\x8b\x04\x18\xc3"), 4, 0, .registers = { [RBX] = P },
		  .kind = ADDR_BASE_ONLY, .address = P },
		/* !mov rax,[rax+rbx]; ^ret */
		{ CODE("\x48\x8b\x04\x18\xc3"), 4, 0, .registers = { [RBX] = 1 << 24 } },
		/* !mov rax,[rax+rbx*8]; ^ret */
		{ CODE("\x48\x8b\x04\xd8\xc3"), 4, 0, .registers = { [RBX] = P } },
		/* !mov eax,[rax*4+0x601000]; ^ret */
		{ CODE("\x8b\x04\x85\x00\x10\x60\x00\xc3"), 7, 0, .kind = ADDR_BASE_ONLY,
		  .address = 0x601000 },
		/* mov eax,[rdx]; shl rax,6; add rax,rbx; !mov rax,[rax+8]; ^ret */
		{ CODE("\x8b\x02\x48\xc1\xe0\x06\x48\x01\xd8\x48\x8b\x40\x08\xc3"), 13, 9,
		  .registers = { [RBX] = P }, .kind = ADDR_BASE_ONLY, .address = P },
		/* !vpgatherdd zmm0{k1},[rbx+zmm17*4]; ^ret */
		{ CODE("\x62\xf2\x7d\x41\x90\x04\x8b\xc3"), 7, 0, .registers = { [RBX] = P },
		  .kind = ADDR_BASE_ONLY, .address = P },
		/* !vpscatterqq [rbx+zmm1*8]{k1},zmm2; ^ret */
		{ CODE("\x62\xf2\xfd\x49\xa1\x14\xcb\xc3"), 7, 0, .registers = { [RBX] = P },
		  .kind = ADDR_BASE_ONLY, .address = P },
		/* !vpgatherqq zmm0{k1},[zmm1*1+8]; ^ret */
		{ CODE("\x62\xf2\xfd\x49\x91\x04\x0d\x08\x00\x00\x00\xc3"), 11, 0,
		  .registers = { [RAX] = P, [RDX] = P } },
	};
	check(samples, ARRAY_LEN(samples));
}

/* AVX-512 scales a short displacement by the size of the access. */
TEST(an_instruction_that_faults_has_its_own_access)
{
	static const struct {
		const char *bytes;
		size_t length;
		uint64_t address, size;
		bool read, written, locked;
	} cases[] = {
		/* vmovdqu64 zmm17,[rbx+128] */
		{ CODE("\x62\xe1\xfe\x48\x6f\x4b\x02"), P + 128, 64, .read = true },
		/* vaddps zmm0,zmm31,[rbx-4096] */
		{ CODE("\x62\xf1\x04\x40\x58\x43\xc0"), P - 4096, 64, .read = true },
		/* vaddpd zmm0{k1}{z},zmm1,[rbx+16]{1to8} */
		{ CODE("\x62\xf1\xf5\xd9\x58\x43\x02"), P + 16, 8, .read = true },
		/* vpternlogd zmm0{k2},zmm1,[rbx+64],0x96 */
		{ CODE("\x62\xf3\x75\x4a\x25\x43\x01\x96"), P + 64, 64, .read = true },
		/* vmovdqu8 [rbx+32]{k1},ymm20 */
		{ CODE("\x62\xe1\x7f\x29\x7f\x63\x01"), P + 32, 32, .written = true },
		/* vpmovzxbd zmm0,[rbx+48] */
		{ CODE("\x62\xf2\x7d\x48\x31\x43\x03"), P + 48, 16, .read = true },
		/* vpcompressd [rbx+4]{k1},zmm3 */
		{ CODE("\x62\xf2\x7d\x49\x8b\x5b\x01"), P + 4, 64, .written = true },
		/* vpcmpeqb k1,zmm16,[rbx+64] */
		{ CODE("\x62\xf1\x7d\x40\x74\x4b\x01"), P + 64, 64, .read = true },
		/* lock add [rbx],eax */
		{ CODE("\xf0\x01\x03"), P, 4, .read = true, .written = true, .locked = true },
		/* xchg [rbx],rax */
		{ CODE("\x48\x87\x03"), P, 8, .read = true, .written = true, .locked = true },
		/* add [rbx],ax */
		{ CODE("\x66\x01\x03"), P, 2, .read = true, .written = true },
		/* call rax */
		{ CODE("\xff\xd0"), STACK - 8, 8, .written = true },
		/* call [rbx] */
		{ CODE("\xff\x13"), P, 8, .read = true },
		/* ret */
		{ CODE("\xc3"), STACK, 8, .read = true },
		/* push rbx */
		{ CODE("\x53"), STACK - 8, 8, .written = true },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct sample sample = { cases[i].bytes, cases[i].length,
					 .registers = { [RBX] = P, [RSP] = STACK } };
		struct graph graph;
		struct sampled_state registers;
		const struct graph_node *node = prepare(&sample, &graph, &registers);
		struct culprit found = culprit_itself(graph_instruction(&graph, node), &registers);
		const struct operand *memory = insn_access(found.instruction);
		assert_present(memory);
		assert_int_equal(found.kind, ADDR_EXACT);
		assert_int_equal(found.address, cases[i].address);
		assert_int_equal(memory->size, cases[i].size);
		assert_int_equal(memory->read, cases[i].read);
		assert_int_equal(memory->written, cases[i].written);
		assert_int_equal(found.instruction->locked, cases[i].locked);
		graph_deinit(&graph);
	}
}

/* Few values for the first bytes, so that the same heads come again with other tails. */
static void outlines_agree_with_instructions(void **state UNUSED)
{
	need_zydis();
	static const uint8_t common[] = { 0x0f, 0x48, 0x66, 0x67, 0x8d, 0x8b, 0xff, 0x24, 0x04,
					  0xc5, 0x05, 0xe8, 0xe9, 0x74, 0x84, 0xc7, 0xf8, 0xf7 };
	uint8_t bytes[1 << 16];
	uint64_t chance = 1;
	for (size_t i = 0; i < sizeof(bytes); i++) {
		chance = chance * 6364136223846793005 + 1;
		bytes[i] = chance >> 62 ? common[(chance >> 32) % ARRAY_LEN(common)] : chance >> 40;
	}
	struct disassembly function = { 0 };
	assert_ok(disassemble_bytes(&x86_64_instructions, bytes, sizeof(bytes), START, &function));
	SCOPED(graph_deinit) struct graph graph;
	graph_init(&graph, &function, NULL);
	vec_for_each(node, &graph.nodes) {
		const struct insn *whole = graph_instruction(&graph, node);
		const struct operand *memory = insn_memory(whole);
		assert_int_equal(node->length, whole->length);
		assert_int_equal(node->target, whole->target);
		assert_int_equal(node->kind, whole->kind == INSN_DIVIDE ? INSN_OTHER : whole->kind);
		if ((memory && memory->base == REGISTER_NONE && memory->scale == 8) ||
		    (whole->kind == INSN_ADDRESS && whole->operands[1].base == REGISTER_PC))
			assert_true(node->may_name_table);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_address_follows_from_the_registers),
		cmocka_unit_test(outlines_agree_with_instructions),
		cmocka_unit_test(stacks_and_strings_have_moved_on),
		cmocka_unit_test(an_overwritten_register_is_worked_out),
		cmocka_unit_test(flags_and_registers_rule_predecessors_out),
		cmocka_unit_test(a_branch_charges_the_load_of_its_comparison),
		cmocka_unit_test(only_a_loop_has_a_next_node),
		cmocka_unit_test(a_base_is_never_an_index),
		cmocka_unit_test(an_instruction_that_faults_has_its_own_access),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
