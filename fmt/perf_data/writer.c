#include "fmt/perf_data/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "fmt/perf_abi/abi.h"
#include "fmt/perf_data/encode.h"
#include "fmt/perf_data/header.h"
#include "fmt/trace/outcome.h"

struct writer {
	const struct trace *trace;
	struct perf_encoder encoder;
	int fd;
	uint64_t written;
	struct buffer out;
};

static struct error *flush(struct writer *writer)
{
	TRY(file_write(writer->fd, writer->out.data, writer->out.len));
	writer->written += writer->out.len;
	writer->out.len = 0;
	return NULL;
}

static void admit_cpu(struct perf_encoder *encoder, uint64_t cpu)
{
	if (cpu < LIMIT_CPUS)
		encoder->cpu_count = MAX(encoder->cpu_count, cpu + 1);
}

static struct error *admit_cpus(void *encoder, const struct batch *batch)
{
	for (size_t row = 0; row < batch->rows; row++)
		admit_cpu(encoder, batch_value(batch, COL_CPU, row, 0));
	return NULL;
}

/* perf indexes its tables with a sample's CPU, so they must cover every one that occurs. */
static struct error *count_cpus(struct writer *writer)
{
	admit_cpu(&writer->encoder, 0);
	vec_for_each(place, &writer->trace->sideband.cpus)
		admit_cpu(&writer->encoder, place->cpu);
	return trace_scan(writer->trace, BIT(COL_CPU), admit_cpus, &writer->encoder);
}

static struct error *write_batch(void *context, const struct batch *batch)
{
	struct writer *writer = context;
	perf_encode_samples(&writer->encoder, batch, &writer->out);
	return flush(writer);
}

static struct error *write_records(struct writer *writer)
{
	perf_encode_sideband(&writer->encoder, &writer->out);
	TRY(flush(writer));
	return trace_scan(writer->trace, ALL_COLUMNS, write_batch, writer);
}

static struct error *write_pipe_form(struct writer *writer)
{
	struct buffer *out = &writer->out;
	/* In a pipe, perf 6.1 looks for an event's IDs after an attr of its own size. */
	writer->encoder.attr_size = MAX(writer->encoder.attr_size, ATTR_BYTES_LINUX_6_1);
	buffer_put_le(out, PERF_FILE_MAGIC, PERF_WORD);
	buffer_put_le(out, PERF_PIPE_HEADER_BYTES, PERF_WORD);
	for (size_t event = 0; event < writer->trace->sideband.events.len; event++) {
		size_t start = perf_begin_record(out, RECORD_ATTR, 0);
		perf_encode_attr(&writer->encoder, event, out);
		buffer_put_le(out, perf_event_id(event), PERF_WORD);
		perf_end_record(out, start);
	}
	for (unsigned feature = FEATURE_HOSTNAME; feature <= FEATURE_LAST_KNOWN; feature++) {
		size_t start = perf_begin_record(out, RECORD_FEATURE, 0);
		buffer_put_le(out, feature, PERF_WORD);
		size_t empty = out->len;
		perf_encode_feature(&writer->encoder, feature, out);
		if (out->len == empty)
			out->len = start;
		else if (!perf_end_record(out, start))
			return error_new(ERR_UNSUPPORTED,
					 "the description of this recording is too "
					 "long for a pipe: name a file with -o");
	}
	perf_encode_build_ids(&writer->encoder, out);
	return write_records(writer);
}

/* Appends the index of the sections and then the sections, and returns the bitmap. */
static uint64_t put_features(struct writer *writer)
{
	SCOPED(buffer_deinit) struct buffer sections = { 0 };
	uint64_t present = 0, starts[FEATURE_LAST_KNOWN + 2] = { 0 };
	for (unsigned feature = 0; feature <= FEATURE_LAST_KNOWN; feature++) {
		perf_encode_feature(&writer->encoder, feature, &sections);
		starts[feature + 1] = sections.len;
		present |= sections.len > starts[feature] ? BIT(feature) : 0;
	}
	uint64_t base =
		writer->written + (uint64_t)__builtin_popcountll(present) * PERF_SECTION_BYTES;
	bits_for_each(feature, present) {
		buffer_put_le(&writer->out, base + starts[feature], PERF_WORD);
		buffer_put_le(&writer->out, starts[feature + 1] - starts[feature], PERF_WORD);
	}
	buffer_put(&writer->out, sections.data, sections.len);
	return present;
}

static struct error *write_file_form(struct writer *writer)
{
	struct buffer *out = &writer->out;
	size_t events = writer->trace->sideband.events.len;
	buffer_fill(out, 0, PERF_FILE_HEADER_BYTES);
	for (size_t event = 0; event < events; event++)
		buffer_put_le(out, perf_event_id(event), PERF_WORD);
	uint64_t attrs = out->len, entry_size = writer->encoder.attr_size + PERF_SECTION_BYTES;
	for (size_t event = 0; event < events; event++) {
		perf_encode_attr(&writer->encoder, event, out);
		buffer_put_le(out, PERF_FILE_HEADER_BYTES + event * PERF_WORD, PERF_WORD);
		buffer_put_le(out, PERF_WORD, PERF_WORD);
	}
	uint64_t data = out->len;
	/* A data size of 0 would mean that the writer was killed. */
	perf_end_record(out, perf_begin_record(out, RECORD_FINISHED_ROUND, 0));
	TRY(write_records(writer));
	uint64_t data_size = writer->written - data, features = put_features(writer);
	TRY(flush(writer));

	const uint64_t header[PERF_FILE_HEADER_BYTES / PERF_WORD] = {
		PERF_FILE_MAGIC, PERF_FILE_HEADER_BYTES, entry_size, attrs, data - attrs, data,
		data_size,	 [9] = features,
	};
	for (size_t i = 0; i < ARRAY_LEN(header); i++)
		buffer_put_le(out, header[i], PERF_WORD);
	if (lseek(writer->fd, 0, SEEK_SET) < 0)
		return error_system(errno, "cannot write");
	return flush(writer);
}

static bool can_seek_back(int fd)
{
	struct stat status;
	return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && !status.st_size &&
	       !(fcntl(fd, F_GETFL) & O_APPEND);
}

static void note_what_is_dropped(const struct trace *trace)
{
	const struct sideband *sideband = &trace->sideband;
	uint64_t columns = 0;
	bool has_model = false;
	vec_for_each(event, &sideband->events) {
		columns |= event->columns;
		has_model |= *event->model != 0;
	}
	const struct {
		bool present;
		const char *name;
	} parts[] = {
		{ trace->allocation_parts, "allocation sites" },
		{ trace->sideband.range_names.len, "the names from MEMREC_NAME" },
		{ sideband->symbols.len, "saved symbols" },
		{ columns & BIT(COL_ACCESS_SIZE), "access sizes" },
		{ columns & BIT(COL_STRIDE), "strides" },
		{ columns & BIT(COL_ADDR_KIND), "address kinds, base-only addresses" },
		{ columns & BIT(COL_ACTIVITY), "which time was the kernel's" },
		{ sideband->unsampled.len, "the time that could not be sampled" },
		{ trace->total_parts, "the simulator's exact totals" },
		{ has_model, "the simulator's settings" },
		{ sideband->counters.len, "counter readings" },
		{ outcome_ending(sideband), "how the run ended" },
		{ outcome_why_incomplete(sideband) || (trace->notes && trace->notes->has_loss),
		  "that the recording is incomplete" },
		{ sideband->windows.len, "which part of the run was recorded" },
		{ sideband->remarks.len, "the recorder's notes" },
	};
	SCOPED(buffer_deinit) struct buffer list = { 0 };
	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		if (parts[i].present)
			buffer_printf(&list, "%s%s", list.len ? ", " : "", parts[i].name);
	if (list.len)
		notes_add(trace->notes, "dropped, as a perf.data has no place for them: %s",
			  buffer_str(&list));
}

struct error *perf_write_trace(const struct trace *trace, int fd)
{
	if (trace->sideband.counters.len && !trace->sideband.events.len)
		return error_new(ERR_UNSUPPORTED,
				 "%s holds only counter readings, which a perf.data does not take: "
				 "`memrep stat --format csv` prints them",
				 trace->path);
	if (!trace->sideband.events.len)
		return error_new(ERR_FORMAT, "%s has no events, and a perf.data needs one",
				 trace->path);
	note_what_is_dropped(trace);
	struct writer writer = { .trace = trace, .fd = fd };
	perf_encoder_init(&writer.encoder, &trace->sideband);
	struct error *err = count_cpus(&writer);
	if (!err)
		err = can_seek_back(fd) ? write_file_form(&writer) : write_pipe_form(&writer);
	perf_encoder_deinit(&writer.encoder);
	buffer_deinit(&writer.out);
	return err;
}
