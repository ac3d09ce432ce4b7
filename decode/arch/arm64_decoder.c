#include "decode/arch/arm64_decoder.h"

#include <stdarg.h>
#include <stdio.h>

const char *const a64_conditions[16] = { "eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc",
					 "hi", "ls", "ge", "lt", "gt", "le", "al", "nv" };

const char *const a64_shapes[4][2] = {
	{ "8b", "16b" }, { "4h", "8h" }, { "2s", "4s" }, { "1d", "2d" }
};

static void put(struct a64 *d, const char *format, va_list arguments)
{
	char piece[64];
	if (!d->text)
		return;
	vsnprintf(piece, sizeof(piece), format, arguments);
	buffer_puts(d->text, piece);
}

void a64_name(struct a64 *d, enum insn_kind kind, const char *format, ...)
{
	va_list arguments;
	d->insn->kind = kind;
	va_start(arguments, format);
	put(d, format, arguments);
	va_end(arguments);
}

void a64_nameless(struct a64 *d, enum insn_kind kind)
{
	a64_name(d, kind, ".inst 0x%08x", d->word);
	d->text = NULL;
}

void a64_append(struct a64 *d, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	put(d, format, arguments);
	va_end(arguments);
}

static void separate(struct a64 *d)
{
	a64_append(d, d->has_operands ? ", " : " ");
	d->has_operands = true;
}

void a64_print(struct a64 *d, const char *format, ...)
{
	va_list arguments;
	separate(d);
	va_start(arguments, format);
	put(d, format, arguments);
	va_end(arguments);
}

void a64_append_general(struct a64 *d, unsigned number, unsigned size, unsigned use)
{
	if (number != A64_ZR)
		a64_append(d, "%c%u", size == 8 ? 'x' : 'w', number);
	else if (use & A64_OR_SP)
		a64_append(d, size == 8 ? "sp" : "wsp");
	else
		a64_append(d, size == 8 ? "xzr" : "wzr");
}

void a64_use(struct a64 *d, uint64_t registers, unsigned use)
{
	d->insn->reads |= use & A64_READ ? registers : 0;
	d->insn->writes |= use & A64_WRITE ? registers : 0;
}

void a64_condition(struct a64 *d, unsigned code)
{
	/* An odd code is the opposite of the one before it. */
	static const struct {
		enum insn_condition condition;
		bool negated;
	} even[] = {
		{ CONDITION_EQUAL, false },	    { CONDITION_BELOW, true },
		{ CONDITION_NEGATIVE, false },	    { CONDITION_OVERFLOW, false },
		{ CONDITION_BELOW_OR_EQUAL, true }, { CONDITION_LESS, true },
		{ CONDITION_LESS_OR_EQUAL, true },  { CONDITION_OTHER, false },
	};
	d->insn->condition = even[code / 2].condition;
	d->insn->negated = even[code / 2].negated != code % 2;
	a64_use(d, BIT(REGISTER_FLAGS), A64_READ);
}

uint64_t a64_general_in(const struct a64 *d, unsigned field, unsigned use)
{
	unsigned number = a64_number(d, field);
	return number != A64_ZR || (use & A64_OR_SP) ? BIT(number) : 0;
}

static struct operand *add_operand(struct a64 *d, enum operand_kind kind, unsigned size,
				   unsigned use)
{
	struct insn *insn = d->insn;
	struct operand *operand = insn->operand_count < MOST_OPERANDS
					  ? &insn->operands[insn->operand_count++]
					  : &d->spare;
	*operand = (struct operand){ .kind = kind,
				     .read = use & A64_READ,
				     .written = use & A64_WRITE,
				     .reg = REGISTER_NONE,
				     .base = REGISTER_NONE,
				     .index = REGISTER_NONE,
				     .size = size };
	return operand;
}

static struct operand *add_register(struct a64 *d, uint8_t reg, unsigned size, unsigned use)
{
	struct operand *operand = add_operand(d, OPERAND_REGISTER, size, use);
	operand->reg = reg;
	a64_use(d, BIT(reg), use);
	return operand;
}

struct operand *a64_general(struct a64 *d, unsigned number, unsigned size, unsigned use)
{
	separate(d);
	a64_append_general(d, number, size, use);
	if (number != A64_ZR || (use & A64_OR_SP))
		return add_register(d, number, size, use);
	if (!(use & A64_WRITE))
		return add_operand(d, OPERAND_IMMEDIATE, size, use);
	d->insn->kind = INSN_OTHER;
	return &d->spare;
}

struct operand *a64_scalar(struct a64 *d, unsigned number, unsigned size, unsigned use)
{
	a64_print(d, "%c%u", "bhsdq"[__builtin_ctz(size)], number);
	return add_register(d, a64_vector_register(number), size, use);
}

struct operand *a64_immediate(struct a64 *d, int64_t value)
{
	struct operand *operand = add_operand(d, OPERAND_IMMEDIATE, 8, A64_READ);
	operand->value = value;
	return operand;
}

struct operand *a64_memory(struct a64 *d, uint8_t base, unsigned size, unsigned use)
{
	struct operand *operand = add_operand(d, OPERAND_MEMORY, size, use);
	operand->base = base;
	a64_use(d, register_bit(base), A64_READ);
	return operand;
}
