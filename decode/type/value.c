#include "decode/type/value.h"

/* Larger numbers are no offsets, and sums of smaller ones cannot overflow. */
#define MOST_OFFSET (INT64_C(1) << 60)

static uint64_t gcd(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;
		a = b;
		b = rest;
	}
	return a;
}

static bool is_small(int64_t number)
{
	return number > -MOST_OFFSET && number < MOST_OFFSET;
}

static int64_t modulo(int64_t number, uint64_t divisor)
{
	int64_t rest = number % (int64_t)divisor;
	return rest < 0 ? rest + (int64_t)divisor : rest;
}

struct value value_pointer(const struct type *pointee)
{
	return pointee && pointee->size > 1
		       ? (struct value){ .base = BASE_POINTEE, .type = pointee }
		       : VALUE_ANY;
}

static bool same_base(struct value a, struct value b)
{
	return a.base == b.base && (!a.type || !b.type || a.type->shape == b.type->shape);
}

bool value_equal(struct value a, struct value b)
{
	return same_base(a, b) && a.offset == b.offset && a.step == b.step &&
	       a.counter == b.counter && a.backwards == b.backwards && a.counted == b.counted;
}

static int64_t signed_step(struct value value)
{
	return value.backwards ? -(int64_t)value.step : (int64_t)value.step;
}

/* Where it cannot be the address that it was taken for. */
static struct value as_number(struct value value)
{
	return value.base == BASE_ELEMENTS ? VALUE_ANY : value;
}

struct value value_add(struct value a, struct value b)
{
	if (a.base && b.base) {
		a = as_number(a);
		b = as_number(b);
	}
	if ((a.base && b.base) || !is_small(a.offset) || !is_small(b.offset))
		return VALUE_ANY;
	struct value sum = { .base = a.base ? a.base : b.base,
			     .type = a.base ? a.type : b.type,
			     .offset = a.offset + b.offset,
			     .step = gcd(a.step, b.step),
			     .counted = a.counted && b.counted };
	int64_t step = signed_step(a) + signed_step(b);
	if ((!a.step || !b.step || (a.counter && a.counter == b.counter)) && is_small(step)) {
		sum.step = llabs(step);
		sum.counter = step ? a.counter | b.counter : 0;
		sum.backwards = sum.counter && step < 0;
	}
	return sum;
}

/* Of two numbers that are not known: a multiple of what each is a multiple of. */
static struct value product(struct value a, struct value b)
{
	int64_t step;
	if (a.base || b.base || !is_small(a.offset) || !is_small(b.offset) ||
	    __builtin_mul_overflow(gcd(a.step, llabs(a.offset)), gcd(b.step, llabs(b.offset)),
				   &step) ||
	    !is_small(step))
		return VALUE_ANY;
	return (struct value){ .step = step };
}

struct value value_multiply(struct value a, struct value b)
{
	if (a.step == 0 && !a.base && (b.step || b.base)) {
		struct value constant = a;
		a = b;
		b = constant;
	}
	if (b.base || b.step || !is_small(b.offset))
		return product(as_number(a), as_number(b));
	if (b.offset == 1)
		return a;
	a = as_number(a);
	int64_t offset, step;
	if (a.base || __builtin_mul_overflow(a.offset, b.offset, &offset) ||
	    __builtin_mul_overflow(a.step, llabs(b.offset), &step) || !is_small(step))
		return VALUE_ANY;
	uint64_t counter = step ? a.counter : 0;
	return (struct value){ .offset = offset,
			       .step = step,
			       .counter = counter,
			       .counted = a.counted && b.counted,
			       .backwards = counter && a.backwards != (b.offset < 0) };
}

static bool is_within(struct value value)
{
	return value.offset >= 0 &&
	       ((uint64_t)value.offset < value.type->size || value.type->flexible);
}

/* Only steps show that the object has neighbours like it. Without them, what lies beyond its end
 * may be a derived class's members, or the payload after a header. */
static bool walks_array(struct value value)
{
	return value.type && value.base != BASE_VARIABLE && value.step && !value.type->flexible &&
	       value.step % value.type->size == 0;
}

static bool same_field(struct value a, struct value b)
{
	return a.type && is_within(a) && is_within(b) &&
	       place_fold((struct place){ a.type, a.offset }).offset ==
		       place_fold((struct place){ b.type, b.offset }).offset;
}

static bool is_null(struct value value)
{
	return !value.base && !value.step && !value.offset;
}

/* Whether `inner` points to the very object that `outer` has at its place. */
static bool holds(struct value outer, struct value inner)
{
	struct place place = value_place(outer);
	return place.type && inner.type && inner.base == BASE_POINTEE && !inner.offset &&
	       !inner.step && inner.type->kind == TYPE_STRUCT &&
	       place.type->shape != inner.type->shape && place_holds(place, inner.type);
}

struct value value_merge(struct value old, struct value other)
{
	/* Nothing is accessed through a null pointer. */
	if (old.type && is_null(other))
		return old;
	if (other.type && is_null(old))
		return other;
	if (holds(old, other))
		return other;
	if (holds(other, old))
		return old;
	if (!same_base(old, other) || !is_small(old.offset) || !is_small(other.offset))
		return VALUE_ANY;
	if (value_equal(old, other))
		return old;
	struct value merged = { .base = old.base,
				.type = old.type,
				.offset = old.offset,
				.counted = old.counted && other.counted };
	merged.step = gcd(gcd(old.step, other.step), llabs(old.offset - other.offset));
	if (old.offset == other.offset || walks_array(merged) || same_field(old, other))
		return merged;
	if (old.base || !is_small((int64_t)merged.step))
		return VALUE_ANY;
	merged.offset = modulo(merged.offset, merged.step);
	return merged;
}

/* Whether the steps are those of an array at that place. A place late in an array is no evidence:
 * `next[i - 1]` leads there too. */
static bool indexes_array(struct place place, uint64_t step)
{
	do {
		const struct type *element = place.type->element;
		if (element && step % element->size == 0)
			return place.type->flexible ||
			       (place.offset - place.offset % element->size) * 4 < place.type->size;
	} while (place_descend(&place));
	return false;
}

struct place value_place(struct value value)
{
	if (!value.type)
		return (struct place){ 0 };
	if (walks_array(value))
		return (struct place){ value.type, modulo(value.offset, value.type->size) };
	if (value.base == BASE_ELEMENTS)
		return (struct place){ 0 };
	struct place place = { value.type, value.offset };
	return is_within(value) && (!value.step || indexes_array(place, value.step))
		       ? place
		       : (struct place){ 0 };
}
