/* Cuts a trace in memrec's format into chunks as its bytes come, in pieces of any size. */
#pragma once

#include "base/cursor.h"
#include "fmt/native/chunk.h"

/* Starts as zeros. */
struct chunk_stream {
	struct buffer bytes; /* append what comes */
	size_t taken;	     /* of those */
	uint64_t chunks, damaged_bytes;
};

void chunk_stream_deinit(struct chunk_stream *stream);
/* Takes the next whole chunk, passing over damage. `body` lasts until the next call. Its data is
 * NULL if more bytes must come first. */
struct error *chunk_stream_next(struct chunk_stream *stream, struct chunk *chunk,
				struct cursor *body);

/* Whether the regular file is a trace in this format without an end, or too short to tell. */
struct error *native_is_unfinished(int fd, uint64_t size, bool *unfinished);
