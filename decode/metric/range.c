#include "decode/metric/range.h"

static struct range hull(struct range a, struct range b)
{
	if (range_is_missing(a) || range_is_missing(b))
		return RANGE_MISSING;
	return (struct range){ fmin(a.low, b.low), fmax(a.high, b.high) };
}

static struct range truth(bool surely, bool surely_not)
{
	return (struct range){ surely, !surely_not };
}

static bool is_decided(struct range r)
{
	return range_is_zero(r) || range_is_true(r);
}

static double times(double a, double b)
{
	return a == 0 || b == 0 ? 0 : a * b;
}

/* Where both ends are infinite, the other corners already span all that is possible. */
static double over(double a, double b)
{
	return a == 0 || isinf(b) ? 0 : a / b;
}

static struct range corners(struct range a, struct range b, double (*op)(double, double))
{
	double c[] = { op(a.low, b.low), op(a.low, b.high), op(a.high, b.low), op(a.high, b.high) };
	return (struct range){ fmin(fmin(c[0], c[1]), fmin(c[2], c[3])),
			       fmax(fmax(c[0], c[1]), fmax(c[2], c[3])) };
}

static struct range divide(struct range a, struct range b)
{
	if (range_is_zero(b))
		return RANGE_MISSING;
	if (b.low < 0 && b.high > 0)
		return range_is_zero(a) ? a : (struct range){ -INFINITY, INFINITY };
	/* An end at 0 is approached from inside the range, which gives the infinity its sign. */
	return corners(a, (struct range){ b.low == 0 ? 0.0 : b.low, b.high == 0 ? -0.0 : b.high },
		       over);
}

static struct range modulo(struct range a, struct range b)
{
	a = (struct range){ trunc(a.low), trunc(a.high) };
	b = (struct range){ trunc(b.low), trunc(b.high) };
	if (range_is_zero(b))
		return RANGE_MISSING;
	if (a.low == a.high && b.low == b.high)
		return range_of(fmod(a.low, b.low));
	double most = fmax(fabs(b.low), fabs(b.high)) - 1;
	return (struct range){ fmax(fmin(a.low, 0), -most), fmin(fmax(a.high, 0), most) };
}

struct range range_apply(enum expr_op op, const struct range operands[3])
{
	struct range a = operands[0], b = operands[1];
	if (op == EXPR_NEGATE)
		return (struct range){ -a.high, -a.low };
	if (op == EXPR_AND && (range_is_zero(a) || range_is_zero(b)))
		return range_of(0);
	if (op == EXPR_OR && (range_is_true(a) || range_is_true(b)))
		return range_of(1);
	if (op == EXPR_IF && is_decided(b))
		return range_is_true(b) ? a : operands[2];
	if (range_is_missing(a) || range_is_missing(b))
		return RANGE_MISSING;

	switch (op) {
	case EXPR_OR:
		return truth(false, range_is_zero(a) && range_is_zero(b));
	case EXPR_AND:
		return truth(range_is_true(a) && range_is_true(b), false);
	case EXPR_XOR:
		return is_decided(a) && is_decided(b)
			       ? range_of(range_is_true(a) != range_is_true(b))
			       : truth(false, false);
	case EXPR_LESS:
		return truth(a.high < b.low, a.low >= b.high);
	case EXPR_GREATER:
		return truth(a.low > b.high, a.high <= b.low);
	case EXPR_ADD:
		return (struct range){ a.low + b.low, a.high + b.high };
	case EXPR_SUBTRACT:
		return (struct range){ a.low - b.high, a.high - b.low };
	case EXPR_MULTIPLY:
		return corners(a, b, times);
	case EXPR_DIVIDE:
		return divide(a, b);
	case EXPR_MODULO:
		return modulo(a, b);
	case EXPR_MIN:
		return (struct range){ fmin(a.low, b.low), fmin(a.high, b.high) };
	case EXPR_MAX:
		return (struct range){ fmax(a.low, b.low), fmax(a.high, b.high) };
	case EXPR_RATIO:
		if (range_is_zero(b))
			return range_of(0);
		return range_is_true(b) ? divide(a, b) : hull(divide(a, b), range_of(0));
	case EXPR_IF:
		return hull(a, operands[2]);
	default:
		return RANGE_MISSING;
	}
}
