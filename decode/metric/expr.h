/* The syntax of formulas, as docs/counters.md gives it.
 *
 * A formula is a list of steps in which operands come before their operator, so the last step is
 * the whole. One pass forwards computes it and one backwards finds what mattered, and neither
 * recurses, however long the formula is. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

#define EXPR_MAX_DEPTH 200

enum expr_op {
	EXPR_NUMBER,
	EXPR_NAME,
	EXPR_PARAMETER,
	EXPR_SOURCE_COUNT,
	EXPR_AGGREGATED,
	EXPR_HAS_EVENT,
	EXPR_CPUID,
	EXPR_NEGATE,
	EXPR_OR,
	EXPR_XOR,
	EXPR_AND,
	EXPR_LESS,
	EXPR_GREATER,
	EXPR_ADD,
	EXPR_SUBTRACT,
	EXPR_MULTIPLY,
	EXPR_DIVIDE,
	EXPR_MODULO,
	EXPR_MIN,
	EXPR_MAX,
	EXPR_RATIO,
	EXPR_IF, /* operands: the value if true, the condition, the value if false */
};

struct expr_step {
	enum expr_op op;
	size_t start, end; /* its bytes in the text */
	double number;
	const char *name; /* without escapes or "#", and with "/" for "@" */
	unsigned arity;
	size_t operands[3]; /* earlier steps */
};

typedef VEC(struct expr_step) expr;

/* Names go in the arena. An error starts with the position, and leaves `out` empty. */
struct error *expr_parse(const char *text, struct arena *arena, expr *out);
/* "character N of 'TEXT': PROBLEM", with only the nearby part of a long text. */
ERROR_MAKER struct error *expr_error(const char *text, size_t offset, const char *format, ...)
	PRINTF_LIKE(3, 4);
