/* Arithmetic on ranges of numbers. A result always contains every value that the operands allow.
 *
 * An end may be infinite, but the number itself is finite, so 0 times any range is 0. A value that
 * is missing is another thing: it is NAN at both ends, and makes missing whatever depends on it. */
#pragma once

#include <math.h>

#include "decode/metric/expr.h"

struct range {
	double low, high;
};

#define RANGE_MISSING ((struct range){ NAN, NAN })

static inline struct range range_of(double value)
{
	return (struct range){ value, value };
}

static inline bool range_is_missing(struct range r)
{
	return isnan(r.low) || isnan(r.high);
}

/* As a condition, a range may be neither. */
static inline bool range_is_zero(struct range r)
{
	return r.low == 0 && r.high == 0;
}

static inline bool range_is_true(struct range r)
{
	return r.low > 0 || r.high < 0;
}

/* For EXPR_NEGATE and the operators after it. */
struct range range_apply(enum expr_op op, const struct range operands[3]);
