/* A64's data processing on general registers. The text uses the usual aliases, such as `cmp`. */
#include <inttypes.h>

#include "decode/arch/arm64_decoder.h"

enum { LSL, LSR, ASR, ROR };
static const char *const shifts[] = { "lsl", "lsr", "asr", "ror" };

static bool is_zero(const struct a64 *d, unsigned field)
{
	return a64_number(d, field) == A64_ZR;
}

static struct operand *result(struct a64 *d, unsigned use)
{
	return a64_general(d, a64_number(d, A64_RD), a64_width(d), A64_WRITE | use);
}

static struct operand *source(struct a64 *d, unsigned field, unsigned use)
{
	return a64_general(d, a64_number(d, field), a64_width(d), A64_READ | use);
}

static void add_constant(struct a64 *d, uint64_t value)
{
	bool wide = a64_width(d) == 8;
	a64_immediate(d, wide ? (int64_t)value : (int32_t)value);
	a64_print(d, "#0x%" PRIx64, wide ? value : (uint32_t)value);
}

static void add_count(struct a64 *d, unsigned count)
{
	a64_immediate(d, count);
	a64_print(d, "#%u", count);
}

static bool pc_relative(struct a64 *d)
{
	bool of_page = a64_bit(d, 31);
	uint64_t offset = a64_signed(d, 5, 19) * 4 + a64_bits(d, 29, 2), pc = d->insn->vaddr;
	uint64_t address = of_page ? ((pc >> 12) + offset) << 12 : pc + offset;
	a64_name(d, INSN_ADDRESS, of_page ? "adrp" : "adr");
	a64_general(d, a64_number(d, A64_RD), 8, A64_WRITE);
	a64_memory(d, REGISTER_PC, 0, 0)->value = (int64_t)address;
	a64_print(d, "0x%" PRIx64, address);
	return true;
}

/* All of an addition or subtraction but its last operand. */
static void start_sum(struct a64 *d, unsigned or_sp)
{
	bool subtracts = a64_bit(d, 30), sets_flags = a64_bit(d, 29);
	a64_use(d, sets_flags ? BIT(REGISTER_FLAGS) : 0, A64_WRITE);
	if (sets_flags && is_zero(d, A64_RD)) {
		a64_name(d, subtracts ? INSN_COMPARE : INSN_OTHER, subtracts ? "cmp" : "cmn");
	} else {
		bool negates = subtracts && !or_sp && is_zero(d, A64_RN);
		a64_name(d, subtracts ? INSN_SUB : INSN_ADD, "%s%s",
			 negates     ? "neg"
			 : subtracts ? "sub"
				     : "add",
			 sets_flags ? "s" : "");
		result(d, sets_flags ? 0 : or_sp);
		if (negates) {
			a64_immediate(d, 0);
			return;
		}
	}
	source(d, A64_RN, or_sp);
}

static bool move_stack_pointer(struct a64 *d)
{
	a64_name(d, INSN_MOVE, "mov");
	result(d, A64_OR_SP);
	source(d, A64_RN, A64_OR_SP);
	return is_zero(d, A64_RD) || is_zero(d, A64_RN);
}

static bool add_immediate(struct a64 *d)
{
	start_sum(d, A64_OR_SP);
	a64_immediate(d, a64_bits(d, 10, 12) << (a64_bit(d, 22) ? 12 : 0));
	a64_print(d, "#0x%x%s", a64_bits(d, 10, 12), a64_bit(d, 22) ? ", lsl #12" : "");
	return true;
}

static bool add_shifted_source(struct a64 *d)
{
	unsigned type = a64_bits(d, 22, 2), count = a64_bits(d, 10, 6);
	struct operand *operand = source(d, A64_RM, 0);
	if (type == LSL)
		operand->shift = count;
	else
		operand->opaque = true;
	if (type != LSL || count)
		a64_print(d, "%s #%u", shifts[type], count);
	return count < a64_width(d) * 8;
}

static bool add_shifted(struct a64 *d)
{
	start_sum(d, 0);
	return add_shifted_source(d) && a64_bits(d, 22, 2) != ROR;
}

static bool add_extended(struct a64 *d)
{
	unsigned log_size = a64_bits(d, 13, 2), count = a64_bits(d, 10, 3);
	bool is_signed = a64_bit(d, 15);
	start_sum(d, A64_OR_SP);
	struct operand *operand =
		a64_general(d, a64_number(d, A64_RM), log_size == 3 ? a64_width(d) : 4, A64_READ);
	operand->size = MIN(operand->size, 1U << log_size);
	operand->is_signed = is_signed;
	operand->shift = count;
	bool has_sp = is_zero(d, A64_RN) || (is_zero(d, A64_RD) && !a64_bit(d, 29));
	if (!has_sp || is_signed || BIT(log_size) != a64_width(d))
		a64_print(d, "%cxt%c", "us"[is_signed], "bhwx"[log_size]);
	else if (count)
		a64_print(d, "lsl");
	if (count)
		a64_append(d, " #%u", count);
	return count <= 4;
}

static bool add_with_carry(struct a64 *d)
{
	bool sets_flags = a64_bit(d, 29);
	a64_name(d, INSN_OTHER, "%s%s", a64_bit(d, 30) ? "sbc" : "adc", sets_flags ? "s" : "");
	a64_use(d, BIT(REGISTER_FLAGS), A64_READ | (sets_flags ? A64_WRITE : 0));
	result(d, 0);
	source(d, A64_RN, 0);
	source(d, A64_RM, 0);
	return true;
}

/* All of a logical operation but its last operand. */
static void start_logic(struct a64 *d, bool inverts, bool may_move, unsigned or_sp)
{
	enum { AND, ORR, EOR, ANDS };
	static const char *const names[][4] = { { "and", "orr", "eor", "ands" },
						{ "bic", "orn", "eon", "bics" } };
	static const enum insn_kind kinds[] = { INSN_AND, INSN_OR, INSN_XOR, INSN_AND };
	unsigned op = a64_bits(d, 29, 2);
	a64_use(d, op == ANDS ? BIT(REGISTER_FLAGS) : 0, A64_WRITE);
	if (op == ORR && is_zero(d, A64_RN) && (inverts || may_move)) {
		a64_name(d, inverts ? INSN_OTHER : INSN_MOVE, inverts ? "mvn" : "mov");
		result(d, or_sp);
		return;
	}
	if (op == ANDS && is_zero(d, A64_RD) && !inverts) {
		a64_name(d, INSN_TEST, "tst");
	} else {
		a64_name(d, inverts || is_zero(d, A64_RN) ? INSN_OTHER : kinds[op], "%s",
			 names[inverts][op]);
		result(d, op == ANDS ? 0 : or_sp);
	}
	source(d, A64_RN, 0);
}

/* The constant is a run of ones, rotated within an element that is then repeated. */
static bool logic_immediate(struct a64 *d)
{
	unsigned marks = a64_bit(d, 22) << 6 | (a64_bits(d, 10, 6) ^ 63);
	unsigned size = BIT(31 - __builtin_clz(marks | 1));
	unsigned ones = a64_bits(d, 10, 6) % size + 1, rotation = a64_bits(d, 16, 6) % size;
	if (ones == size || size > a64_width(d) * 8)
		return false;
	uint64_t value = BIT(ones) - 1;
	for (; size < 64; size *= 2)
		value |= value << size;
	start_logic(d, false, true, A64_OR_SP);
	add_constant(d, value >> rotation | value << (-rotation & 63));
	return true;
}

static bool logic_shifted(struct a64 *d)
{
	start_logic(d, a64_bit(d, 21), !a64_bits(d, 22, 2) && !a64_bits(d, 10, 6), 0);
	return add_shifted_source(d);
}

static bool move_wide(struct a64 *d)
{
	enum { MOVN, MOVZ = 2, MOVK };
	unsigned op = a64_bits(d, 29, 2), shift = a64_bits(d, 21, 2) * 16;
	uint64_t value = (uint64_t)a64_bits(d, 5, 16) << shift;
	if (op == MOVK) {
		a64_name(d, INSN_OTHER, "movk");
		result(d, A64_READ);
		a64_print(d, "#0x%x", a64_bits(d, 5, 16));
		if (shift)
			a64_print(d, "lsl #%u", shift);
	} else {
		a64_name(d, INSN_MOVE, "mov");
		result(d, 0);
		add_constant(d, op == MOVN ? ~value : value);
	}
	return op != 1 && shift < a64_width(d) * 8;
}

static bool is_valid_bitfield(const struct a64 *d)
{
	return a64_bit(d, 22) == a64_bit(d, 31) &&
	       MAX(a64_bits(d, 10, 6), a64_bits(d, 16, 6)) < a64_width(d) * 8;
}

static bool extend(struct a64 *d)
{
	unsigned bits = a64_bits(d, 10, 6) + 1;
	bool is_signed = !a64_bit(d, 30);
	if (!is_valid_bitfield(d) || bits >= a64_width(d) * 8 || (bits != 8 && bits % 16) ||
	    bits == 48 || (!is_signed && a64_width(d) == 8))
		return false;
	a64_name(d, INSN_MOVE, "%cxt%c", "us"[is_signed], "bhw"[bits / 16]);
	result(d, 0);
	struct operand *operand = a64_general(d, a64_number(d, A64_RN), 4, A64_READ);
	operand->size = bits / 8;
	operand->is_signed = is_signed;
	return true;
}

/* It takes bits `first` to `last` down to bit 0, or else those up to `last` to the left. */
static bool bitfield(struct a64 *d)
{
	enum { SIGNED, INSERT, UNSIGNED };
	unsigned op = a64_bits(d, 29, 2), first = a64_bits(d, 16, 6), last = a64_bits(d, 10, 6);
	unsigned width = a64_width(d) * 8;
	if (op > UNSIGNED || !is_valid_bitfield(d))
		return false;
	bool left = last < first;
	bool is_shift =
		left ? op == UNSIGNED && last + 1 == first : op != INSERT && last + 1 == width;
	if (op == INSERT)
		a64_name(d, INSN_OTHER, left ? "bfi" : "bfxil");
	else if (left)
		a64_name(d, INSN_SHIFT_LEFT, is_shift ? "lsl" : op == SIGNED ? "sbfiz" : "ubfiz");
	else if (is_shift)
		a64_name(d, INSN_SHIFT_RIGHT, op == SIGNED ? "asr" : "lsr");
	else
		a64_name(d, INSN_SHIFT_RIGHT, op == SIGNED ? "sbfx" : "ubfx");
	result(d, op == INSERT ? A64_READ : 0);
	struct operand *operand = source(d, A64_RN, 0);
	if (last == 7 || last == 15 || last == 31)
		operand->size = (last + 1) / 8;
	else
		operand->opaque = !is_shift;
	if (operand->opaque && op == UNSIGNED)
		operand->value = (int64_t)(UINT64_MAX >> (63 - last));
	operand->is_signed = op == SIGNED;
	add_count(d, left ? width - first : first);
	if (!is_shift)
		a64_print(d, "#%u", left ? last + 1 : last + 1 - first);
	return true;
}

static bool extract(struct a64 *d)
{
	bool rotates = a64_number(d, A64_RN) == a64_number(d, A64_RM);
	a64_name(d, INSN_OTHER, rotates ? "ror" : "extr");
	result(d, 0);
	source(d, A64_RN, 0);
	if (!rotates)
		source(d, A64_RM, 0);
	add_count(d, a64_bits(d, 10, 6));
	return a64_bit(d, 22) == a64_bit(d, 31) && a64_bits(d, 10, 6) < a64_width(d) * 8;
}

static bool conditional_compare(struct a64 *d)
{
	a64_name(d, INSN_OTHER, a64_bit(d, 30) ? "ccmp" : "ccmn");
	a64_use(d, BIT(REGISTER_FLAGS), A64_READ | A64_WRITE);
	source(d, A64_RN, 0);
	if (a64_bit(d, 11))
		add_constant(d, a64_number(d, A64_RM));
	else
		source(d, A64_RM, 0);
	a64_print(d, "#0x%x, %s", a64_bits(d, 0, 4), a64_conditions[a64_bits(d, 12, 4)]);
	return true;
}

static bool conditional_select(struct a64 *d)
{
	enum { CSEL, CSINC, CSINV, CSNEG, ALWAYS = 14 };
	/* By the number of sources that are shown. */
	static const char *const names[][4] = { { NULL, "cset", "csetm", NULL },
						{ NULL, "cinc", "cinv", "cneg" },
						{ "csel", "csinc", "csinv", "csneg" } };
	unsigned op = a64_bit(d, 30) << 1 | a64_bit(d, 10), condition = a64_bits(d, 12, 4);
	unsigned sources = 2;
	if (op != CSEL && condition < ALWAYS && a64_number(d, A64_RN) == a64_number(d, A64_RM))
		sources = op == CSNEG || !is_zero(d, A64_RN);
	a64_name(d, op == CSEL ? INSN_CONDITIONAL_MOVE : INSN_OTHER, "%s", names[sources][op]);
	a64_condition(d, condition);
	result(d, 0);
	for (unsigned i = 0; i < sources; i++)
		source(d, i ? A64_RM : A64_RN, 0);
	a64_print(d, "%s", a64_conditions[condition ^ (sources < 2)]);
	return true;
}

static bool divide_or_shift(struct a64 *d)
{
	static const enum insn_kind kinds[] = { INSN_SHIFT_LEFT, INSN_SHIFT_RIGHT, INSN_SHIFT_RIGHT,
						INSN_OTHER };
	unsigned op = a64_bits(d, 10, 2);
	bool divides = !a64_bit(d, 13);
	if (divides)
		a64_name(d, INSN_DIVIDE, op & 1 ? "sdiv" : "udiv");
	else
		a64_name(d, kinds[op], "%s", shifts[op]);
	result(d, 0);
	source(d, A64_RN, 0)->is_signed = divides ? op & 1 : op == ASR;
	source(d, A64_RM, 0);
	return true;
}

static bool one_source(struct a64 *d)
{
	static const char *const names[][8] = { { "rbit", "rev16", "rev", NULL, "clz", "cls" },
						{ "rbit", "rev16", "rev32", "rev", "clz", "cls" } };
	const char *name = names[a64_bit(d, 31)][a64_bits(d, 10, 3)];
	if (!name)
		return false;
	a64_name(d, INSN_OTHER, "%s", name);
	result(d, 0);
	source(d, A64_RN, 0);
	return true;
}

static bool multiply(struct a64 *d)
{
	static const char *const names[][2] = { { "mul", "mneg" }, { "madd", "msub" } };
	bool is_long = a64_bit(d, 21), is_signed = is_long && !a64_bit(d, 23);
	bool adds = !is_zero(d, A64_RA), negates = a64_bit(d, 15);
	enum insn_kind kind = adds ? INSN_MULTIPLY_ADD : INSN_MULTIPLY;
	a64_name(d, negates ? INSN_OTHER : kind,
		 is_signed ? "s%sl"
		 : is_long ? "u%sl"
			   : "%s",
		 names[adds][negates]);
	result(d, 0);
	for (unsigned i = 0; i < 2; i++)
		a64_general(d, a64_number(d, i ? A64_RM : A64_RN), is_long ? 4 : a64_width(d),
			    A64_READ)
			->is_signed = is_signed;
	if (adds)
		source(d, A64_RA, 0);
	return true;
}

static bool multiply_high(struct a64 *d)
{
	a64_name(d, INSN_OTHER, a64_bit(d, 23) ? "umulh" : "smulh");
	result(d, 0);
	source(d, A64_RN, 0);
	source(d, A64_RM, 0);
	return true;
}

/* Checksums, tags, pointer authentication and the like. */
static bool other(struct a64 *d)
{
	a64_nameless(d, INSN_OTHER);
	a64_use(d,
		a64_general_in(d, A64_RN, A64_OR_SP) | a64_general_in(d, A64_RM, A64_OR_SP) |
			a64_general_in(d, A64_RA, 0) | BIT(REGISTER_OTHER),
		A64_READ);
	a64_use(d, a64_general_in(d, A64_RD, A64_OR_SP) | BIT(REGISTER_FLAGS),
		A64_READ | A64_WRITE);
	return true;
}

const struct a64_class a64_integer_classes[] = {
	{ 0x1f000000, 0x10000000, pc_relative },
	{ 0x7ffffc00, 0x11000000, move_stack_pointer },
	{ 0x1f800000, 0x11000000, add_immediate },
	{ 0x1f800000, 0x12000000, logic_immediate },
	{ 0x1f800000, 0x12800000, move_wide },
	{ 0x3fbf0000, 0x13000000, extend },
	{ 0x1f800000, 0x13000000, bitfield },
	{ 0x7fa00000, 0x13800000, extract },
	{ 0x1f000000, 0x0a000000, logic_shifted },
	{ 0x1f200000, 0x0b000000, add_shifted },
	{ 0x1fe00000, 0x0b200000, add_extended },
	{ 0x1fe0fc00, 0x1a000000, add_with_carry },
	{ 0x3fe00410, 0x3a400000, conditional_compare },
	{ 0x3fe00800, 0x1a800000, conditional_select },
	{ 0x7fe0f800, 0x1ac00800, divide_or_shift },
	{ 0x7fe0f000, 0x1ac02000, divide_or_shift },
	{ 0x7fffe000, 0x5ac00000, one_source },
	{ 0x7fe00000, 0x1b000000, multiply },
	{ 0xff600000, 0x9b200000, multiply },
	{ 0xff60fc00, 0x9b407c00, multiply_high },
	{ 0, 0, other },
};
