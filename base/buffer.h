/* Growable bytes, for text and for binary output. The zero value is an empty buffer. */
#pragma once

#include "base/util.h"

struct buffer {
	uint8_t *data;
	size_t len, cap;
};

void buffer_deinit(struct buffer *buf);
/* Ends the buffer, and hands its text to the caller to free. */
__attribute__((returns_nonnull)) char *buffer_release(struct buffer *buf);

__attribute__((returns_nonnull)) uint8_t *buffer_grow(struct buffer *buf, size_t more);

/* Makes room for `more` bytes and a terminator, and returns where they go. len is unchanged. */
static inline uint8_t *buffer_reserve(struct buffer *buf, size_t more)
{
	return buf->data && more < buf->cap - buf->len ? buf->data + buf->len
						       : buffer_grow(buf, more);
}

static inline void buffer_put(struct buffer *buf, const void *bytes, size_t size)
{
	if (size)
		memcpy(buffer_reserve(buf, size), bytes, size);
	buf->len += size;
}

static inline void buffer_putc(struct buffer *buf, int byte)
{
	*buffer_reserve(buf, 1) = byte;
	buf->len++;
}

static inline void buffer_puts(struct buffer *buf, const char *text)
{
	buffer_put(buf, text, strlen(text));
}

static inline void buffer_fill(struct buffer *buf, int byte, size_t count)
{
	memset(buffer_reserve(buf, count), byte, count);
	buf->len += count;
}

/* The contents as a string, valid until the buffer changes. */
static inline const char *buffer_str(struct buffer *buf)
{
	*buffer_reserve(buf, 0) = 0;
	return (const char *)buf->data;
}

void buffer_printf(struct buffer *buf, const char *format, ...) PRINTF_LIKE(2, 3);
/* Faster than buffer_printf(), for the rows of large reports. Hex is "0x1f". */
void buffer_put_decimal(struct buffer *buf, uint64_t value);
void buffer_put_hex(struct buffer *buf, uint64_t value);

/* The low `size` bytes of value, least significant first. */
void buffer_put_le(struct buffer *buf, uint64_t value, size_t size);
/* Unsigned LEB128. */
void buffer_put_varint(struct buffer *buf, uint64_t value);
