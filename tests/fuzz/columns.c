/* Native traces past their checksums: the input is a list of tables, which this wraps in valid
 * headers and zstd frames. tests/fuzz/seeds writes the same form.
 *
 *     chunk  = u8 kind, u8 event, u16 rows, u8 column count, columns
 *     column = u8 ID, u8 encoding, u8 place, u8 flip, u16 size, that many bytes
 *
 * The bytes are strings, or u64 values that repeat to fill the rows. Once they are encoded, the
 * byte at `place` is XORed with `flip`, which reaches the decoders' own checks. */
#include <zstd.h>

#include "base/cursor.h"
#include "fmt/native/chunk.h"
#include "fmt/native/encoding.h"
#include "fmt/trace/batch.h"
#include "tests/fuzz/fuzz.h"

/* Enough rows for several batches, and few enough to be quick. */
enum { MOST_ROWS = 1100, MOST_CHUNKS = 32, FRAMES_PER_ROW = 4 };

static void put_frame(const struct buffer *raw, struct chunk_column *column, struct buffer *frames)
{
	static ZSTD_CCtx *zstd;
	zstd = zstd ?: ZSTD_createCCtx();
	size_t room = ZSTD_compressBound(raw->len);
	column->raw_size = raw->len;
	column->stored_size = ZSTD_compressCCtx(zstd, buffer_reserve(frames, room), room, raw->data,
						raw->len, -9);
	frames->len += column->stored_size;
}

static void encode_values(struct cursor given, struct chunk *chunk,
			  const struct chunk_column *column, struct encoded *out)
{
	SCOPED(free_ptr) uint64_t *values = xcalloc(column->count + 1, sizeof(*values));
	bool are_times = chunk->kind == CHUNK_SAMPLES && column->id == COL_TIME;
	size_t period = given.size / sizeof(*values);
	for (size_t i = 0; i < column->count; i++) {
		values[i] = i < period || !period ? cursor_u64(&given) : values[i - period];
		if (are_times) {
			chunk->first_time = i ? MIN(chunk->first_time, values[i]) : values[i];
			chunk->last_time = MAX(chunk->last_time, values[i]);
		}
	}
	encode_integers(column->encoding, values, column->count, out);
}

static void put_column(struct cursor *in, struct chunk *chunk, struct buffer *frames)
{
	struct chunk_column *column = &chunk->columns[chunk->column_count++];
	column->id = cursor_u8(in);
	column->encoding = cursor_u8(in) % ENCODING_COUNT;
	column->count = chunk->rows * (column->id == COLUMN_ID_FRAMES ? FRAMES_PER_ROW : 1);
	size_t place = cursor_u8(in), flip = cursor_u8(in);
	struct cursor given = cursor_slice(in, cursor_u16(in));

	SCOPED(encoded_deinit) struct encoded raw = { 0 };
	if (column->encoding == ENCODING_STRINGS) {
		buffer_put(&raw.bytes, given.data, given.size);
		buffer_fill(&raw.bytes, 0, column->count);
	} else if (column->count) {
		encode_values(given, chunk, column, &raw);
	}
	if (place < raw.bytes.len)
		raw.bytes.data[place] ^= flip;
	put_frame(&raw.bytes, column, frames);
}

void fuzz_native_columns(const struct fuzz_input *input)
{
	struct cursor in = cursor_le(input->data, input->size);
	SCOPED(buffer_deinit) struct buffer trace = { 0 }, frames = { 0 };
	uint64_t samples = 0;
	for (size_t i = 0; i < MOST_CHUNKS && cursor_left(&in); i++) {
		struct chunk chunk = { .version = NATIVE_VERSION, .samples_before = samples };
		chunk.kind = cursor_u8(&in);
		chunk.event = cursor_u8(&in);
		chunk.rows = cursor_u16(&in) % MOST_ROWS;
		frames.len = 0;
		for (size_t left = cursor_u8(&in) % CHUNK_MAX_COLUMNS; left && !in.overrun; left--)
			put_column(&in, &chunk, &frames);
		chunk_encode(&chunk, &trace);
		buffer_put(&trace, frames.data, frames.len);
		samples += chunk.kind == CHUNK_SAMPLES ? chunk.rows : 0;
	}
	fuzz_reports(input, trace.data, trace.len);
}
