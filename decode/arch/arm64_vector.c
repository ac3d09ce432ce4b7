/* A64's floating-point and SIMD arithmetic. What matters here is which instructions touch general
 * registers and which divide. The commonest have names too. */
#include "decode/arch/arm64_decoder.h"

/* Of a floating-point scalar, in bytes; 0 if there is no such type. */
static unsigned float_size(const struct a64 *d)
{
	return (const unsigned[]){ 4, 8, 0, 2 }[a64_bits(d, 22, 2)];
}

/* The result, and so many sources. */
static bool add_floats(struct a64 *d, unsigned sources)
{
	static const unsigned fields[] = { A64_RD, A64_RN, A64_RM, A64_RA };
	for (unsigned i = 0; i <= sources && float_size(d); i++)
		a64_scalar(d, a64_number(d, fields[i]), float_size(d), i ? A64_READ : A64_WRITE);
	return float_size(d);
}

static bool float_one_source(struct a64 *d)
{
	enum { FMOV, FSQRT = 3 };
	static const char *const names[] = { "fmov", "fabs", "fneg", "fsqrt" };
	unsigned op = a64_bits(d, 15, 2);
	a64_name(d,
		 op == FSQRT  ? INSN_DIVIDE
		 : op == FMOV ? INSN_MOVE
			      : INSN_OTHER,
		 "%s", names[op]);
	return add_floats(d, 1);
}

static bool float_two_sources(struct a64 *d)
{
	enum { FDIV = 1 };
	static const char *const names[16] = { "fmul", "fdiv",	 "fadd",   "fsub", "fmax",
					       "fmin", "fmaxnm", "fminnm", "fnmul" };
	unsigned op = a64_bits(d, 12, 4);
	if (!names[op])
		return false;
	a64_name(d, op == FDIV ? INSN_DIVIDE : INSN_OTHER, "%s", names[op]);
	return add_floats(d, 2);
}

static bool float_three_sources(struct a64 *d)
{
	a64_name(d, INSN_OTHER, "f%sm%s", a64_bit(d, 21) ? "n" : "",
		 a64_bit(d, 15) ? "sub" : "add");
	return add_floats(d, 3);
}

static bool float_select(struct a64 *d)
{
	a64_name(d, INSN_OTHER, "fcsel");
	a64_use(d, BIT(REGISTER_FLAGS), A64_READ);
	bool valid = add_floats(d, 2);
	a64_print(d, "%s", a64_conditions[a64_bits(d, 12, 4)]);
	return valid;
}

static bool float_compare(struct a64 *d)
{
	bool conditional = a64_bit(d, 10);
	if (!float_size(d))
		return false;
	a64_name(d, INSN_OTHER, "f%scmp%s", conditional ? "c" : "", a64_bit(d, 4) ? "e" : "");
	a64_use(d, BIT(REGISTER_FLAGS), A64_WRITE | (conditional ? A64_READ : 0));
	a64_scalar(d, a64_number(d, A64_RN), float_size(d), A64_READ);
	if (!conditional && a64_bit(d, 3))
		a64_print(d, "#0.0");
	else
		a64_scalar(d, a64_number(d, A64_RM), float_size(d), A64_READ);
	if (conditional)
		a64_print(d, "#0x%x, %s", a64_bits(d, 0, 4), a64_conditions[a64_bits(d, 12, 4)]);
	return true;
}

enum { SCVTF = 2, UCVTF, FCVTAS, FCVTAU, FMOV_TO_GENERAL, FMOV_FROM_GENERAL };

static bool converts_from_general(const struct a64 *d)
{
	return BIT(a64_bits(d, 16, 3)) & (BIT(SCVTF) | BIT(UCVTF) | BIT(FMOV_FROM_GENERAL));
}

static bool convert(struct a64 *d)
{
	unsigned op = a64_bits(d, 16, 3), rounding = a64_bits(d, 19, 2), size = float_size(d);
	if (!size || (op >= SCVTF && rounding) || (op >= FMOV_TO_GENERAL && size != a64_width(d)))
		return false;
	if (op >= FMOV_TO_GENERAL)
		a64_name(d, INSN_MOVE, "fmov");
	else if (converts_from_general(d))
		a64_name(d, INSN_OTHER, "%ccvtf", "su"[op & 1]);
	else
		a64_name(d, INSN_OTHER, "fcvt%c%c", op >= FCVTAS ? 'a' : "npmz"[rounding],
			 "su"[op & 1]);
	if (converts_from_general(d)) {
		a64_scalar(d, a64_number(d, A64_RD), size, A64_WRITE);
		a64_general(d, a64_number(d, A64_RN), a64_width(d), A64_READ);
	} else {
		a64_general(d, a64_number(d, A64_RD), a64_width(d), A64_WRITE);
		a64_scalar(d, a64_number(d, A64_RN), size, A64_READ);
	}
	return true;
}

static uint64_t vector_in(const struct a64 *d, unsigned field)
{
	return BIT(a64_vector_register(a64_number(d, field)));
}

static bool other(struct a64 *d)
{
	a64_nameless(d, INSN_OTHER);
	a64_use(d, A64_VECTORS, A64_READ);
	a64_use(d, vector_in(d, A64_RD), A64_WRITE);
	return true;
}

static bool other_conversion(struct a64 *d)
{
	if (converts_from_general(d))
		a64_use(d, a64_general_in(d, A64_RN, 0), A64_READ);
	else
		a64_use(d, a64_general_in(d, A64_RD, 0) | BIT(REGISTER_FLAGS), A64_WRITE);
	return other(d);
}

static bool other_division(struct a64 *d)
{
	other(d);
	d->insn->kind = INSN_DIVIDE;
	return true;
}

static void add_vector(struct a64 *d, unsigned field, unsigned log_size, unsigned use)
{
	a64_print(d, "v%u.%s", a64_number(d, field), a64_shapes[log_size][a64_bit(d, 30)]);
	a64_use(d, vector_in(d, field), use);
}

static void add_lane(struct a64 *d, unsigned field, unsigned log_size, unsigned use)
{
	a64_print(d, "v%u.%c[%u]", a64_number(d, field), "bhsd"[log_size],
		  a64_number(d, A64_RM) >> (log_size + 1));
	a64_use(d, vector_in(d, field), use);
}

/* Between a general register and a vector. */
static bool copy(struct a64 *d)
{
	enum { DUP, INS, SMOV, UMOV };
	unsigned op = a64_bits(d, 12, 2), log_size = __builtin_ctz(a64_number(d, A64_RM) | 16);
	bool full = a64_bit(d, 30);
	if (log_size > 3)
		return false;
	bool whole = op == INS || (op == UMOV && log_size >= 2);
	a64_name(d, INSN_OTHER, whole ? "mov" : op == DUP ? "dup" : op == SMOV ? "smov" : "umov");
	if (op >= SMOV) {
		a64_general(d, a64_number(d, A64_RD), 4 << full, A64_WRITE);
		add_lane(d, A64_RN, log_size, A64_READ);
		return op == SMOV ? log_size < 2U + full : full == (log_size == 3);
	}
	if (op == DUP)
		add_vector(d, A64_RD, log_size, A64_WRITE);
	else
		add_lane(d, A64_RD, log_size, A64_READ | A64_WRITE);
	a64_general(d, a64_number(d, A64_RN), log_size == 3 ? 8 : 4, A64_READ);
	return full || (op == DUP && log_size < 3);
}

static bool three_same(struct a64 *d)
{
	/* Floats have one bit for their size and bitwise operations none; the rest is opcode. */
	enum { INTEGER, NARROW, FLOAT, BITWISE };
	static const uint32_t masks[] = { 0x2000f800, 0x2000f800, 0x2080f800, 0x20c0f800 };
	static const struct {
		const char *name;
		uint32_t value;
		uint8_t type;
		bool accumulates;
	} forms[] = {
		{ "add", 0x00008000, INTEGER, false },	{ "sub", 0x20008000, INTEGER, false },
		{ "cmeq", 0x20008800, INTEGER, false }, { "cmgt", 0x00003000, INTEGER, false },
		{ "cmge", 0x00003800, INTEGER, false }, { "cmhi", 0x20003000, INTEGER, false },
		{ "cmhs", 0x20003800, INTEGER, false }, { "addp", 0x0000b800, INTEGER, false },
		{ "mul", 0x00009800, NARROW, false },	{ "mla", 0x00009000, NARROW, true },
		{ "smax", 0x00006000, NARROW, false },	{ "smin", 0x00006800, NARROW, false },
		{ "umax", 0x20006000, NARROW, false },	{ "umin", 0x20006800, NARROW, false },
		{ "umaxp", 0x2000a000, NARROW, false }, { "uminp", 0x2000a800, NARROW, false },
		{ "fadd", 0x0000d000, FLOAT, false },	{ "fsub", 0x0080d000, FLOAT, false },
		{ "fmul", 0x2000d800, FLOAT, false },	{ "fdiv", 0x2000f800, FLOAT, false },
		{ "fmla", 0x0000c800, FLOAT, true },	{ "fmls", 0x0080c800, FLOAT, true },
		{ "and", 0x00001800, BITWISE, false },	{ "bic", 0x00401800, BITWISE, false },
		{ "orr", 0x00801800, BITWISE, false },	{ "eor", 0x20001800, BITWISE, false },
		{ "bsl", 0x20401800, BITWISE, true },	{ "bit", 0x20801800, BITWISE, true },
		{ "bif", 0x20c01800, BITWISE, true },
	};
	for (size_t i = 0; i < ARRAY_LEN(forms); i++) {
		unsigned type = forms[i].type, log_size = a64_bits(d, 22, 2);
		if ((d->word & masks[type]) != forms[i].value)
			continue;
		log_size = type == BITWISE ? 0 : type == FLOAT ? log_size | 2 : log_size;
		a64_name(d, str_eq(forms[i].name, "fdiv") ? INSN_DIVIDE : INSN_OTHER, "%s",
			 forms[i].name);
		add_vector(d, A64_RD, log_size, A64_WRITE | (forms[i].accumulates ? A64_READ : 0));
		add_vector(d, A64_RN, log_size, A64_READ);
		add_vector(d, A64_RM, log_size, A64_READ);
		return log_size < 3 || (type != NARROW && a64_bit(d, 30));
	}
	return false;
}

const struct a64_class a64_vector_classes[] = {
	{ 0xff3e7c00, 0x1e204000, float_one_source },
	{ 0xff200c00, 0x1e200800, float_two_sources },
	{ 0xff000000, 0x1f000000, float_three_sources },
	{ 0xff200c00, 0x1e200c00, float_select },
	{ 0xff20fc07, 0x1e202000, float_compare },
	{ 0xff200c00, 0x1e200400, float_compare },
	{ 0x7f20fc00, 0x1e200000, convert },
	{ 0x7f20fc00, 0x1e200000, other_conversion },
	{ 0x7f200000, 0x1e000000, other_conversion }, /* fixed-point */
	{ 0xbfe0cc00, 0x0e000c00, copy },
	{ 0x9f200400, 0x0e200400, three_same },
	{ 0xbfe0fc00, 0x2e403c00, other_division }, /* of halves */
	{ 0xbfbffc00, 0x2ea1f800, other_division }, /* square roots */
	{ 0xbffffc00, 0x2ef9f800, other_division },
	{ 0, 0, other },
};
