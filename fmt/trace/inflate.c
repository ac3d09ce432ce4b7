#include "fmt/trace/inflate.h"

#include <zstd_errors.h>

#include "base/cursor.h"
#include "base/file.h"
#include "fmt/trace/limits.h"

enum { OUTPUT_STEP = 1 << 18, FRAME_START_BYTES = 5 };
/* Four times the window of `zstd --long`, or of its highest level. */
enum { LARGEST_WINDOW_LOG = 29 };

void inflater_rest(struct inflater *inflater)
{
	inflater_interrupt(inflater);
	ZSTD_freeDCtx(inflater->zstd);
	inflater->zstd = NULL;
	buffer_deinit(&inflater->out);
}

void inflater_deinit(struct inflater *inflater)
{
	if (inflater->has_file)
		close_fd(&inflater->fd);
	inflater_rest(inflater);
}

bool starts_zstd_frame(const uint8_t *bytes, size_t size)
{
	/* pzstd starts with the first kind of skippable frame, which our own traces do not use. */
	uint32_t magic = size < sizeof(magic) ? 0 : load_u32(bytes, false);
	return magic == ZSTD_MAGICNUMBER || magic == ZSTD_MAGIC_SKIPPABLE_START;
}

static struct error *start(struct inflater *inflater)
{
	if (!inflater->has_file)
		TRY(file_create_temp(&inflater->fd));
	inflater->has_file = true;
	inflater->zstd = or_die(ZSTD_createDCtx());
	ZSTD_DCtx_setParameter(inflater->zstd, ZSTD_d_windowLogMax, LARGEST_WINDOW_LOG);
	return NULL;
}

void inflater_interrupt(struct inflater *inflater)
{
	inflater->lost_bytes += inflater->pending;
	inflater->pending = inflater->wanted = 0;
	inflater->broken = true;
}

/* NULL for what is only damage. */
static struct error *explain_failure(size_t result)
{
	switch (ZSTD_getErrorCode(result)) {
	case ZSTD_error_frameParameter_windowTooLarge:
		return limit_passed_size("its zstd window", BIT(LARGEST_WINDOW_LOG));
	case ZSTD_error_memory_allocation:
		return error_new(ERR_SYSTEM, "cannot decompress: out of memory");
	default:
		return NULL;
	}
}

struct error *inflater_feed(struct inflater *inflater, const uint8_t *bytes, size_t size)
{
	if (!inflater->zstd)
		TRY(start(inflater));
	if (inflater->broken && starts_zstd_frame(bytes, size)) {
		ZSTD_DCtx_reset(inflater->zstd, ZSTD_reset_session_only);
		inflater->broken = false;
	}
	ZSTD_inBuffer in = { .src = bytes };
	for (bool full = false; !inflater->broken && (in.pos < size || full);) {
		/* A call that fails yields nothing, so each gets no more than one block. */
		size_t before = in.pos,
		       step = inflater->wanted ? inflater->wanted : FRAME_START_BYTES;
		in.size = in.pos + MIN(step, size - in.pos);
		ZSTD_outBuffer out = { buffer_reserve(&inflater->out, OUTPUT_STEP), OUTPUT_STEP,
				       0 };
		inflater->wanted = ZSTD_decompressStream(inflater->zstd, &out, &in);
		inflater->pending += in.pos - before;
		inflater->taken += in.pos - before;
		if (ZSTD_isError(inflater->wanted)) {
			TRY(explain_failure(inflater->wanted));
			inflater_interrupt(inflater);
			break;
		}
		if (out.pos || !inflater->wanted)
			inflater->pending = 0;
		TRY(limit_check_expansion("its compressed data",
					  inflater->taken / MAX(inflater->outer_expansion, 1),
					  inflater->size + out.pos));
		TRY(error_wrap(file_write(inflater->fd, out.dst, out.pos),
			       "decompressing into %s (set TMPDIR)", file_temp_dir()));
		inflater->size += out.pos;
		full = out.pos == out.size;
	}
	inflater->lost_bytes += size - in.pos;
	return NULL;
}
