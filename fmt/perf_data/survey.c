#include "fmt/perf_data/survey.h"

#include <inttypes.h>

#include "base/cli/progress.h"
#include "base/file.h"
#include "base/human.h"
#include "fmt/perf_abi/abi.h"
#include "fmt/perf_data/simpleperf.h"
#include "fmt/perf_data/skim.h"

enum {
	LARGEST_RECORD = UINT16_MAX,
	/* How many plausible records in a row end a damaged stretch. */
	CONVINCING_RUN = 3,
	LOOKAHEAD = CONVINCING_RUN * LARGEST_RECORD,
};

/* Judging a record reads it all, and a crafted file can start one at every few bytes. So the search
 * for the end of damage has an allowance of bytes to judge, and without any it passes over what
 * comes. */
enum { FIRST_ALLOWANCE = 64 << 20, ALLOWANCE_A_BYTE = 64, READS_A_JUDGEMENT = 16 };

/* One stretch of a file, seen through a window that holds a block and what is needed to judge it.
 */
struct walk {
	struct perf_survey *survey;
	int fd;
	uint64_t offset, end; /* of the window, and of the stretch */
	struct buffer window;
	bool inflated;		 /* these records came out of compressed ones */
	bool lost;		 /* searching for the end of damage */
	size_t good_sample_size; /* of the last sample that was checked in full */
	uint64_t skimmed;	 /* where the next stretch that the skim found starts */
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
		return walk->survey->aux->kind != 0;
	return record->type != RECORD_TRACING_DATA || walk->good_sample_size == SIZE_MAX;
}

/* zstd may leave samples as they are, and what perf writes ahead of the first sample may hold any
 * bytes. */
static bool hides_samples(const struct walk *walk, const struct perf_record *record,
			  struct cursor after)
{
	const struct perf_survey *survey = walk->survey;
	if (is_compressed(record)) {
		struct cursor piece = compressed_piece(record);
		if (survey->inflater->has_file || starts_zstd_frame(piece.data, piece.size))
			return false;
	} else if (record->type >= RECORD_ATTR && perf_known_type(record->type) && !walk->lost &&
		   walk->good_sample_size == SIZE_MAX) {
		return false;
	}
	return perf_hides_samples(survey->header->decoder, record, after);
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
static bool plausible(const struct walk *walk, const struct perf_record *record,
		      struct cursor after)
{
	if (record->type == PERF_RECORD_SAMPLE)
		return perf_plausible_sample(walk->survey->header->decoder, record);
	if (!perf_plausible_other(record) || !is_expected(walk, record) ||
	    hides_samples(walk, record, after))
		return false;
	if (perf_known_type(record->type))
		return true;
	/* A type from the future or from another tool, if the records go on after it. */
	for (int i = 0; i < CONVINCING_RUN; i++) {
		struct perf_record next;
		if (walk->offset + after.pos == walk->end || perf_starts_with_record(after) ||
		    large_record_size(walk, after))
			return true;
		/* The window is only sure to hold two records. */
		if (!perf_record_next(&after, &next))
			return i && cursor_left(&after) < LARGEST_RECORD &&
			       walk->offset + after.size < walk->end;
		if (!perf_plausible_other(&next))
			return false;
	}
	return true;
}

static bool convincing(struct walk *walk, struct cursor in)
{
	if (walk->judged >
	    FIRST_ALLOWANCE + ALLOWANCE_A_BYTE * (walk->offset + in.pos - walk->start))
		return false;
	struct perf_record record;
	for (int i = 0; i < CONVINCING_RUN && (!i || cursor_left(&in)); i++) {
		if (!perf_starts_with_record(in) || !perf_record_next(&in, &record))
			return false;
		walk->judged += record.body.size;
		if (!plausible(walk, &record, in))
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
		return inflater_feed(walk->survey->inflater, piece.data, piece.size);
	walk->survey->malformed_records++;
	inflater_interrupt(walk->survey->inflater);
	return NULL;
}

static void skip_type(struct perf_survey *survey, uint32_t type)
{
	uint64_t *types = survey->unknown_types;
	if (survey->unknown_type_count == ARRAY_LEN(survey->unknown_types))
		return;
	for (size_t i = 0; i < survey->unknown_type_count; i++)
		if (types[i] == type)
			return;
	types[survey->unknown_type_count++] = type;
	qsort(types, survey->unknown_type_count, sizeof(*types), compare_u64);
}

static struct error *take_record(struct walk *walk, const struct perf_record *record)
{
	struct perf_survey *survey = walk->survey;
	struct perf_header *header = survey->header;
	if (simpleperf_add_ids(header->decoder, record))
		return NULL;
	if (!perf_known_type(record->type))
		skip_type(survey, record->type);
	else if (is_compressed(record))
		return take_compressed(walk, record);
	else if (record->type == RECORD_CALLCHAIN_DEFERRED)
		survey->malformed_records += !deferred_add(survey->deferred, record);
	else if (record->type > RECORD_LAST_KERNEL)
		survey->malformed_records +=
			!perf_header_add_record(header, record) ||
			!perf_counters_add_record(survey->counters, header, record);
	else
		survey->malformed_records +=
			!perf_decode_sideband(header->decoder, record, header->sideband);
	return NULL;
}

/* The record ends at `end` in the window. False if it is malformed. */
static bool take_aux(const struct walk *walk, const struct perf_record *record, size_t end)
{
	const struct perf_survey *survey = walk->survey;
	if (record->type != RECORD_AUXTRACE)
		return auxtrace_add_record(survey->aux, survey->header->decoder, record);
	uint64_t offset = walk->offset + end;
	return auxtrace_add_piece(survey->aux, record, walk->fd, offset,
				  MIN(payload_size(record), walk->end - offset));
}

/* Takes records from the window until a block is full or something interrupts them. */
static struct error *take_block(struct walk *walk, struct cursor in)
{
	struct perf_survey *survey = walk->survey;
	const struct perf_decoder *decoder = survey->header->decoder;
	bool has_samples = false;
	uint64_t payload = 0;
	while (cursor_left(&in) && !payload &&
	       (!in.pos || walk->offset + in.pos != walk->skimmed)) {
		struct cursor after = in;
		struct perf_record record;
		bool whole = perf_record_next(&after, &record);
		if (whole && record.type == PERF_RECORD_SAMPLE &&
		    record.body.size == walk->good_sample_size && !decoder->reads_counters) {
			has_samples = true;
			size_t size = after.pos - in.pos;
			after.pos +=
				size * perf_record_repeats(
					       &after, &record,
					       (walk->skimmed - walk->offset - after.pos) / size);
		} else if (!whole || !plausible(walk, &record, after)) {
			payload = large_record_size(walk, in);
			if (payload)
				skip_type(survey, load_u32(in.data + in.pos, in.big_endian));
			/* It may only be that the window ends here. */
			walk->lost = !in.pos && !payload;
			break;
		} else if (record.type == PERF_RECORD_SAMPLE) {
			has_samples = true;
			walk->good_sample_size = record.body.size;
			if (decoder->reads_counters)
				growth_survey(survey->growth, survey->header, &record,
					      survey->blocks->len);
		} else {
			TRY(take_record(walk, &record));
			payload = payload_size(&record);
			survey->malformed_records += !take_aux(walk, &record, after.pos);
		}
		in = after;
	}
	if (has_samples)
		vec_push(survey->blocks, (struct perf_block){ .fd = walk->fd,
							      .offset = walk->offset,
							      .size = in.pos });
	walk->offset += in.pos;
	uint64_t left = walk->end - walk->offset;
	if (payload > left)
		notes_add_loss(survey->trace->notes,
			       "%s ends inside its trace data: %s bytes of that are missing",
			       survey->trace->path, human_count(payload - left).text);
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
		walk->lost = !convincing(walk, in);
	}
	walk->offset += in.pos;
	if (in.pos > PERF_HEADER_BYTES) /* room for a compressed record */
		inflater_interrupt(walk->survey->inflater);
	if (cut && walk->offset == walk->end)
		walk->survey->cut_bytes += in.pos;
	else
		walk->survey->damaged_bytes += in.pos;
}

/* Once a sample has been seen, the events are known. Samples that read counters must all be seen.
 */
static bool adopt_skimmed(struct walk *walk, struct perf_skim *skim)
{
	const struct perf_block *block =
		walk->lost || walk->good_sample_size == SIZE_MAX ||
				walk->survey->header->decoder->reads_counters
			? NULL
			: perf_skim_from(skim, walk->survey, walk->fd, walk->offset, walk->end);
	walk->skimmed = block ? block->offset : UINT64_MAX;
	if (walk->skimmed != walk->offset)
		return false;
	vec_push(walk->survey->blocks, *block);
	walk->offset += block->size;
	return true;
}

static struct error *walk_records(struct perf_survey *survey, int fd, uint64_t start, uint64_t end,
				  bool inflated)
{
	struct walk walk = { .survey = survey,
			     .fd = fd,
			     .start = start,
			     .offset = start,
			     .end = end,
			     .inflated = inflated,
			     .good_sample_size = SIZE_MAX };
	SCOPED(perf_skim_deinit) struct perf_skim skim = { 0 };
	struct error *err = NULL;
	SCOPED(progress_end) struct progress progress = { "Opening", end - start, 0 };
	while (!err && walk.offset < walk.end) {
		progress_reach(&progress, walk.offset - start);
		if (adopt_skimmed(&walk, &skim))
			continue;
		size_t size = PERF_BLOCK_BYTES + (walk.lost ? LOOKAHEAD : 0);
		size = MIN(size, walk.end - walk.offset);
		err = file_read_at(fd, walk.offset, size, &walk.window);
		if (walk.window.len < size)
			walk.end = walk.offset + walk.window.len;
		struct cursor in =
			cursor_make(walk.window.data, walk.window.len, survey->big_endian);
		if (!err && walk.lost)
			skip_damage(&walk, in);
		else if (!err)
			err = take_block(&walk, in);
	}
	buffer_deinit(&walk.window);
	return err;
}

struct error *perf_survey_records(struct perf_survey *survey, int fd, uint64_t start, uint64_t end)
{
	struct inflater *inflater = survey->inflater;
	uint64_t first = inflater->size;
	TRY(walk_records(survey, fd, start, end, false));
	inflater_rest(inflater);
	return walk_records(survey, inflater->fd, first, inflater->size, true);
}

static void report_unknown_types(const struct perf_survey *survey)
{
	SCOPED(buffer_deinit) struct buffer list = { 0 };
	size_t count = survey->unknown_type_count;
	for (size_t i = 0; i < count; i++)
		buffer_printf(&list, "%s%" PRIu64, i ? ", " : "", survey->unknown_types[i]);
	if (count == ARRAY_LEN(survey->unknown_types))
		buffer_puts(&list, " and perhaps others");
	if (count)
		notes_add(survey->trace->notes, "%s: skipped records of unknown type%s %s",
			  survey->trace->path, plural(count), buffer_str(&list));
}

bool perf_survey_met_damage(const struct perf_survey *survey)
{
	return survey->damaged_bytes || survey->malformed_records;
}

void perf_survey_report(const struct perf_survey *survey)
{
	report_unknown_types(survey);
	const struct trace *trace = survey->trace;
	uint64_t unknown = survey->header->unknown_features;
	if (unknown)
		notes_add(trace->notes,
			  "%s: skipped %s unknown header feature%s, from a newer perf or another "
			  "tool",
			  trace->path, human_count(unknown).text, plural(unknown));
	if (survey->inflater->lost_bytes)
		notes_add_loss(
			trace->notes,
			"%s is cut or damaged in its compressed data: %s bytes of that cannot be "
			"decompressed, and the samples in them are left out",
			trace->path, human_count(survey->inflater->lost_bytes).text);
	if (survey->cut_bytes)
		notes_add_loss(trace->notes,
			       "%s ends inside a record: its last %s bytes are unusable",
			       trace->path, human_count(survey->cut_bytes).text);
	if (survey->damaged_bytes)
		notes_add_loss(
			trace->notes,
			"%s is damaged: skipped %s bytes, and the samples in them are left out",
			trace->path, human_count(survey->damaged_bytes).text);
	if (survey->malformed_records)
		notes_add(trace->notes, "%s is damaged: skipped %s malformed record%s", trace->path,
			  human_count(survey->malformed_records).text,
			  plural(survey->malformed_records));
}
