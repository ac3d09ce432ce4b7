#include "fmt/native/stream.h"

#include "base/file.h"
#include "fmt/native/reader.h"

void chunk_stream_deinit(struct chunk_stream *stream)
{
	buffer_deinit(&stream->bytes);
}

/* The last few bytes may be the start of a header. */
static size_t damage_at(const uint8_t *bytes, size_t size)
{
	const uint8_t *next = chunk_search(bytes + 1, size - 1);
	return next ? (size_t)(next - bytes) : size - CHUNK_SIGNATURE_END;
}

struct error *chunk_stream_next(struct chunk_stream *stream, struct chunk *chunk,
				struct cursor *body)
{
	struct buffer *bytes = &stream->bytes;
	*body = (struct cursor){ 0 };
	while (stream->taken < bytes->len) {
		const uint8_t *start = bytes->data + stream->taken;
		size_t size = bytes->len - stream->taken, header_size = 0;
		enum chunk_status status = chunk_decode(start, size, chunk, &header_size);
		if (status == CHUNK_CUT || (status == CHUNK_INVALID && size <= CHUNK_SIGNATURE_END))
			break;
		if (status == CHUNK_INVALID) {
			if (!stream->chunks)
				return error_new(ERR_FORMAT, "only a trace in memrec's own format, "
							     "from its start, can be followed");
			size_t damage = damage_at(start, size);
			stream->taken += damage;
			stream->damaged_bytes += damage;
			continue;
		}
		TRY(native_check_chunk(chunk));
		uint64_t body_size = chunk_column_offset(chunk, chunk->column_count);
		if (body_size > size - header_size)
			break;
		*body = cursor_le(start + header_size, body_size);
		stream->taken += header_size + body_size;
		stream->chunks++;
		return NULL;
	}
	if (stream->taken)
		memmove(bytes->data, bytes->data + stream->taken, bytes->len -= stream->taken);
	stream->taken = 0;
	return NULL;
}

struct error *native_is_unfinished(int fd, uint64_t size, bool *unfinished)
{
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	struct chunk chunk;
	size_t header_size;
	TRY(file_read_at(fd, 0, CHUNK_MAX_HEADER, &bytes));
	*unfinished = chunk_decode(bytes.data, bytes.len, &chunk, &header_size) != CHUNK_INVALID;
	TRY(file_read_at(fd, size - MIN(size, CHUNK_MAX_HEADER), CHUNK_MAX_HEADER, &bytes));
	for (size_t at = 0; *unfinished && at < bytes.len; at++)
		*unfinished = chunk_decode(bytes.data + at, bytes.len - at, &chunk, &header_size) !=
				      CHUNK_OK ||
			      chunk.kind != CHUNK_END;
	return NULL;
}
