#include "fmt/native/reader.h"

#include <inttypes.h>

#include "base/cli/progress.h"
#include "base/file.h"
#include "base/human.h"
#include "base/memory.h"
#include "fmt/native/columns.h"
#include "fmt/native/encoding.h"

enum { SEARCH_STEP = 1 << 16 };
/* A loop's allocations can be so regular that a chunk of them is little but headers. Counted at a
 * quarter of their size, even those stay within the limit on expansion. */
enum { ALLOCATION_DISCOUNT = 4 };

struct native_reader {
	int fd;
	u64_vec blocks, allocations, totals; /* the offsets of their chunks */
};

/* What the first pass over the headers has seen. */
struct indexer {
	struct trace *trace;
	struct native_reader *reader;
	struct column_loader *loader;
	struct buffer window;
	u64_vec block_events;
	uint64_t samples_found, samples_written; /* the latter as far as the headers tell */
	uint64_t damaged_bytes, damaged_tables, cut_bytes;
	uint64_t table_bytes; /* that the side-band takes in memory */
	bool ended, any_chunk;
};

static bool recognize(const uint8_t *start, size_t size)
{
	return chunk_search(start, size) != NULL;
}

#define NEEDS(what) "it needs " what ", which this version (" VERSION ") lacks: use a newer memrep"

static bool knows_column(const struct chunk *chunk, const struct chunk_column *column)
{
	const struct stored_table *table = stored_table_find(chunk->kind);
	if (column->encoding >= ENCODING_COUNT)
		return false;
	return table ? column->id < table->field_count
		     : column->id < COLUMN_COUNT || column->id == COLUMN_ID_FRAMES;
}

static bool knows_kind(const struct chunk *chunk)
{
	return chunk->kind == CHUNK_SAMPLES || chunk->kind == CHUNK_END ||
	       chunk->kind == CHUNK_DISCARD || stored_table_find(chunk->kind);
}

static uint64_t decoded_size(const struct chunk *chunk)
{
	uint64_t size = 0;
	for (size_t i = 0; i < chunk->column_count; i++)
		size += chunk->columns[i].raw_size;
	return size;
}

struct error *native_check_chunk(const struct chunk *chunk)
{
	if (chunk->version > NATIVE_VERSION)
		return error_new(ERR_UNSUPPORTED, NEEDS("format version %" PRIu64), chunk->version);
	if (chunk->feature[0])
		return error_new(ERR_UNSUPPORTED, NEEDS("the feature '%s'"), chunk->feature);
	bool known = knows_kind(chunk);
	if (known && chunk->rows > CHUNK_MAX_ROWS)
		return limit_passed("the number of rows in a chunk", CHUNK_MAX_ROWS);
	if (known && (chunk->event >= LIMIT_EVENTS ||
		      (chunk->kind == CHUNK_EVENTS && chunk->rows > LIMIT_EVENTS - chunk->event)))
		return limit_passed("the number of events", LIMIT_EVENTS);
	for (size_t i = 0; i < chunk->column_count; i++) {
		const struct chunk_column *column = &chunk->columns[i];
		if (MAX(column->raw_size, column->stored_size) > CHUNK_MAX_COLUMN_BYTES)
			return limit_passed_size("a column", CHUNK_MAX_COLUMN_BYTES);
		if (column->count > CHUNK_MAX_FRAMES)
			return limit_passed("the number of values in a column", CHUNK_MAX_FRAMES);
		if (known && column->required && !knows_column(chunk, column))
			return error_new(ERR_UNSUPPORTED,
					 NEEDS("column %" PRIu64 " in encoding %" PRIu64),
					 column->id, column->encoding);
	}
	return decoded_size(chunk) > CHUNK_MAX_BYTES
		       ? limit_passed_size("a chunk's decoded size", CHUNK_MAX_BYTES)
		       : NULL;
}

/* Goes by the header, so that nothing too large is ever decoded. */
static struct error *count_table(struct indexer *indexer, const struct stored_table *table,
				 const struct chunk *chunk, uint64_t body)
{
	uint64_t rows = chunk->rows * table->row_size;
	memory_allow_data(rows + decoded_size(chunk));
	indexer->table_bytes += chunk->kind == CHUNK_ALLOCATIONS ? rows / ALLOCATION_DISCOUNT
								 : rows + decoded_size(chunk);
	return limit_check_expansion("its side-band tables",
				     trace_stored_bytes(indexer->trace, body),
				     indexer->table_bytes);
}

static struct error *check_tables(const struct sideband *sideband)
{
	if (sideband->counters.len > LIMIT_EVENTS)
		return limit_passed("the number of counters", LIMIT_EVENTS);
	if (sideband->cpus.len > LIMIT_CPUS)
		return limit_passed("the number of CPUs", LIMIT_CPUS);
	vec_for_each(place, &sideband->cpus)
		if (place->cpu >= LIMIT_CPUS)
			return limit_passed("a CPU's number", LIMIT_CPUS - 1);
	return NULL;
}

static void add_samples(struct indexer *indexer, const struct chunk *chunk, uint64_t offset)
{
	struct event *events = stored_table_extend(stored_table_find(CHUNK_EVENTS),
						   &indexer->trace->sideband, chunk->event + 1);
	events[chunk->event].columns |= chunk_sample_columns(chunk);
	vec_push(&indexer->reader->blocks, offset);
	vec_push(&indexer->block_events, chunk->event);
	indexer->samples_found += chunk->rows;
}

/* A second run's chunks all follow the first's. */
static void discard(struct indexer *indexer, size_t first_event)
{
	u64_vec *events = &indexer->block_events;
	while (events->len && *vec_last(events) >= first_event)
		events->len--;
	indexer->reader->blocks.len = events->len;
	indexer->reader->totals.len = 0;
	sideband_discard(&indexer->trace->sideband, first_event);
}

static void note_skipped_columns(const struct trace *trace, const struct chunk *chunk)
{
	for (size_t i = 0; knows_kind(chunk) && i < chunk->column_count; i++)
		if (!knows_column(chunk, &chunk->columns[i]))
			notes_add(trace->notes, "%s: skipped columns from a newer memrec",
				  trace->path);
}

static struct error *take_chunk(struct indexer *indexer, const struct chunk *chunk, uint64_t offset,
				uint64_t body)
{
	const struct stored_table *table = stored_table_find(chunk->kind);
	if (table)
		TRY(count_table(indexer, table, chunk, body));
	indexer->ended = chunk->kind == CHUNK_END;
	note_skipped_columns(indexer->trace, chunk);
	if (chunk->kind == CHUNK_SAMPLES) {
		add_samples(indexer, chunk, offset);
	} else if (chunk->kind == CHUNK_DISCARD) {
		discard(indexer, chunk->event);
	} else if (chunk->kind == CHUNK_ALLOCATIONS) {
		vec_push(&indexer->reader->allocations, offset);
	} else if (chunk->kind == CHUNK_TOTALS) {
		vec_push(&indexer->reader->totals, offset);
	} else if (table) {
		struct error *err = load_table(indexer->loader, indexer->reader->fd, body, chunk,
					       &indexer->trace->sideband);
		if (err && err->code != ERR_FORMAT)
			return err;
		indexer->damaged_tables += err != NULL;
		error_free(err);
	} else if (!indexer->ended) {
		notes_add(indexer->trace->notes,
			  "%s: skipped chunks of kind %" PRIu64 ", from a newer memrec",
			  indexer->trace->path, chunk->kind);
	}
	return NULL;
}

/* The next place at or after `from` where a header may be, or the file's end. */
static struct error *search(struct indexer *indexer, uint64_t from, uint64_t *found)
{
	struct buffer *window = &indexer->window;
	for (*found = indexer->trace->bytes; from < *found; from += SEARCH_STEP) {
		TRY(file_read_at(indexer->reader->fd, from, SEARCH_STEP + CHUNK_SIGNATURE_END,
				 window));
		const uint8_t *header = chunk_search(window->data, window->len);
		if (header)
			*found = MIN(*found, from + (header - window->data));
	}
	return NULL;
}

static struct error *index_chunks(struct indexer *indexer)
{
	const uint64_t end = indexer->trace->bytes;
	/* Where to search after damage. It lies before `offset`, since bytes may be missing from
	 * the last chunk, and the next header would then be inside it. */
	uint64_t resume = 0;
	SCOPED(progress_end) struct progress progress = { "Opening", end, 0 };
	for (uint64_t offset = 0; offset < end;) {
		progress_reach(&progress, offset);
		struct chunk chunk;
		size_t header_size = 0;
		TRY(file_read_at(indexer->reader->fd, offset, MIN(end - offset, CHUNK_MAX_HEADER),
				 &indexer->window));
		enum chunk_status status = chunk_decode(indexer->window.data, indexer->window.len,
							&chunk, &header_size);
		if (status == CHUNK_OK) {
			TRY(native_check_chunk(&chunk));
			if (indexer->ended && chunk.kind == CHUNK_MACHINE)
				return error_new(ERR_FORMAT,
						 "a second trace starts at byte %" PRIu64
						 ": do not join traces, but give each its own -i",
						 offset);
			indexer->any_chunk = true;
			indexer->samples_written = chunk.samples_before +
						   (chunk.kind == CHUNK_SAMPLES ? chunk.rows : 0);
			uint64_t body = offset + header_size;
			uint64_t next = body + chunk_column_offset(&chunk, chunk.column_count);
			resume = body;
			if (next <= end) {
				TRY(take_chunk(indexer, &chunk, offset, body));
				offset = next;
				continue;
			}
			status = CHUNK_CUT;
		}
		uint64_t found;
		TRY(search(indexer, resume, &found));
		if (found == offset)
			TRY(search(indexer, offset + 1, &found));
		if (status == CHUNK_CUT && found == end)
			indexer->cut_bytes = end - offset;
		else
			indexer->damaged_bytes += found > offset ? found - offset : offset - found;
		offset = found;
		resume = found;
	}
	return NULL;
}

static void report_damage(const struct indexer *indexer)
{
	const struct trace *trace = indexer->trace;
	if (!indexer->ended)
		notes_add_loss(
			trace->notes,
			"%s has no end: it was cut, or memrec was killed or is still running; %s "
			"bytes of a last chunk are unusable, and what followed is unknown",
			trace->path, human_count(indexer->cut_bytes).text);
	if (indexer->damaged_bytes || (indexer->ended && indexer->cut_bytes))
		notes_add_loss(trace->notes, "%s is damaged: skipped %s bytes", trace->path,
			       human_count(indexer->damaged_bytes + indexer->cut_bytes).text);
	if (indexer->damaged_tables)
		notes_add_loss(
			trace->notes,
			"%s is damaged: skipped %s chunk%s of mappings, names or other side-band "
			"data, so some names may be missing or wrong",
			trace->path, human_count(indexer->damaged_tables).text,
			plural(indexer->damaged_tables));
	if (indexer->samples_written > indexer->samples_found)
		notes_add_loss(trace->notes,
			       "%s: %s of %s samples cannot be read, and are left out", trace->path,
			       human_count(indexer->samples_written - indexer->samples_found).text,
			       human_count(indexer->samples_written).text);
}

static struct error *open_trace(struct trace *trace, int fd)
{
	struct native_reader *reader = trace->reader = xcalloc(1, sizeof(*reader));
	reader->fd = fd;
	struct indexer indexer = { .trace = trace,
				   .reader = reader,
				   .loader = column_loader_create() };
	struct error *err = index_chunks(&indexer);
	column_loader_destroy(indexer.loader);
	buffer_deinit(&indexer.window);
	vec_deinit(&indexer.block_events);
	TRY(err);
	if (!indexer.any_chunk)
		return error_new(ERR_FORMAT, "it is cut or damaged, and no chunk is whole");
	TRY(check_tables(&trace->sideband));
	report_damage(&indexer);

	stored_table_extend(stored_table_find(CHUNK_MACHINE), &trace->sideband, 1);
	vec_for_each(event, &trace->sideband.events) {
		event->columns &= ALL_COLUMNS;
		if (event->provenance >= PROVENANCES)
			event->provenance = FROM_UNKNOWN;
		if (!*event->name)
			event->name =
				arena_printf(&trace->sideband.strings.arena, "unknown event %td",
					     event - trace->sideband.events.at);
	}
	trace->block_count = reader->blocks.len;
	trace->allocation_parts = reader->allocations.len;
	trace->total_parts = reader->totals.len;
	return NULL;
}

static void close_trace(struct trace *trace)
{
	struct native_reader *reader = trace->reader;
	close_fd(&reader->fd);
	vec_deinit(&reader->blocks);
	vec_deinit(&reader->allocations);
	vec_deinit(&reader->totals);
	free(reader);
}

static void *scratch_create(const struct trace *trace UNUSED)
{
	return column_loader_create();
}

/* Lets scan() tell the receiver's failures from the chunk's. */
struct relay {
	batch_fn *receive;
	void *context;
	uint64_t delivered;
	bool receiver_failed;
};

static struct error *relay_batch(void *context, const struct batch *batch)
{
	struct relay *relay = context;
	struct error *err = relay->receive(relay->context, batch);
	relay->delivered += batch->rows;
	relay->receiver_failed = err != NULL;
	return err;
}

/* Reads again a header that the indexer has seen. */
static struct error *revisit(const struct trace *trace, uint64_t offset, enum chunk_kind kind,
			     struct chunk *chunk, uint64_t *body)
{
	const struct native_reader *reader = trace->reader;
	SCOPED(buffer_deinit) struct buffer header = { 0 };
	TRY(file_read_at(reader->fd, offset, CHUNK_MAX_HEADER, &header));
	size_t header_size;
	if (chunk_decode(header.data, header.len, chunk, &header_size) != CHUNK_OK ||
	    chunk->kind != kind ||
	    (kind == CHUNK_SAMPLES && chunk->event >= trace->sideband.events.len))
		return error_new(ERR_FORMAT, "%s changed while it was being read", trace->path);
	*body = offset + header_size;
	return native_check_chunk(chunk);
}

/* How many of the times come before the chunk's samples; NO_ERA if one is among or next to them. */
static size_t era_of(const struct chunk *chunk, const u64_vec *changes)
{
	if (chunk->last_time == VALUE_UNKNOWN)
		return NO_ERA;
	size_t before = chunk->first_time > 1
				? count_up_to(changes->at, changes->len, chunk->first_time - 2)
				: 0;
	return before == count_up_to(changes->at, changes->len, chunk->last_time + 1) ? before
										      : NO_ERA;
}

/* Makes a note of a chunk's damage, and passes on any other error. `lost` follows the count. */
static struct error *skip_damage(const struct trace *trace, uint64_t offset, struct error *err,
				 uint64_t rows, const char *lost)
{
	if (!err || err->code != ERR_FORMAT)
		return error_wrap(err, "%s", trace->path);
	notes_add_loss(trace->notes, "%s is damaged at byte %" PRIu64 " (%s): %s %s", trace->path,
		       offset, err->message, human_count(rows).text, lost);
	error_free(err);
	return NULL;
}

static struct error *scan(const struct trace *trace, void *loader, size_t block, uint64_t columns,
			  const u64_vec *changes, batch_fn *receive, void *context)
{
	const struct native_reader *reader = trace->reader;
	uint64_t offset = reader->blocks.at[block], body = 0;
	struct chunk chunk = { 0 };
	TRY(revisit(trace, offset, CHUNK_SAMPLES, &chunk, &body));

	struct relay relay = { .receive = receive, .context = context };
	struct error *err = load_samples(loader, reader->fd, body, &chunk, columns,
					 !changes		   ? NO_ERA
					 : columns & BIT(COL_TIME) ? era_of(&chunk, changes)
								   : 0,
					 relay_batch, &relay);
	if (relay.receiver_failed)
		return err;
	return skip_damage(trace, offset, err, chunk.rows - relay.delivered,
			   "samples are left out");
}

static struct error *scan_table(const struct trace *trace, enum trace_table table, part_fn *receive,
				void *context)
{
	const struct native_reader *reader = trace->reader;
	bool totals = table == TRACE_TOTALS;
	const char *lost =
		totals ? "totals are left out"
		       : "allocations are left out, so some names may be missing or wrong";
	SCOPED(sideband_deinit) struct sideband rows = { 0 };
	struct column_loader *loader = column_loader_create();
	struct error *err = NULL;
	const u64_vec *offsets = totals ? &reader->totals : &reader->allocations;
	for (size_t part = 0; !err && part < offsets->len; part++) {
		uint64_t offset = offsets->at[part], body = 0;
		struct chunk chunk = { 0 };
		rows.allocations.len = rows.totals.len = 0;
		err = revisit(trace, offset, totals ? CHUNK_TOTALS : CHUNK_ALLOCATIONS, &chunk,
			      &body);
		if (!err)
			err = skip_damage(trace, offset,
					  load_table(loader, reader->fd, body, &chunk, &rows),
					  chunk.rows, lost);
		if (!err)
			err = receive(context, &rows);
	}
	column_loader_destroy(loader);
	return err;
}

const struct trace_format native_format = {
	.name = "memrec",
	.flush_sums = column_loader_flush,
	.recognize = recognize,
	.open = open_trace,
	.close = close_trace,
	.scratch_create = scratch_create,
	.scratch_destroy = column_loader_destroy,
	.scan = scan,
	.scan_table = scan_table,
};
