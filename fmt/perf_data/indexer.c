#include "fmt/perf_data/indexer.h"

#include <inttypes.h>

#include "base/cli/progress.h"
#include "base/file.h"
#include "base/human.h"
#include "fmt/perf_abi/abi.h"
#include "fmt/perf_data/read_ahead.h"
#include "fmt/perf_data/simpleperf.h"

enum {
	LARGEST_RECORD = UINT16_MAX,
	/* How many valid records in a row end a damaged stretch. */
	VALID_RUN = 3,
	LOOKAHEAD = VALID_RUN * LARGEST_RECORD,
};

/* Judging a record reads it all, and a crafted file can start one at every few bytes. So the search
 * for the end of damage has an allowance of bytes to judge, and without any it passes over what
 * comes. */
enum { FIRST_ALLOWANCE = 64 << 20, ALLOWANCE_A_BYTE = 64, READS_A_JUDGEMENT = 16 };

/* One stretch of a file, seen through a window that holds a block and what is needed to judge it.
 */
struct walk {
	struct perf_indexer *indexer;
	int fd;
	uint64_t offset, end; /* of the window, and of the stretch */
	struct buffer window;
	bool inflated;		 /* these records came out of compressed ones */
	bool lost;		 /* searching for the end of damage */
	size_t good_sample_size; /* of the last sample that was checked in full */
	uint64_t next_stretch;	 /* where the next stretch that was read ahead starts */
	uint64_t start, judged;
};

static bool is_compressed(const struct perf_record *record)
{
	return record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED2;
}

/* The compressed records of a file are pieces of one zstd stream, cut without regard for the
 * records in it. The cursor has overrun if the record is malformed. */
static struct cursor compressed_piece(const struct perf_record *record)
{
	struct cursor in = record->body;
	return record->type == RECORD_COMPRESSED2 ? cursor_slice(&in, cursor_u64(&in)) : in;
}

/* Believing one of these in error costs most: a payload may be all the rest of the file. */
static bool is_expected(const struct walk *walk, const struct perf_record *record)
{
	if (record->type == RECORD_AUXTRACE)
		return walk->indexer->reader->aux.kind != 0;
	return record->type != RECORD_TRACING_DATA || walk->good_sample_size == SIZE_MAX;
}

/* zstd may leave samples as they are, and what perf writes ahead of the first sample may hold any
 * bytes. */
static bool hides_samples(const struct walk *walk, const struct perf_record *record,
			  struct cursor after)
{
	const struct perf_indexer *indexer = walk->indexer;
	if (is_compressed(record)) {
		struct cursor piece = compressed_piece(record);
		if (indexer->reader->inflater.has_file || starts_zstd_frame(piece.data, piece.size))
			return false;
	} else if (record->type >= RECORD_ATTR && perf_known_type(record->type) && !walk->lost &&
		   walk->good_sample_size == SIZE_MAX) {
		return false;
	}
	return perf_hides_samples(indexer->header->decoder, record, after);
}

/* simpleperf's own records may be larger than any of perf's. Returns the size of one that is next
 * in the window, if the records go on after it, and else 0. */
static uint64_t large_record_size(const struct walk *walk, struct cursor in)
{
	uint64_t start = walk->offset + in.pos;
	uint32_t type = cursor_u32(&in);
	uint64_t size = (uint64_t)cursor_u16(&in) << 16;
	size |= cursor_u16(&in);
	if (in.overrun || !perf_simpleperf_type(type) || size <= LARGEST_RECORD ||
	    size > walk->end - start)
		return 0;
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	/* Where this fails, so will the reading of the window. */
	error_free(file_read_at(walk->fd, start + size, PERF_HEADER_BYTES, &bytes));
	struct cursor next = cursor_make(bytes.data, bytes.len, in.big_endian), ahead = next;
	return start + size == walk->end || perf_starts_with_record(next) ||
			       perf_simpleperf_type(cursor_u32(&ahead))
		       ? size
		       : 0;
}

/* `after` is what follows the record. */
static bool is_valid(const struct walk *walk, const struct perf_record *record, struct cursor after)
{
	if (record->type == PERF_RECORD_SAMPLE)
		return perf_valid_sample(walk->indexer->header->decoder, record);
	if (!perf_valid_other(record) || !is_expected(walk, record) ||
	    hides_samples(walk, record, after))
		return false;
	if (perf_known_type(record->type))
		return true;
	/* A type from the future or from another tool, if the records go on after it. */
	for (int i = 0; i < VALID_RUN; i++) {
		struct perf_record next;
		if (walk->offset + after.pos == walk->end || perf_starts_with_record(after) ||
		    large_record_size(walk, after))
			return true;
		/* The window is only sure to hold two records. */
		if (!perf_record_next(&after, &next))
			return i && cursor_left(&after) < LARGEST_RECORD &&
			       walk->offset + after.size < walk->end;
		if (!perf_valid_other(&next))
			return false;
	}
	return true;
}

static bool starts_valid_run(struct walk *walk, struct cursor in)
{
	if (walk->judged >
	    FIRST_ALLOWANCE + ALLOWANCE_A_BYTE * (walk->offset + in.pos - walk->start))
		return false;
	struct perf_record record;
	for (int i = 0; i < VALID_RUN && (!i || cursor_left(&in)); i++) {
		if (!perf_starts_with_record(in) || !perf_record_next(&in, &record))
			return false;
		walk->judged += record.body.size;
		if (!is_valid(walk, &record, in))
			return false;
	}
	return true;
}

/* Two of the perf tool's records are followed by data that their size does not cover. */
static uint64_t payload_size(const struct perf_record *record)
{
	struct cursor in = record->body;
	if (record->type == RECORD_AUXTRACE)
		return cursor_u64(&in);
	return record->type == RECORD_TRACING_DATA && in.size <= PERF_WORD ? cursor_u32(&in) : 0;
}

static struct error *take_compressed(const struct walk *walk, const struct perf_record *record)
{
	struct cursor piece = compressed_piece(record);
	if (!walk->inflated && !piece.overrun)
		return inflater_feed(&walk->indexer->reader->inflater, piece.data, piece.size);
	walk->indexer->malformed_records++;
	inflater_interrupt(&walk->indexer->reader->inflater);
	return NULL;
}

static void skip_type(struct perf_indexer *indexer, uint32_t type)
{
	uint64_t *types = indexer->unknown_types;
	if (indexer->unknown_type_count == ARRAY_LEN(indexer->unknown_types))
		return;
	for (size_t i = 0; i < indexer->unknown_type_count; i++)
		if (types[i] == type)
			return;
	types[indexer->unknown_type_count++] = type;
	qsort(types, indexer->unknown_type_count, sizeof(*types), compare_u64);
}

static struct error *take_record(struct walk *walk, const struct perf_record *record)
{
	struct perf_indexer *indexer = walk->indexer;
	struct perf_header *header = indexer->header;
	if (record->type == RECORD_ATTR && header->sideband->events.len >= LIMIT_EVENTS)
		return limit_passed("the number of events", LIMIT_EVENTS);
	if (simpleperf_add_ids(header->decoder, record))
		return NULL;
	if (!perf_known_type(record->type))
		skip_type(indexer, record->type);
	else if (is_compressed(record))
		return take_compressed(walk, record);
	else if (record->type == RECORD_CALLCHAIN_DEFERRED)
		indexer->malformed_records += !deferred_add(&indexer->reader->deferred, record);
	else if (record->type > RECORD_LAST_KERNEL)
		indexer->malformed_records +=
			!perf_header_add_record(header, record) ||
			!perf_counters_add_record(indexer->counters, header, record);
	else
		indexer->malformed_records +=
			!perf_decode_sideband(header->decoder, record, header->sideband);
	return NULL;
}

/* The record ends at `end` in the window. False if it is malformed. */
static bool take_aux(const struct walk *walk, const struct perf_record *record, size_t end)
{
	const struct perf_indexer *indexer = walk->indexer;
	if (record->type != RECORD_AUXTRACE)
		return auxtrace_add_record(&indexer->reader->aux, indexer->header->decoder, record);
	uint64_t offset = walk->offset + end;
	return auxtrace_add_piece(&indexer->reader->aux, record, walk->fd, offset,
				  MIN(payload_size(record), walk->end - offset));
}

/* Takes records from the window until a block is full or something interrupts them. */
static struct error *take_block(struct walk *walk, struct cursor in)
{
	struct perf_indexer *indexer = walk->indexer;
	const struct perf_decoder *decoder = indexer->header->decoder;
	bool has_samples = false;
	uint64_t payload = 0;
	while (cursor_left(&in) && !payload &&
	       (!in.pos || walk->offset + in.pos != walk->next_stretch)) {
		struct cursor after = in;
		struct perf_record record;
		bool whole = perf_record_next(&after, &record);
		if (whole && record.type == PERF_RECORD_SAMPLE &&
		    record.body.size == walk->good_sample_size && !decoder->reads_counters) {
			has_samples = true;
			size_t size = after.pos - in.pos;
			after.pos += size * perf_record_repeats(&after, &record,
								(walk->next_stretch - walk->offset -
								 after.pos) /
									size);
		} else if (!whole || !is_valid(walk, &record, after)) {
			payload = large_record_size(walk, in);
			if (payload)
				skip_type(indexer, load_u32(in.data + in.pos, in.big_endian));
			/* It may only be that the window ends here. */
			walk->lost = !in.pos && !payload;
			break;
		} else if (record.type == PERF_RECORD_SAMPLE) {
			has_samples = true;
			walk->good_sample_size = record.body.size;
			if (decoder->reads_counters)
				leader_sampling_index(&indexer->reader->sampling, indexer->header,
						      &record, indexer->reader->blocks.len);
		} else {
			TRY(take_record(walk, &record));
			payload = payload_size(&record);
			indexer->malformed_records += !take_aux(walk, &record, after.pos);
		}
		in = after;
	}
	if (has_samples)
		vec_push(&indexer->reader->blocks, (struct perf_block){ .fd = walk->fd,
									.offset = walk->offset,
									.size = in.pos });
	walk->offset += in.pos;
	uint64_t left = walk->end - walk->offset;
	if (payload > left)
		notes_add_loss(indexer->trace->notes,
			       "%s ends inside its trace data: %s bytes of that are missing",
			       indexer->trace->path, human_count(payload - left).text);
	walk->offset += MIN(payload, left);
	return NULL;
}

static void skip_damage(struct walk *walk, struct cursor in)
{
	struct cursor ahead = in;
	struct perf_record record;
	bool cut = !perf_record_next(&ahead, &record) &&
		   (in.size < PERF_HEADER_BYTES || perf_starts_with_record(in));
	/* For the record that began the damage, and for reading the window again. */
	walk->judged += (ahead.overrun ? 0 : ahead.pos) + in.size / READS_A_JUDGEMENT;
	while (in.pos < PERF_BLOCK_BYTES && cursor_left(&in) && walk->lost) {
		cursor_u8(&in);
		walk->lost = !starts_valid_run(walk, in);
	}
	walk->offset += in.pos;
	if (in.pos > PERF_HEADER_BYTES) /* room for a compressed record */
		inflater_interrupt(&walk->indexer->reader->inflater);
	if (cut && walk->offset == walk->end)
		walk->indexer->cut_bytes += in.pos;
	else
		walk->indexer->damaged_bytes += in.pos;
}

/* Once a sample has been seen, the events are known. Samples that read counters must all be seen.
 */
static bool adopt_read_ahead(struct walk *walk, struct perf_read_ahead *ahead)
{
	const struct perf_block *block =
		walk->lost || walk->good_sample_size == SIZE_MAX ||
				walk->indexer->header->decoder->reads_counters
			? NULL
			: perf_read_ahead_from(ahead, walk->indexer, walk->fd, walk->offset,
					       walk->end);
	walk->next_stretch = block ? block->offset : UINT64_MAX;
	if (walk->next_stretch != walk->offset)
		return false;
	vec_push(&walk->indexer->reader->blocks, *block);
	walk->offset += block->size;
	return true;
}

static struct error *walk_records(struct perf_indexer *indexer, int fd, uint64_t start,
				  uint64_t end, bool inflated)
{
	struct walk walk = { .indexer = indexer,
			     .fd = fd,
			     .start = start,
			     .offset = start,
			     .end = end,
			     .inflated = inflated,
			     .good_sample_size = SIZE_MAX };
	struct perf_read_ahead ahead = { 0 };
	struct error *err = NULL;
	SCOPED(progress_end) struct progress progress = { "Opening", end - start, 0 };
	while (!err && walk.offset < walk.end) {
		progress_reach(&progress, walk.offset - start);
		if (adopt_read_ahead(&walk, &ahead))
			continue;
		size_t size = PERF_BLOCK_BYTES + (walk.lost ? LOOKAHEAD : 0);
		size = MIN(size, walk.end - walk.offset);
		err = file_read_at(fd, walk.offset, size, &walk.window);
		if (walk.window.len < size)
			walk.end = walk.offset + walk.window.len;
		struct cursor in =
			cursor_make(walk.window.data, walk.window.len, indexer->reader->big_endian);
		if (!err && walk.lost)
			skip_damage(&walk, in);
		else if (!err)
			err = take_block(&walk, in);
	}
	buffer_deinit(&walk.window);
	vec_deinit(&ahead.found);
	return err;
}

struct error *perf_index_records(struct perf_indexer *indexer, int fd, uint64_t start, uint64_t end)
{
	struct inflater *inflater = &indexer->reader->inflater;
	uint64_t first = inflater->size;
	TRY(walk_records(indexer, fd, start, end, false));
	inflater_rest(inflater);
	return walk_records(indexer, inflater->fd, first, inflater->size, true);
}

static void report_unknown_types(const struct perf_indexer *indexer)
{
	SCOPED(buffer_deinit) struct buffer list = { 0 };
	size_t count = indexer->unknown_type_count;
	for (size_t i = 0; i < count; i++)
		buffer_printf(&list, "%s%" PRIu64, i ? ", " : "", indexer->unknown_types[i]);
	if (count == ARRAY_LEN(indexer->unknown_types))
		buffer_puts(&list, " and perhaps others");
	if (count)
		notes_add(indexer->trace->notes, "%s: skipped records of unknown type%s %s",
			  indexer->trace->path, plural(count), buffer_str(&list));
}

void perf_indexer_report(const struct perf_indexer *indexer)
{
	report_unknown_types(indexer);
	const struct trace *trace = indexer->trace;
	uint64_t unknown = indexer->header->unknown_features;
	if (unknown)
		notes_add(trace->notes,
			  "%s: skipped %s unknown header feature%s, from a newer perf or another "
			  "tool",
			  trace->path, human_count(unknown).text, plural(unknown));
	if (indexer->reader->inflater.lost_bytes)
		notes_add_loss(
			trace->notes,
			"%s is cut or damaged in its compressed data: %s bytes of that cannot be "
			"decompressed, and the samples in them are left out",
			trace->path, human_count(indexer->reader->inflater.lost_bytes).text);
	if (indexer->cut_bytes)
		notes_add_loss(trace->notes,
			       "%s ends inside a record: its last %s bytes are unusable",
			       trace->path, human_count(indexer->cut_bytes).text);
	if (indexer->damaged_bytes)
		notes_add_loss(
			trace->notes,
			"%s is damaged: skipped %s bytes, and the samples in them are left out",
			trace->path, human_count(indexer->damaged_bytes).text);
	if (indexer->malformed_records)
		notes_add(trace->notes, "%s is damaged: skipped %s malformed record%s", trace->path,
			  human_count(indexer->malformed_records).text,
			  plural(indexer->malformed_records));
}
