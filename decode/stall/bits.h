/* Numbers of which only some bits are known. */
#pragma once

#include "base/util.h"

/* The zero value is wholly unknown. */
struct bits {
	uint64_t value; /* 0 where it is not known */
	uint64_t known;
};

static inline struct bits bits_of(uint64_t value)
{
	return (struct bits){ value, UINT64_MAX };
}

static inline bool bits_are_known(struct bits a)
{
	return a.known == UINT64_MAX;
}

/* Forgets all others. */
static inline struct bits bits_within(struct bits a, uint64_t mask)
{
	return (struct bits){ a.value & a.known & mask, a.known & mask };
}

static inline uint64_t bytes_mask(uint32_t size)
{
	return size < sizeof(uint64_t) ? BIT(8 * size) - 1 : UINT64_MAX;
}

static inline struct bits bits_extend(struct bits a, uint32_t size, bool is_signed)
{
	uint64_t mask = bytes_mask(size), sign = mask & ~(mask >> 1);
	a = bits_within(a, mask);
	if (is_signed && !(a.known & sign))
		return a;
	return (struct bits){ is_signed && a.value & sign ? a.value | ~mask : a.value,
			      a.known | ~mask };
}

/* Of a sum or a product: a carry spoils all from the lowest unknown bit up. */
static inline struct bits bits_carried(uint64_t result, struct bits a, struct bits b)
{
	uint64_t known = a.known & b.known;
	return bits_within(bits_of(result), known & ~(known + 1));
}

static inline struct bits bits_add(struct bits a, struct bits b)
{
	return bits_carried(a.value + b.value, a, b);
}

static inline struct bits bits_subtract(struct bits a, struct bits b)
{
	return bits_carried(a.value - b.value, a, b);
}

static inline struct bits bits_multiply(struct bits a, struct bits b)
{
	return bits_carried(a.value * b.value, a, b);
}

static inline struct bits bits_and(struct bits a, struct bits b)
{
	uint64_t ones = a.value & b.value;
	return (struct bits){ ones, ones | (a.known & ~a.value) | (b.known & ~b.value) };
}

static inline struct bits bits_or(struct bits a, struct bits b)
{
	uint64_t ones = a.value | b.value;
	return (struct bits){ ones, ones | (a.known & b.known) };
}

static inline struct bits bits_xor(struct bits a, struct bits b)
{
	return bits_within(bits_of(a.value ^ b.value), a.known & b.known);
}

static inline struct bits bits_shift_left(struct bits a, unsigned count)
{
	return (struct bits){ a.value << count, a.known << count | (BIT(count) - 1) };
}

static inline struct bits bits_shift_right(struct bits a, unsigned count, bool is_signed)
{
	if (is_signed)
		return (struct bits){ (int64_t)a.value >> count, (int64_t)a.known >> count };
	return (struct bits){ a.value >> count, ~(~a.known >> count) };
}
