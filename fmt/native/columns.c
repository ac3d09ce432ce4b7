#include "fmt/native/columns.h"

#include <zstd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "fmt/native/sums.h"

/* No encoding of integers takes more. */
enum { MOST_BYTES_PER_VALUE = 24, MOST_FIXED_BYTES = 128 };
enum { SUM_TABLES = 4 };

/* Slots are indexed by column ID. */
struct column_loader {
	ZSTD_DCtx *zstd;
	struct buffer stored;
	struct buffer raw[CHUNK_MAX_COLUMNS];
	struct integer_reader readers[CHUNK_MAX_COLUMNS];
	struct batch batch;
	struct sum_table sum_tables[SUM_TABLES]; /* by event, as their chunks take turns */
};

struct column_loader *column_loader_create(void)
{
	struct column_loader *loader = xcalloc(1, sizeof(*loader));
	loader->zstd = or_die(ZSTD_createDCtx());
	return loader;
}

void column_loader_destroy(void *scratch)
{
	struct column_loader *loader = scratch;
	ZSTD_freeDCtx(loader->zstd);
	buffer_deinit(&loader->stored);
	for (size_t id = 0; id < CHUNK_MAX_COLUMNS; id++) {
		buffer_deinit(&loader->raw[id]);
		integer_reader_deinit(&loader->readers[id]);
	}
	batch_deinit(&loader->batch);
	for (size_t i = 0; i < SUM_TABLES; i++)
		sum_table_deinit(&loader->sum_tables[i]);
	free(loader);
}

static struct error *malformed(void)
{
	return error_new(ERR_FORMAT, "a column is malformed");
}

static const struct chunk_column *find_column(const struct chunk *chunk, uint64_t id)
{
	for (size_t i = 0; i < chunk->column_count; i++)
		if (chunk->columns[i].id == id && chunk->columns[i].encoding < ENCODING_COUNT)
			return &chunk->columns[i];
	return NULL;
}

uint64_t chunk_sample_columns(const struct chunk *chunk)
{
	uint64_t columns = 0;
	bits_for_each(column, ALL_COLUMNS)
		if (find_column(chunk, column))
			columns |= BIT(column);
	return find_column(chunk, COLUMN_ID_FRAMES) ? columns : columns & ~BIT(COL_CHAIN);
}

/* Decompresses a column into its slot and, if it holds integers, opens its reader. */
static struct error *fetch(struct column_loader *loader, int fd, uint64_t body,
			   const struct chunk *chunk, const struct chunk_column *column)
{
	if ((column->id != COLUMN_ID_FRAMES && column->count != chunk->rows) ||
	    (column->encoding != ENCODING_STRINGS &&
	     column->raw_size > column->count * MOST_BYTES_PER_VALUE + MOST_FIXED_BYTES))
		return malformed();
	uint64_t offset = body + chunk_column_offset(chunk, column - chunk->columns);
	TRY(file_read_at(fd, offset, column->stored_size, &loader->stored));
	struct buffer *raw = &loader->raw[column->id];
	raw->len = 0;
	size_t size =
		ZSTD_decompressDCtx(loader->zstd, buffer_reserve(raw, column->raw_size),
				    column->raw_size, loader->stored.data, loader->stored.len);
	if (ZSTD_isError(size))
		return error_new(ERR_FORMAT, "%s", ZSTD_getErrorName(size));
	raw->len = size;
	if (size != column->raw_size)
		return malformed();
	if (column->encoding != ENCODING_STRINGS &&
	    !integer_reader_open(&loader->readers[column->id], column->encoding, raw,
				 column->count))
		return malformed();
	return NULL;
}

static struct error *store_strings(const struct buffer *raw, struct strset *strings, char *fields,
				   size_t row_size, size_t rows)
{
	struct cursor in = cursor_le(raw->data, raw->len);
	for (size_t i = 0; i < rows; i++) {
		struct cursor rest = in;
		size_t len;
		const char *text = cursor_text(&rest, MIN(cursor_left(&in), LIMIT_STRING), &len);
		const uint8_t *with_end = cursor_take(&in, len + 1);
		if (!with_end)
			return malformed();
		if (with_end[len])
			return limit_passed_size("a string", LIMIT_STRING);
		text = strset_keep_n(strings, text, len);
		memcpy(fields + i * row_size, &text, sizeof(text));
	}
	return NULL;
}

static bool store_integers(struct integer_reader *reader, char *fields, size_t row_size,
			   size_t rows)
{
	uint64_t values[SCAN_ROWS];
	for (size_t first = 0; first < rows; first += SCAN_ROWS) {
		size_t count = MIN(rows - first, SCAN_ROWS);
		if (!integer_reader_take(reader, values, count))
			return false;
		for (size_t i = 0; i < count; i++)
			memcpy(fields + (first + i) * row_size, &values[i], sizeof(*values));
	}
	return true;
}

static struct error *fill_rows(struct column_loader *loader, int fd, uint64_t body,
			       const struct chunk *chunk, char *rows, struct strset *strings)
{
	const struct stored_table *table = stored_table_find(chunk->kind);
	size_t count = chunk->rows, size = table->row_size;
	for (size_t id = 0; id < table->field_count; id++) {
		const struct chunk_column *column = find_column(chunk, id);
		if (!column)
			continue;
		const struct stored_field *field = &table->fields[id];
		if (field->is_string != (column->encoding == ENCODING_STRINGS))
			return malformed();
		TRY(fetch(loader, fd, body, chunk, column));
		char *fields = rows + field->offset;
		if (field->is_string)
			TRY(store_strings(&loader->raw[id], strings, fields, size, count));
		else if (!store_integers(&loader->readers[id], fields, size, count))
			return malformed();
	}
	return NULL;
}

struct error *load_table(struct column_loader *loader, int fd, uint64_t body,
			 const struct chunk *chunk, struct sideband *sideband)
{
	const struct stored_table *table = stored_table_find(chunk->kind);
	size_t count = chunk->rows, size = table->row_size;
	if (!count || (table->kind == CHUNK_MACHINE && count > 1))
		return malformed();

	/* Damage in a later column must leave no rows behind. */
	if (table->kind == CHUNK_ALLOCATIONS) {
		size_t before = sideband->allocations.len;
		char *rows = stored_table_extend(table, sideband, before + count);
		struct error *err = fill_rows(loader, fd, body, chunk, rows + before * size, NULL);
		sideband->allocations.len -= err ? count : 0;
		return err;
	}
	SCOPED(sideband_deinit) struct sideband apart = { 0 };
	char *rows = stored_table_extend(table, &apart, count);
	TRY(fill_rows(loader, fd, body, chunk, rows, &sideband->strings));
	size_t first = table->kind == CHUNK_EVENTS ? chunk->event : 0;
	if (!table->vital)
		stored_table_rows(table, sideband, &first);
	memcpy((char *)stored_table_extend(table, sideband, first + count) + first * size, rows,
	       count * size);
	return NULL;
}

/* Turns the depths in COL_CHAIN into ends, and reads that many frames. */
static struct error *take_frames(struct integer_reader *frames, struct batch *batch)
{
	uint64_t total = 0;
	for (size_t i = 0; i < batch->rows; i++) {
		uint64_t depth = batch->col[COL_CHAIN][i];
		if (depth > LIMIT_CHAIN_DEPTH)
			return limit_passed("a call chain's depth", LIMIT_CHAIN_DEPTH);
		if (depth > frames->count - total)
			return malformed();
		batch->col[COL_CHAIN][i] = total += depth;
	}
	batch->frames.len = 0;
	vec_reserve(&batch->frames, total);
	batch->frames.len = total;
	return integer_reader_take(frames, batch->frames.at, total) ? NULL : malformed();
}

struct error *load_samples(struct column_loader *loader, int fd, uint64_t body,
			   const struct chunk *chunk, uint64_t wanted, size_t era,
			   batch_fn *receive, void *context)
{
	uint64_t columns = wanted & chunk_sample_columns(chunk);
	bool chains = columns & BIT(COL_CHAIN), may_sum = era != NO_ERA;
	uint64_t stored = may_sum ? columns & ~BIT(COL_TIME) : columns;
	bits_for_each(id, stored | (chains ? BIT(COLUMN_ID_FRAMES) : 0)) {
		const struct chunk_column *column = find_column(chunk, id);
		if (!column || column->encoding == ENCODING_STRINGS)
			return malformed();
		TRY(fetch(loader, fd, body, chunk, column));
	}

	struct batch *batch = &loader->batch;
	if (batch->columns != columns || !batch->capacity) {
		batch_deinit(batch);
		batch_init(batch, 0, columns, SCAN_ROWS);
	}
	batch->event = chunk->event;

	struct sum_input sum_input = { .readers = loader->readers,
				       .columns = columns,
				       .event = chunk->event,
				       .rows = chunk->rows,
				       .era = era,
				       .time = chunk->first_time };
	if (may_sum && !chains && sum_input_fit(&sum_input))
		return sum_table_add(&loader->sum_tables[chunk->event % SUM_TABLES], &sum_input,
				     receive, context);

	for (size_t left = chunk->rows; left; left -= batch->rows) {
		batch->rows = MIN(left, SCAN_ROWS);
		for (size_t i = 0; stored != columns && i < batch->rows; i++)
			batch->col[COL_TIME][i] = chunk->first_time;
		bits_for_each(id, stored)
			if (!integer_reader_take(&loader->readers[id], batch->col[id], batch->rows))
				return malformed();
		if (chains)
			TRY(take_frames(&loader->readers[COLUMN_ID_FRAMES], batch));
		TRY(receive(context, batch));
	}
	return NULL;
}

struct error *column_loader_flush(void *scratch, batch_fn *receive, void *context)
{
	struct column_loader *loader = scratch;
	for (size_t i = 0; i < SUM_TABLES; i++)
		TRY(sum_table_flush(&loader->sum_tables[i], receive, context));
	return NULL;
}
