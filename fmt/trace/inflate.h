/* Decompresses a zstd stream, which arrives in pieces cut anywhere, onto the end of a file.
 *
 * Each block of a frame builds on those before it. So after damage nothing more of that frame can
 * be trusted, and pieces are counted as lost until one starts a new frame. */
#pragma once

#include <zstd.h>

#include "base/buffer.h"
#include "base/error.h"

/* The zero value is ready, and makes its nameless temporary file when the first piece comes. */
struct inflater {
	ZSTD_DCtx *zstd; /* NULL while at rest */
	bool has_file;
	int fd;
	uint64_t size;		  /* of the file */
	uint64_t lost_bytes;	  /* compressed bytes that gave nothing */
	uint64_t outer_expansion; /* of the pieces, if they were themselves compressed; else 0 */

	struct buffer out;
	uint64_t taken;	  /* input so far */
	size_t wanted;	  /* the input that completes a block; 0 between frames */
	uint64_t pending; /* input since the last output */
	bool broken;
};

/* Also closes the file. */
void inflater_deinit(struct inflater *inflater);

bool starts_zstd_frame(const uint8_t *bytes, size_t size);
/* Fails if the stream passes a limit, but not if it is damaged. */
struct error *inflater_feed(struct inflater *inflater, const uint8_t *bytes, size_t size);
/* Says that the next piece does not continue the last: the stream has ended, or has a gap. */
void inflater_interrupt(struct inflater *inflater);
/* The same, and frees the memory that decompressing takes. The file stays. */
void inflater_rest(struct inflater *inflater);
