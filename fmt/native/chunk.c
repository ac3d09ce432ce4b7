#include "fmt/native/chunk.h"

#include "base/cursor.h"

enum { SKIPPABLE_MAGIC = 0x184d2a5d, FRAME_PREFIX = 8, CHECKSUM_BYTES = 4 };
static const char signature[6] = { 'm', 'e', 'm', 'r', 'e', 'c' };

/* 32-bit FNV-1a. */
static uint32_t checksum(const uint8_t *bytes, size_t size)
{
	uint32_t hash = 2166136261;
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ bytes[i]) * 16777619;
	return hash;
}

void chunk_encode(const struct chunk *chunk, struct buffer *out)
{
	SCOPED(buffer_deinit) struct buffer body = { 0 };
	buffer_put(&body, signature, sizeof(signature));
	buffer_put_varint(&body, chunk->version);
	buffer_put_varint(&body, chunk->kind);
	buffer_put_varint(&body, strlen(chunk->feature));
	buffer_puts(&body, chunk->feature);
	buffer_put_varint(&body, chunk->samples_before);
	buffer_put_varint(&body, chunk->event);
	buffer_put_varint(&body, chunk->rows);
	buffer_put_varint(&body, chunk->first_time);
	buffer_put_varint(&body, chunk->last_time - chunk->first_time);
	buffer_put_varint(&body, chunk->column_count);
	for (size_t i = 0; i < chunk->column_count; i++) {
		const struct chunk_column *column = &chunk->columns[i];
		buffer_put_varint(&body, column->id << 1 | column->required);
		buffer_put_varint(&body, column->encoding);
		buffer_put_varint(&body, column->count);
		buffer_put_varint(&body, column->raw_size);
		buffer_put_varint(&body, column->stored_size);
	}
	buffer_put_le(out, SKIPPABLE_MAGIC, 4);
	buffer_put_le(out, body.len + CHECKSUM_BYTES, 4);
	buffer_put(out, body.data, body.len);
	buffer_put_le(out, checksum(body.data, body.len), CHECKSUM_BYTES);
}

static bool decode_fields(struct cursor *in, struct chunk *chunk)
{
	chunk->kind = cursor_varint(in);
	size_t len;
	const char *feature = cursor_text(in, cursor_varint(in), &len);
	memcpy(chunk->feature, feature, MIN(len, sizeof(chunk->feature) - 1));
	chunk->samples_before = cursor_varint(in);
	chunk->event = cursor_varint(in);
	chunk->rows = cursor_varint(in);
	chunk->first_time = cursor_varint(in);
	chunk->last_time = chunk->first_time + cursor_varint(in);
	uint64_t column_count = cursor_varint(in);
	if (column_count > CHUNK_MAX_COLUMNS)
		return false;
	chunk->column_count = column_count;
	for (size_t i = 0; i < column_count; i++) {
		struct chunk_column *column = &chunk->columns[i];
		uint64_t tag = cursor_varint(in);
		column->id = tag >> 1;
		column->required = tag & 1;
		column->encoding = cursor_varint(in);
		column->count = cursor_varint(in);
		column->raw_size = cursor_varint(in);
		column->stored_size = cursor_varint(in);
	}
	return !in->overrun;
}

enum chunk_status chunk_decode(const uint8_t *bytes, size_t size, struct chunk *chunk,
			       size_t *header_size)
{
	struct cursor in = cursor_le(bytes, size);
	uint32_t magic = cursor_u32(&in), length = cursor_u32(&in);
	if (in.overrun)
		return CHUNK_CUT;
	if (magic != SKIPPABLE_MAGIC || length > CHUNK_MAX_HEADER - FRAME_PREFIX ||
	    length <= sizeof(signature) + CHECKSUM_BYTES)
		return CHUNK_INVALID;
	struct cursor body = cursor_slice(&in, length - CHECKSUM_BYTES);
	uint32_t sum = cursor_u32(&in);
	if (in.overrun)
		return CHUNK_CUT;
	const uint8_t *name = cursor_take(&body, sizeof(signature));
	if (!name || memcmp(name, signature, sizeof(signature)) != 0 ||
	    sum != checksum(body.data, body.size))
		return CHUNK_INVALID;

	*header_size = in.pos;
	*chunk = (struct chunk){ .version = cursor_varint(&body) };
	return chunk->version > NATIVE_VERSION || decode_fields(&body, chunk) ? CHUNK_OK
									      : CHUNK_INVALID;
}

const uint8_t *chunk_search(const uint8_t *bytes, size_t size)
{
	for (size_t from = FRAME_PREFIX; from < size;) {
		const uint8_t *name =
			memmem(bytes + from, size - from, signature, sizeof(signature));
		if (!name)
			break;
		if (load_u32(name - FRAME_PREFIX, false) == SKIPPABLE_MAGIC)
			return name - FRAME_PREFIX;
		from = name - bytes + 1;
	}
	return NULL;
}

uint64_t chunk_column_offset(const struct chunk *chunk, size_t index)
{
	uint64_t offset = 0;
	for (size_t i = 0; i < index; i++)
		offset += chunk->columns[i].stored_size;
	return offset;
}
