/* Writes memrec's own format (docs/format.md), front to back, so the output may be a pipe.
 *
 * Each call writes whole chunks before it returns: a file that is never finished still holds all
 * that was passed so far. One thread at a time. */
#pragma once

#include <zstd.h>

#include "base/error.h"
#include "fmt/native/chunk.h"
#include "fmt/native/encoding.h"
#include "fmt/trace/sideband.h"

/* The batch size that compresses well. Larger batches are split. */
enum { NATIVE_CHUNK_ROWS = 1 << 16 };

/* A chunk in memory. */
struct built_chunk {
	struct chunk chunk;
	struct buffer frames;
};

struct native_writer {
	int fd;
	/* -1, or a borrowed descriptor that also gets all that follows. A failure there only makes
	 * it -1 again. */
	int copy;
	uint64_t bytes, samples, events; /* written so far */
	ZSTD_CCtx *zstd;
	struct encoded encoded;
	u64_vec values;
	struct built_chunk built;
	VEC(struct built_chunk) vital;
};

/* Borrows `fd`, and writes nothing yet. */
struct native_writer *native_writer_create(int fd);
void native_writer_destroy(struct native_writer *writer);

/* Writes every table that has rows. Events are numbered on from those of earlier calls. */
struct error *native_write_sideband(struct native_writer *writer, const struct sideband *sideband);
struct error *native_write_batch(struct native_writer *writer, const struct batch *batch);
/* Writes a chunk of samples from another trace with the same events, as it is stored there. */
struct error *native_copy_samples(struct native_writer *writer, const struct chunk *chunk,
				  const struct buffer *frames);
/* Takes back the samples so far of this event and the later ones, with their totals and counts. */
struct error *native_write_discard(struct native_writer *writer, size_t first_event);
/* Marks the trace as whole. */
struct error *native_write_end(struct native_writer *writer);
