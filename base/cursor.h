/* The one way to read bytes that came from outside: bounds-checked, with explicit byte order.
 *
 * A read past the end yields zeros and sets `overrun`, which stays set. So a parser reads all the
 * fields of a structure and then checks once. A cursor borrows its bytes. */
#pragma once

#include "base/util.h"

#define HOST_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

struct cursor {
	const uint8_t *data;
	size_t size, pos;
	bool big_endian, overrun;
};

static inline struct cursor cursor_make(const void *data, size_t size, bool big_endian)
{
	return (struct cursor){ .data = data, .size = size, .big_endian = big_endian };
}

static inline struct cursor cursor_le(const void *data, size_t size)
{
	return cursor_make(data, size, false);
}

static inline size_t cursor_left(const struct cursor *in)
{
	return in->size - in->pos;
}

static inline void cursor_fail(struct cursor *in)
{
	in->overrun = true;
	in->pos = in->size;
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *in, uint64_t size)
{
	if (__builtin_expect(size > cursor_left(in) || !in->data, 0)) {
		if (size)
			cursor_fail(in);
		return NULL;
	}
	in->pos += size;
	return in->data + in->pos - size;
}

/* Passes over `count` items of `size` bytes, however large the product. */
static inline void cursor_skip(struct cursor *in, uint64_t count, size_t size)
{
	uint64_t bytes;
	cursor_take(in, __builtin_mul_overflow(count, size, &bytes) ? UINT64_MAX : bytes);
}

/* A cursor over the next `size` bytes. It has overrun from the start if they are not there. */
static inline struct cursor cursor_slice(struct cursor *in, uint64_t size)
{
	const uint8_t *bytes = cursor_take(in, size);
	struct cursor part = cursor_make(bytes, bytes ? size : 0, in->big_endian);
	part.overrun = in->overrun;
	return part;
}

/* load_uN() reads bytes whose bounds cursor_take() has checked; cursor_uN() does both. */
#define CURSOR_READER(bits)                                                                  \
	static inline uint##bits##_t load_u##bits(const uint8_t *bytes, bool big_endian)     \
	{                                                                                    \
		uint##bits##_t value;                                                        \
		memcpy(&value, bytes, sizeof(value));                                        \
		return big_endian == HOST_BIG_ENDIAN ? value : __builtin_bswap##bits(value); \
	}                                                                                    \
	static inline uint##bits##_t cursor_u##bits(struct cursor *in)                       \
	{                                                                                    \
		const uint8_t *bytes = cursor_take(in, (bits) / 8);                          \
		return bytes ? load_u##bits(bytes, in->big_endian) : 0;                      \
	}
CURSOR_READER(16)
CURSOR_READER(32)
CURSOR_READER(64)
#undef CURSOR_READER

static inline uint8_t cursor_u8(struct cursor *in)
{
	const uint8_t *byte = cursor_take(in, 1);
	return byte ? *byte : 0;
}

/* Unsigned LEB128. */
static inline uint64_t cursor_varint(struct cursor *in)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(in);
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
	cursor_fail(in);
	return 0;
}

/* A field of `size` bytes that holds text up to its first NUL, if it has one. Never NULL. */
static inline const char *cursor_text(struct cursor *in, uint64_t size, size_t *len)
{
	const char *text = (const char *)cursor_take(in, size);
	*len = text ? strnlen(text, size) : 0;
	return text ? text : "";
}
