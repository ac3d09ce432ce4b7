#include "base/buffer.h"

#include <stdio.h>

#include "base/vec.h"

void buffer_deinit(struct buffer *buf)
{
	free(buf->data);
	*buf = (struct buffer){ 0 };
}

char *buffer_release(struct buffer *buf)
{
	char *text = (char *)buffer_str(buf);
	*buf = (struct buffer){ 0 };
	return text;
}

uint8_t *buffer_grow(struct buffer *buf, size_t more)
{
	buf->data = vec_grow(buf->data, &buf->cap, buf->len + more + 1, 1);
	return buf->data + buf->len;
}

void buffer_printf(struct buffer *buf, const char *format, ...)
{
	enum { USUAL = 128 };
	va_list args, again;
	va_start(args, format);
	va_copy(again, args);
	int size = vsnprintf((char *)buffer_reserve(buf, USUAL), USUAL + 1, format, args);
	if (size > USUAL)
		vsnprintf((char *)buffer_reserve(buf, size), (size_t)size + 1, format, again);
	va_end(again);
	va_end(args);
	buf->len += MAX(size, 0);
}

void buffer_put_decimal(struct buffer *buf, uint64_t value)
{
	char digits[20];
	size_t first = sizeof(digits);
	do {
		digits[--first] = (char)('0' + value % 10);
		value /= 10;
	} while (value);
	buffer_put(buf, digits + first, sizeof(digits) - first);
}

void buffer_put_hex(struct buffer *buf, uint64_t value)
{
	size_t len = 2 + (67 - __builtin_clzll(value | 1)) / 4;
	uint8_t *text = buffer_reserve(buf, len);
	buf->len += len;
	text[0] = '0';
	text[1] = 'x';
	for (; len > 2; value >>= 4)
		text[--len] = "0123456789abcdef"[value % 16];
}

void buffer_put_le(struct buffer *buf, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		buffer_putc(buf, (uint8_t)(value >> 8 * i));
}

void buffer_put_varint(struct buffer *buf, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buffer_putc(buf, (uint8_t)value | 0x80);
	buffer_putc(buf, (uint8_t)value);
}
