#include "fmt/native/writer.h"

#include "base/file.h"
#include "fmt/native/tables.h"

enum {
	COMPRESSION_LEVEL = 3,
	SHORTEST_BLOCK = 256, /* below this, a plane's own statistics cost more than they save */
	CHUNK_STRING_BYTES = 1 << 24,
};

static const enum encoding sample_encodings[COLUMN_COUNT] = {
	[COL_IP] = ENCODING_DICTIONARY,	      [COL_PID] = ENCODING_DICTIONARY,
	[COL_TID] = ENCODING_DICTIONARY,      [COL_TIME] = ENCODING_DELTA,
	[COL_CPU] = ENCODING_PLAIN,	      [COL_PERIOD] = ENCODING_PLAIN,
	[COL_MODE] = ENCODING_PLAIN,	      [COL_ADDR] = ENCODING_REGIONS,
	[COL_PHYS_ADDR] = ENCODING_REGIONS,   [COL_PAGE_SIZE] = ENCODING_DICTIONARY,
	[COL_DATA_SRC] = ENCODING_DICTIONARY, [COL_WEIGHT1] = ENCODING_PLAIN,
	[COL_WEIGHT2] = ENCODING_PLAIN,	      [COL_WEIGHT3] = ENCODING_PLAIN,
	[COL_MMCRA] = ENCODING_DICTIONARY,    [COL_ACCESS_SIZE] = ENCODING_PLAIN,
	[COL_STRIDE] = ENCODING_DICTIONARY,   [COL_CHAIN] = ENCODING_PLAIN,
	[COL_EXACT_IP] = ENCODING_PLAIN,      [COL_ADDR_KIND] = ENCODING_PLAIN,
	[COL_ACTIVITY] = ENCODING_PLAIN,      [COL_DURATION] = ENCODING_PLAIN,
	[COL_STALL] = ENCODING_PLAIN,	      [COL_MISS_KIND] = ENCODING_DICTIONARY,
	[COL_CGROUP] = ENCODING_DICTIONARY,
};

struct native_writer *native_writer_create(int fd)
{
	struct native_writer *writer = xcalloc(1, sizeof(*writer));
	writer->fd = fd;
	writer->copy = -1;
	writer->zstd = or_die(ZSTD_createCCtx());
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_checksumFlag, 1);
	/* Short matches in a plane are mostly chance, and cost both room and time. */
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_minMatch, 7);
	return writer;
}

void native_writer_destroy(struct native_writer *writer)
{
	if (!writer)
		return;
	ZSTD_freeCCtx(writer->zstd);
	encoded_deinit(&writer->encoded);
	vec_deinit(&writer->values);
	buffer_deinit(&writer->built.frames);
	vec_for_each(built, &writer->vital)
		buffer_deinit(&built->frames);
	vec_deinit(&writer->vital);
	free(writer);
}

static struct chunk *begin_chunk(struct native_writer *writer, enum chunk_kind kind, size_t rows)
{
	writer->built.frames.len = 0;
	writer->built.chunk =
		(struct chunk){ .version = NATIVE_VERSION, .kind = kind, .rows = rows };
	return &writer->built.chunk;
}

static struct error *write_chunk(struct native_writer *writer, struct built_chunk *built)
{
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	built->chunk.samples_before = writer->samples;
	chunk_encode(&built->chunk, &bytes);
	buffer_put(&bytes, built->frames.data, built->frames.len);
	TRY(file_write(writer->fd, bytes.data, bytes.len));
	struct error *err =
		writer->copy < 0 ? NULL : file_write(writer->copy, bytes.data, bytes.len);
	if (err)
		writer->copy = -1;
	error_free(err);
	writer->bytes += bytes.len;
	return NULL;
}

static struct error *compress_up_to(struct native_writer *writer, ZSTD_inBuffer *in, size_t end,
				    ZSTD_EndDirective then)
{
	struct buffer *frames = &writer->built.frames;
	in->size = end;
	for (size_t pending = 1; pending;) {
		size_t room = ZSTD_compressBound(end - in->pos);
		ZSTD_outBuffer out = { .dst = buffer_reserve(frames, room), .size = room };
		pending = ZSTD_compressStream2(writer->zstd, &out, in, then);
		if (ZSTD_isError(pending))
			return error_new(ERR_SYSTEM, "cannot compress: %s",
					 ZSTD_getErrorName(pending));
		frames->len += out.pos;
	}
	return NULL;
}

/* Adds writer->encoded to the chunk. Each plane gets a zstd block, and so a code table, of its own.
 */
static struct error *add_encoded(struct native_writer *writer, uint64_t id, enum encoding encoding,
				 size_t count)
{
	const struct encoded *encoded = &writer->encoded;
	struct built_chunk *built = &writer->built;
	size_t start = built->frames.len;
	ZSTD_CCtx_setPledgedSrcSize(writer->zstd, encoded->bytes.len);
	ZSTD_inBuffer in = { .src = encoded->bytes.data };
	vec_for_each(end, &encoded->plane_ends)
		if (*end - in.pos >= SHORTEST_BLOCK && *end < encoded->bytes.len)
			TRY(compress_up_to(writer, &in, *end, ZSTD_e_flush));
	TRY(compress_up_to(writer, &in, encoded->bytes.len, ZSTD_e_end));
	built->chunk.columns[built->chunk.column_count++] = (struct chunk_column){
		.id = id,
		.encoding = encoding,
		.count = count,
		.raw_size = encoded->bytes.len,
		.stored_size = built->frames.len - start,
	};
	return NULL;
}

static struct error *add_integers(struct native_writer *writer, uint64_t id, enum encoding encoding,
				  const uint64_t *values, size_t count)
{
	encode_integers(encoding, values, count, &writer->encoded);
	return add_encoded(writer, id, encoding, count);
}

static const char *string_field(const char *row, const struct stored_field *field, size_t *len)
{
	const char *text;
	memcpy(&text, row + field->offset, sizeof(text));
	*len = text ? strnlen(text, LIMIT_STRING) : 0;
	return text;
}

/* A column whose values are all 0 or "" is left out. */
static struct error *add_field(struct native_writer *writer, const struct stored_table *table,
			       size_t id, const char *rows, size_t count)
{
	const struct stored_field *field = &table->fields[id];
	if (field->is_string) {
		struct buffer *bytes = &writer->encoded.bytes;
		bytes->len = writer->encoded.plane_ends.len = 0;
		for (size_t i = 0, len; i < count; i++) {
			const char *text = string_field(rows + i * table->row_size, field, &len);
			buffer_put(bytes, text, len);
			buffer_putc(bytes, 0);
		}
		return bytes->len > count ? add_encoded(writer, id, ENCODING_STRINGS, count) : NULL;
	}
	vec_reserve(&writer->values, count);
	uint64_t *values = writer->values.at, used = 0;
	for (size_t i = 0; i < count; i++) {
		memcpy(&values[i], rows + i * table->row_size + field->offset, sizeof(*values));
		used |= values[i];
	}
	return used ? add_integers(writer, id, ENCODING_DELTA, values, count) : NULL;
}

static size_t table_rows_that_fit(const struct stored_table *table, const char *rows, size_t count)
{
	size_t fit = 0;
	for (size_t bytes = 0; fit < MIN(count, CHUNK_MAX_ROWS) && bytes < CHUNK_STRING_BYTES;
	     fit++)
		for (size_t i = 0, len; i < table->field_count; i++)
			if (table->fields[i].is_string &&
			    string_field(rows + fit * table->row_size, &table->fields[i], &len))
				bytes += len;
	return fit;
}

static struct error *write_table(struct native_writer *writer, const struct stored_table *table,
				 const char *rows, size_t count)
{
	while (count) {
		size_t part = table_rows_that_fit(table, rows, count);
		struct chunk *chunk = begin_chunk(writer, table->kind, part);
		if (table->kind == CHUNK_EVENTS) {
			chunk->event = writer->events;
			writer->events += part;
		}
		for (size_t id = 0; id < table->field_count; id++)
			TRY(add_field(writer, table, id, rows, part));
		TRY(write_chunk(writer, &writer->built));
		if (table->vital) {
			vec_push(&writer->vital, writer->built);
			writer->built.frames = (struct buffer){ 0 };
		}
		rows += part * table->row_size;
		count -= part;
	}
	return NULL;
}

struct error *native_write_sideband(struct native_writer *writer, const struct sideband *sideband)
{
	for (size_t i = 0; i < stored_table_count; i++) {
		size_t count;
		const char *rows = stored_table_rows(&stored_tables[i], sideband, &count);
		TRY(write_table(writer, &stored_tables[i], rows, count));
	}
	return NULL;
}

static uint64_t chain_start(const struct batch *batch, size_t row)
{
	return row ? batch_value(batch, COL_CHAIN, row - 1, 0) : 0;
}

/* On disk a row has its chain's depth, which compresses better than where it ends. */
static struct error *add_chains(struct native_writer *writer, const struct batch *batch,
				size_t first, size_t count)
{
	vec_reserve(&writer->values, count);
	for (size_t i = 0; i < count; i++)
		writer->values.at[i] =
			batch->col[COL_CHAIN][first + i] - chain_start(batch, first + i);
	TRY(add_integers(writer, COL_CHAIN, sample_encodings[COL_CHAIN], writer->values.at, count));
	size_t start = chain_start(batch, first),
	       frames = chain_start(batch, first + count) - start;
	return add_integers(writer, COLUMN_ID_FRAMES, ENCODING_DICTIONARY,
			    frames ? batch->frames.at + start : NULL, frames);
}

static struct error *write_samples(struct native_writer *writer, const struct batch *batch,
				   size_t first, size_t count)
{
	struct chunk *chunk = begin_chunk(writer, CHUNK_SAMPLES, count);
	chunk->event = batch->event;
	chunk->first_time = chunk->last_time = batch_value(batch, COL_TIME, first, 0);
	for (size_t i = first; batch->col[COL_TIME] && i < first + count; i++) {
		chunk->first_time = MIN(chunk->first_time, batch->col[COL_TIME][i]);
		chunk->last_time = MAX(chunk->last_time, batch->col[COL_TIME][i]);
	}
	bits_for_each(column, batch->columns & ALL_COLUMNS & ~BIT(COL_CHAIN))
		TRY(add_integers(writer, column, sample_encodings[column],
				 batch->col[column] + first, count));
	if (batch->col[COL_CHAIN])
		TRY(add_chains(writer, batch, first, count));
	TRY(write_chunk(writer, &writer->built));
	writer->samples += count;
	return NULL;
}

struct error *native_write_batch(struct native_writer *writer, const struct batch *batch)
{
	for (size_t first = 0, count; first < batch->rows; first += count) {
		count = MIN(batch->rows - first, CHUNK_MAX_ROWS);
		while (count > 1 && chain_start(batch, first + count) - chain_start(batch, first) >
					    CHUNK_MAX_FRAMES)
			count /= 2;
		TRY(write_samples(writer, batch, first, count));
	}
	return NULL;
}

struct error *native_copy_samples(struct native_writer *writer, const struct chunk *chunk,
				  const struct buffer *frames)
{
	TRY(write_chunk(writer, &(struct built_chunk){ *chunk, *frames }));
	writer->samples += chunk->rows;
	return NULL;
}

struct error *native_write_discard(struct native_writer *writer, size_t first_event)
{
	begin_chunk(writer, CHUNK_DISCARD, 0);
	writer->built.chunk.event = first_event;
	return write_chunk(writer, &writer->built);
}

struct error *native_write_end(struct native_writer *writer)
{
	vec_for_each(built, &writer->vital)
		TRY(write_chunk(writer, built));
	begin_chunk(writer, CHUNK_END, 0);
	return write_chunk(writer, &writer->built);
}
