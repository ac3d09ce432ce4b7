/* arm64's instructions: the descriptor, and the branches and system instructions. */
#include <inttypes.h>

#include "decode/arch/arch.h"
#include "decode/arch/arm64_decoder.h"

enum { LENGTH = 4 };

/* By the procedure call standard: x0 to x7; and x19 to x29, sp and v8 to v15. */
#define ARGUMENTS 0xffULL
#define PRESERVED (0x7ffULL << 19 | BIT(A64_SP) | 0xffULL << (REGISTER_VECTOR0 + 8))

static bool add_target(struct a64 *d, int64_t words)
{
	d->insn->target = d->insn->vaddr + words * LENGTH;
	a64_immediate(d, words * LENGTH);
	a64_print(d, "0x%" PRIx64, d->insn->target);
	return true;
}

static bool branch(struct a64 *d)
{
	bool links = a64_bit(d, 31);
	a64_name(d, links ? INSN_CALL : INSN_JUMP, links ? "bl" : "b");
	return add_target(d, a64_signed(d, 0, 26));
}

static bool branch_on_flags(struct a64 *d)
{
	enum { ALWAYS = 14 };
	unsigned condition = a64_bits(d, 0, 4);
	a64_name(d, condition >= ALWAYS ? INSN_JUMP : INSN_CONDITIONAL_JUMP, "%s.%s",
		 a64_bit(d, 4) ? "bc" : "b", a64_conditions[condition]);
	a64_condition(d, condition);
	return add_target(d, a64_signed(d, 5, 19));
}

static bool branch_on_register(struct a64 *d)
{
	bool tests_bit = a64_bit(d, 25);
	a64_name(d, INSN_CONDITIONAL_JUMP, "%s%s", tests_bit ? "tb" : "cb",
		 a64_bit(d, 24) ? "nz" : "z");
	a64_general(d, a64_number(d, A64_RD), a64_width(d), A64_READ);
	d->insn->condition = tests_bit ? CONDITION_BIT_CLEAR : CONDITION_REGISTER_ZERO;
	d->insn->negated = a64_bit(d, 24);
	if (tests_bit) {
		unsigned bit = a64_bit(d, 31) << 5 | a64_bits(d, 19, 5);
		a64_immediate(d, bit);
		a64_print(d, "#%u", bit);
	}
	return add_target(d, a64_signed(d, 5, tests_bit ? 14 : 19));
}

static bool branch_to_register(struct a64 *d)
{
	static const char *const names[] = { "br", "blr", "ret" };
	static const enum insn_kind kinds[] = { INSN_JUMP, INSN_CALL, INSN_RETURN };
	unsigned op = a64_bits(d, 21, 2), target = a64_number(d, A64_RN);
	unsigned modifier = a64_number(d, A64_RD);
	bool authenticates = a64_bit(d, 11), has_modifier = a64_bit(d, 24);
	if (op >= ARRAY_LEN(names))
		return false;
	bool returns = kinds[op] == INSN_RETURN;
	if (!authenticates) {
		a64_name(d, kinds[op], "%s", names[op]);
		if (returns && target == A64_LR)
			a64_use(d, BIT(A64_LR), A64_READ);
		else
			a64_general(d, target, 8, A64_READ);
		return !has_modifier && !a64_bit(d, 10) && !modifier;
	}
	a64_name(d, kinds[op], "%sa%c%s", names[op], "ab"[a64_bit(d, 10)],
		 returns || has_modifier ? "" : "z");
	if (returns) {
		a64_use(d, BIT(A64_LR) | BIT(A64_SP), A64_READ);
		return !has_modifier && target == A64_ZR && modifier == A64_ZR;
	}
	a64_general(d, target, 8, A64_READ)->opaque = true;
	if (has_modifier)
		a64_general(d, modifier, 8, A64_READ | A64_OR_SP);
	return has_modifier || modifier == A64_ZR;
}

/* Linux takes the call's number in x8 and six arguments, and changes only x0. */
static bool system_call(struct a64 *d)
{
	a64_name(d, INSN_SYSTEM_CALL, "svc");
	a64_print(d, "#0x%x", a64_bits(d, 5, 16));
	a64_use(d, 0x3f | BIT(8) | BIT(REGISTER_OTHER), A64_READ);
	a64_use(d, BIT(0), A64_WRITE);
	return true;
}

static bool breakpoint(struct a64 *d)
{
	a64_name(d, INSN_TRAP, a64_bit(d, 21) ? "brk" : "hlt");
	a64_print(d, "#0x%x", a64_bits(d, 5, 16));
	return true;
}

static bool undefined(struct a64 *d)
{
	a64_name(d, INSN_TRAP, "udf #%u", d->word);
	return true;
}

static bool hint(struct a64 *d)
{
	static const struct {
		const char *name;
		enum insn_kind kind;
		uint64_t changes;
	} hints[] = {
		[0] = { "nop", INSN_NOP, 0 },
		[1] = { "yield", INSN_OTHER, 0 },
		[2] = { "wfe", INSN_OTHER, 0 },
		[7] = { "xpaclri", INSN_OTHER, BIT(A64_LR) },
		[25] = { "paciasp", INSN_OTHER, BIT(A64_LR) },
		[27] = { "pacibsp", INSN_OTHER, BIT(A64_LR) },
		[29] = { "autiasp", INSN_OTHER, BIT(A64_LR) },
		[31] = { "autibsp", INSN_OTHER, BIT(A64_LR) },
		[32] = { "bti", INSN_NOP, 0 },
		[34] = { "bti c", INSN_NOP, 0 },
		[36] = { "bti j", INSN_NOP, 0 },
		[38] = { "bti jc", INSN_NOP, 0 },
	};
	unsigned number = a64_bits(d, 5, 7);
	if (number < ARRAY_LEN(hints) && hints[number].name) {
		a64_name(d, hints[number].kind, "%s", hints[number].name);
		a64_use(d, hints[number].changes, A64_READ | A64_WRITE);
	} else {
		a64_nameless(d, INSN_OTHER);
		a64_use(d, BIT(16) | BIT(17) | BIT(A64_LR), A64_READ | A64_WRITE);
	}
	return true;
}

static bool barrier(struct a64 *d)
{
	static const char *const domains[] = { "osh", "nsh", "ish", "" };
	static const char *const accesses[] = { NULL, "ld", "st", "" };
	enum { DSB, DMB, ISB, FULL = 15 };
	unsigned op = a64_bits(d, 5, 2), option = a64_bits(d, 8, 4);
	if (op == ISB && option == FULL)
		a64_name(d, INSN_OTHER, "isb");
	else if (op < ISB && accesses[option & 3])
		a64_name(d, INSN_OTHER, "%s %s%s", op == DMB ? "dmb" : "dsb", domains[option >> 2],
			 option == FULL ? "sy" : accesses[option & 3]);
	else
		return false;
	return true;
}

/* It clears the block round the address, whose size only the CPU knows. */
static bool zero_block(struct a64 *d)
{
	unsigned number = a64_number(d, A64_RD);
	a64_name(d, INSN_OTHER, "dc zva, ");
	a64_append_general(d, number, 8, 0);
	a64_memory(d, number, 0, A64_WRITE);
	return number != A64_ZR;
}

static bool read_thread_pointer(struct a64 *d)
{
	a64_name(d, INSN_OTHER, "mrs");
	a64_general(d, a64_number(d, A64_RD), 8, A64_WRITE);
	a64_print(d, "tpidr_el0");
	a64_use(d, BIT(REGISTER_OTHER), A64_READ);
	return true;
}

static bool other_system(struct a64 *d)
{
	a64_nameless(d, INSN_OTHER);
	a64_use(d, a64_general_in(d, A64_RD, 0), a64_bit(d, 21) ? A64_WRITE : A64_READ);
	a64_use(d, BIT(REGISTER_FLAGS) | BIT(REGISTER_OTHER), A64_READ | A64_WRITE);
	return true;
}

/* Calls of the hypervisor or the firmware, and the matrix extension. */
static bool anything(struct a64 *d)
{
	a64_nameless(d, INSN_OTHER);
	a64_use(d, BIT(A64_SP), A64_READ);
	a64_use(d, (A64_GENERAL & ~BIT(A64_SP)) | A64_VECTORS | BIT(REGISTER_FLAGS),
		A64_READ | A64_WRITE);
	return true;
}

static bool unallocated(struct a64 *d)
{
	a64_nameless(d, INSN_INVALID);
	return true;
}

static const struct a64_class control_classes[] = {
	{ 0x7c000000, 0x14000000, branch },
	{ 0xff000000, 0x54000000, branch_on_flags },
	{ 0x7c000000, 0x34000000, branch_on_register },
	{ 0xfe9ff000, 0xd61f0000, branch_to_register },
	{ 0xffe0001f, 0xd4000001, system_call },
	{ 0xffe0001f, 0xd4200000, breakpoint },
	{ 0xffe0001f, 0xd4400000, breakpoint },
	{ 0xffff0000, 0x00000000, undefined },
	{ 0xfffff01f, 0xd503201f, hint },
	{ 0xfffff09f, 0xd503309f, barrier },
	{ 0xffffffe0, 0xd50b7420, zero_block },
	{ 0xffffffe0, 0xd53bd040, read_thread_pointer },
	{ 0xffc00000, 0xd5000000, other_system },
	{ 0xffe0001e, 0xd4000002, anything },
	{ 0x9e000000, 0x80000000, anything },
	{ 0, 0, unallocated },
};

static const struct a64_class *classes_of(uint32_t word)
{
	unsigned group = bit_field(word, 25, 4);
	if (group == 2)
		return a64_sve_classes;
	if ((group & 5) == 4)
		return a64_memory_classes;
	if ((group & 7) == 7)
		return a64_vector_classes;
	return (group & 14) == 8 || (group & 7) == 5 ? a64_integer_classes : control_classes;
}

/* Instructions are little-endian even where data is not. */
static bool run(const uint8_t *bytes, size_t size, struct insn *instruction, struct buffer *text)
{
	if (size < LENGTH)
		return false;
	uint32_t word = bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
	size_t start = text ? text->len : 0;
	for (const struct a64_class *row = classes_of(word);; row++) {
		if ((word & row->mask) != row->value)
			continue;
		*instruction = (struct insn){ .vaddr = instruction->vaddr, .length = LENGTH };
		if (text)
			text->len = start;
		if (row->decode(&(struct a64){ .word = word, .insn = instruction, .text = text }))
			return true;
	}
}

static bool decode(const void *bytes, size_t size, struct insn *instruction)
{
	if (!run(bytes, size, instruction, NULL))
		return false;
	if (instruction->kind == INSN_CALL)
		instruction->writes = ~(PRESERVED | BIT(REGISTER_PC));
	return instruction->kind != INSN_INVALID;
}

static bool put_text(const void *bytes, size_t size, uint64_t vaddr, struct buffer *out)
{
	return run(bytes, size, &(struct insn){ .vaddr = vaddr }, out);
}

const struct instruction_set arm64_instructions = {
	.decode = decode,
	.put_text = put_text,
	.shortest = LENGTH,
	.longest = LENGTH,
	.stack_pointer = A64_SP,
	.frame_pointer = A64_FP,
	.result_register = 0,
	.argument_registers = ARGUMENTS,
	.builds_addresses = true,
	/* The kernel's <asm/perf_regs.h>: x0 to x30, sp and pc. It gives no flags. */
	.sampled_mask = BIT(33) - 1,
	.sampled_registers = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,	   10,
			       11, 12, 13, 14, 15, 16, 17, 18, 19, 20,	   21,
			       22, 23, 24, 25, 26, 27, 28, 29, 30, A64_SP, REGISTER_PC },
	.address_tag = 0xffULL << 56,
	.system_call_length = LENGTH,
};
