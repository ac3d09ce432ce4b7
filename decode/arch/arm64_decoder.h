/* What the files of the A64 decoder share. They follow the encoding index of Arm's Architecture
 * Reference Manual, with a function for each class of encodings.
 *
 * Such a function names the instruction and then gives its operands in the assembler's order. Each
 * call fills in the struct insn and, if it is wanted, the text, so that the two cannot disagree. */
#pragma once

#include "decode/arch/insn.h"

enum { A64_FP = 29, A64_LR = 30, A64_SP = 31, A64_ZR = 31 };
/* The fields that usually hold registers, by their lowest bit. */
enum { A64_RD = 0, A64_RN = 5, A64_RA = 10, A64_RM = 16 };
/* How an operand is used. Register 31 is the zero register unless it is A64_OR_SP. */
enum { A64_READ = 1, A64_WRITE = 2, A64_OR_SP = 4 };

#define A64_GENERAL (BIT(GENERAL_REGISTERS) - 1)
#define A64_VECTORS (0xffffULL << REGISTER_VECTOR0 | BIT(REGISTER_OTHER))

struct a64 {
	uint32_t word;
	struct insn *insn;
	struct buffer *text; /* or NULL */
	bool has_operands;   /* in the text */
	struct operand spare;
};

struct a64_class {
	uint32_t mask, value;
	/* False for an encoding that it does not know. What it has filled in is then dropped. */
	bool (*decode)(struct a64 *d);
};

/* Each list ends with a class that takes any word, if only to tell what it may read and write. */
extern const struct a64_class a64_integer_classes[], a64_memory_classes[], a64_vector_classes[],
	a64_sve_classes[];

extern const char *const a64_conditions[16];
/* Of a vector, by the size of its elements as a power of two, and whether it has 16 bytes. */
extern const char *const a64_shapes[4][2];

static inline unsigned a64_bits(const struct a64 *d, unsigned shift, unsigned width)
{
	return bit_field(d->word, shift, width);
}

static inline bool a64_bit(const struct a64 *d, unsigned shift)
{
	return a64_bits(d, shift, 1);
}

static inline int64_t a64_signed(const struct a64 *d, unsigned shift, unsigned width)
{
	return (int64_t)a64_bits(d, shift, width) -
	       ((int64_t)a64_bit(d, shift + width - 1) << width);
}

/* The number in the register field that starts at this bit. */
static inline unsigned a64_number(const struct a64 *d, unsigned field)
{
	return a64_bits(d, field, 5);
}

/* In bytes, by the bit `sf`. */
static inline unsigned a64_width(const struct a64 *d)
{
	return a64_bit(d, 31) ? 8 : 4;
}

static inline uint8_t a64_vector_register(unsigned number)
{
	return number % 32 < 16 ? REGISTER_VECTOR0 + number % 32 : REGISTER_OTHER;
}

void a64_name(struct a64 *d, enum insn_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);
/* The word is shown as a number, and the operands that follow are not shown. */
void a64_nameless(struct a64 *d, enum insn_kind kind);
/* Only for the text: the start of an operand, and more of the last one. */
void a64_print(struct a64 *d, const char *format, ...) PRINTF_LIKE(2, 3);
void a64_append(struct a64 *d, const char *format, ...) PRINTF_LIKE(2, 3);
void a64_append_general(struct a64 *d, unsigned number, unsigned size, unsigned use);

/* Adds to the registers that the instruction reads or writes. */
void a64_use(struct a64 *d, uint64_t registers, unsigned use);
/* The instruction depends on the condition with this code. */
void a64_condition(struct a64 *d, unsigned code);
/* The set with the general register in this field, which is empty for the zero register. */
uint64_t a64_general_in(const struct a64 *d, unsigned field, unsigned use);

/* These add an operand and return it. The zero register is an immediate where it is read. Where it
 * is written it is no operand, and the instruction becomes INSN_OTHER. */
struct operand *a64_general(struct a64 *d, unsigned number, unsigned size, unsigned use);
struct operand *a64_scalar(struct a64 *d, unsigned number, unsigned size, unsigned use);
/* These two leave the text to the caller. */
struct operand *a64_immediate(struct a64 *d, int64_t value);
struct operand *a64_memory(struct a64 *d, uint8_t base, unsigned size, unsigned use);
