#include "fmt/perf_data/reader.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/human.h"
#include "base/parse.h"
#include "fmt/perf_abi/abi.h"
#include "fmt/perf_data/scanner.h"

enum { LARGEST_SECTION = 1 << 26, OLD_FILE_HEADER_BYTES = 72 };

struct section {
	uint64_t offset, size;
};

static bool recognize(const uint8_t *start, size_t size)
{
	return size >= sizeof(uint64_t) && (load_u64(start, false) == PERF_FILE_MAGIC ||
					    load_u64(start, true) == PERF_FILE_MAGIC);
}

static struct section take_section(struct cursor *in)
{
	struct section section = { .offset = cursor_u64(in) };
	section.size = cursor_u64(in);
	return section;
}

/* The cursor has overrun if the section is not all there, or is absurdly large. */
static struct error *read_section(const struct trace *trace, struct section section,
				  struct buffer *bytes, struct cursor *in)
{
	const struct perf_reader *reader = trace->reader;
	bool fits = section.size <= MIN(LARGEST_SECTION, trace->bytes);
	TRY(file_read_at(reader->fd, section.offset, fits ? section.size : 0, bytes));
	*in = cursor_make(bytes->data, bytes->len, reader->big_endian);
	if (bytes->len != section.size)
		cursor_fail(in);
	return NULL;
}

static struct error *read_events(struct perf_indexer *indexer, struct section attrs,
				 uint64_t entry_size)
{
	if (entry_size < PERF_ATTR_SIZE_VER0 + PERF_SECTION_BYTES || attrs.size < entry_size)
		return error_new(ERR_FORMAT, "its header is damaged: it lists no events");
	if (attrs.size / entry_size > LIMIT_EVENTS)
		return limit_passed("the number of events", LIMIT_EVENTS);
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	SCOPED(buffer_deinit) struct buffer id_bytes = { 0 };
	struct cursor in, ids;
	TRY(read_section(indexer->trace, attrs, &bytes, &in));
	if (in.overrun)
		return error_new(ERR_FORMAT, "it is cut or damaged in its list of events");
	for (uint64_t id_total = 0; cursor_left(&in) >= entry_size; id_total += id_bytes.len) {
		struct cursor attr = cursor_slice(&in, entry_size - PERF_SECTION_BYTES);
		TRY(read_section(indexer->trace, take_section(&in), &id_bytes, &ids));
		if (ids.overrun || id_total > indexer->trace->bytes)
			return error_new(ERR_FORMAT, "it is cut or damaged in its events' IDs");
		perf_header_add_event(indexer->header, attr, ids);
	}
	return NULL;
}

/* The bitmap is an array of the recorder's longs. Only on a big-endian machine does their width
 * matter, and there it shows in where the first few features, which every file has, appear. */
static void take_feature_bits(struct cursor *in, uint64_t bits[FEATURE_BITS / 64])
{
	bool halves_swapped = false;
	for (size_t i = 0; i < FEATURE_BITS / 64; i++) {
		bits[i] = cursor_u64(in);
		if (!i)
			halves_swapped = in->big_endian && !(bits[0] & BIT(FEATURE_HOSTNAME)) &&
					 bits[0] >> 32 & BIT(FEATURE_HOSTNAME);
		if (halves_swapped)
			bits[i] = bits[i] << 32 | bits[i] >> 32;
	}
}

/* The sections are listed at `index`, right after the data. One may hold `more` records. */
static struct error *read_features(struct perf_indexer *indexer, const uint64_t *bits,
				   uint64_t index, struct section *more)
{
	const struct trace *trace = indexer->trace;
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	for (unsigned feature = 0; feature < FEATURE_BITS; feature++) {
		if (!(bits[feature / 64] & BIT(feature % 64)))
			continue;
		struct cursor in;
		TRY(read_section(trace, (struct section){ index, PERF_SECTION_BYTES }, &bytes,
				 &in));
		index += PERF_SECTION_BYTES;
		struct section section = take_section(&in);
		if (in.overrun || section.offset > trace->bytes ||
		    section.size > trace->bytes - section.offset) {
			notes_add(trace->notes,
				  "%s is cut after its samples: event names, build IDs or facts "
				  "about the machine are missing",
				  trace->path);
		} else if (feature == FEATURE_SIMPLEPERF_INIT_MAP) {
			*more = section;
		} else if (feature > FEATURE_LAST_KNOWN && !perf_header_uses_feature(feature)) {
			indexer->header->unknown_features++;
		} else if (section.size > LARGEST_SECTION) {
			perf_header_skip_feature(indexer->header, feature,
						 limit_passed_size("its size", LARGEST_SECTION));
		} else if (perf_header_uses_feature(feature)) {
			TRY(read_section(trace, section, &bytes, &in));
			perf_header_add_feature(indexer->header, feature, in);
		}
	}
	return NULL;
}

static struct error *list_parts(const char *folder, u64_vec *numbers)
{
	DIR *dir = opendir(folder);
	if (!dir)
		return error_system(errno, "cannot list %s", folder);
	for (const struct dirent *entry; (entry = readdir(dir));) {
		uint64_t number;
		if (str_starts(entry->d_name, "data.") &&
		    parse_u64(entry->d_name + strlen("data."), &number))
			vec_push(numbers, number);
	}
	closedir(dir);
	u64_vec_sort_unique(numbers);
	return NULL;
}

static struct error *read_part(struct perf_indexer *indexer, uint64_t number)
{
	struct trace *trace = indexer->trace;
	struct perf_reader *reader = trace->reader;
	SCOPED(free_ptr) char *path = xasprintf("%s.%" PRIu64, trace->path, number);
	SCOPED(close_fd) int fd = -1;
	uint64_t size;
	TRY(file_open_regular(path, &fd));
	TRY(trace_add_file(trace, fd, &size));
	if (!size)
		return NULL;
	trace->bytes += size;
	vec_push(&reader->parts, fd);
	fd = -1;
	return perf_index_records(indexer, *vec_last(&reader->parts), 0, size);
}

/* `perf record --threads` puts each ring's records in DIR/data.N, beside the header in DIR/data. */
static struct error *read_parts(struct perf_indexer *indexer)
{
	const struct trace *trace = indexer->trace;
	const char *name = path_base(trace->path);
	SCOPED(u64_vec_deinit) u64_vec numbers = { 0 };
	SCOPED(free_ptr) char *folder = xasprintf("%.*s.", (int)(name - trace->path), trace->path);
	if (str_eq(name, "data"))
		TRY(list_parts(folder, &numbers));
	if (!numbers.len)
		return error_new(
			ERR_FORMAT,
			"it was recorded with --threads, and its samples are in the files "
			"data.0, data.1 and so on: give -i the directory that holds them all");
	uint64_t missing = *vec_last(&numbers) - (numbers.len - 1);
	if (missing)
		notes_add_loss(trace->notes,
			       "%s lacks at least %s of its data.N files, and the samples in them",
			       trace->path, human_count(missing).text);
	vec_for_each(number, &numbers)
		TRY(read_part(indexer, *number));
	return NULL;
}

static struct error *read_file_form(struct perf_indexer *indexer, struct cursor *in,
				    uint64_t header_size)
{
	const struct trace *trace = indexer->trace;
	uint64_t entry_size = cursor_u64(in);
	struct section attrs = take_section(in), data = take_section(in);
	take_section(in); /* event types, no longer used */
	if (in->overrun || header_size < OLD_FILE_HEADER_BYTES)
		return error_new(ERR_FORMAT, "it is cut or damaged in its header");
	TRY(read_events(indexer, attrs, entry_size));
	uint64_t features[FEATURE_BITS / 64] = { 0 };
	if (header_size >= PERF_FILE_HEADER_BYTES)
		take_feature_bits(in, features);

	struct section more = { 0 };
	uint64_t present = data.offset < trace->bytes ? trace->bytes - data.offset : 0;
	if (!data.size)
		notes_add_loss(
			trace->notes,
			"%s was not finished: perf was killed or is still running; what it had not "
			"yet written is unknown, and event names and build IDs are missing",
			trace->path);
	else if (data.size > present)
		notes_add_loss(
			trace->notes,
			"%s is cut: %s of %s bytes of records (%.1f%%) are missing, as are event "
			"names and build IDs",
			trace->path, human_count(data.size - present).text,
			human_count(data.size).text,
			100.0 * (double)(data.size - present) / (double)data.size);
	else
		TRY(read_features(indexer, features, data.offset + data.size, &more));
	uint64_t size = data.size ? MIN(data.size, present) : present;
	TRY(perf_index_records(indexer, indexer->reader->fd, data.offset, data.offset + size));
	TRY(perf_index_records(indexer, indexer->reader->fd, more.offset, more.offset + more.size));
	return features[0] & BIT(FEATURE_DIR_FORMAT) ? read_parts(indexer) : NULL;
}

static void list_unread_fields(const struct perf_decoder *decoder, struct notes *names)
{
	static const struct {
		uint64_t bits;
		const char *name;
	} fields[] = {
		{ PERF_SAMPLE_RAW, "raw records" },
		{ PERF_SAMPLE_BRANCH_STACK, "branch stacks" },
		{ PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR, "registers" },
		{ PERF_SAMPLE_STACK_USER, "copies of the stack" },
		{ PERF_SAMPLE_TRANSACTION, "transaction flags" },
		{ SAMPLE_CODE_PAGE_SIZE, "code page sizes" },
	};
	vec_for_each(layout, &decoder->layouts)
		for (size_t i = 0; i < ARRAY_LEN(fields); i++)
			if (layout->sample_type & fields[i].bits)
				notes_add(names, "%s", fields[i].name);
}

static struct error *open_trace(struct trace *trace, int fd)
{
	struct perf_reader *reader = trace->reader = xcalloc(1, sizeof(*reader));
	reader->fd = fd;
	perf_decoder_init(&reader->decoder);
	deferred_init(&reader->deferred);
	leader_sampling_init(&reader->sampling);
	auxtrace_init(&reader->aux);
	reader->inflater.outer_expansion = trace->expansion;
	SCOPED(perf_header_deinit) struct perf_header header;
	perf_header_init(&header, trace, &reader->decoder);
	SCOPED(perf_counters_deinit) struct perf_counters counters;
	perf_counters_init(&counters);

	SCOPED(buffer_deinit) struct buffer start = { 0 };
	TRY(file_read_at(fd, 0, PERF_FILE_HEADER_BYTES, &start));
	struct cursor in = cursor_le(start.data, start.len);
	in.big_endian = reader->big_endian = cursor_u64(&in) != PERF_FILE_MAGIC;
	trace->sideband.machine.big_endian = in.big_endian;
	struct perf_indexer indexer = {
		.trace = trace, .reader = reader, .header = &header, .counters = &counters
	};
	uint64_t header_size = cursor_u64(&in);
	TRY(header_size == PERF_PIPE_HEADER_BYTES
		    ? perf_index_records(&indexer, fd, header_size, trace->bytes)
		    : read_file_form(&indexer, &in, header_size));
	if (!trace->sideband.events.len)
		return error_new(ERR_FORMAT, "it is cut or damaged before its list of events");
	perf_indexer_report(&indexer);
	perf_header_finish(&header);
	leader_sampling_finish(&reader->sampling, &header);
	list_unread_fields(&reader->decoder, &trace->unread);
	vec_for_each(layout, &reader->decoder.layouts)
		vec_push(&trace->register_masks,
			 layout->sample_type & PERF_SAMPLE_REGS_USER ? layout->regs_user : 0);
	TRY(auxtrace_finish(&reader->aux, trace));
	trace->block_count = reader->blocks.len + reader->aux.blocks.len;
	if (counters.present && !trace->block_count) {
		perf_counters_finish(&counters, &header,
				     indexer.damaged_bytes || indexer.malformed_records);
		/* They were counted, not sampled. */
		trace->sideband.events.len = trace->sideband.losses.len = 0;
	}
	return NULL;
}

static void close_trace(struct trace *trace)
{
	struct perf_reader *reader = trace->reader;
	close_fd(&reader->fd);
	vec_for_each(part, &reader->parts)
		close_fd(part);
	vec_deinit(&reader->parts);
	inflater_deinit(&reader->inflater);
	perf_decoder_deinit(&reader->decoder);
	deferred_deinit(&reader->deferred);
	leader_sampling_deinit(&reader->sampling);
	vec_deinit(&reader->blocks);
	auxtrace_deinit(&reader->aux);
	free(reader);
}

const struct trace_format perf_format = {
	.name = "perf.data",
	.recognize = recognize,
	.open = open_trace,
	.close = close_trace,
	.scratch_create = perf_scanner_create,
	.scratch_destroy = perf_scanner_destroy,
	.scan = perf_scan_block,
};
