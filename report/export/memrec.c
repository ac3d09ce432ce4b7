/* Any trace as one of memrec's own, with the names that its samples need. */
#include <inttypes.h>

#include "decode/save_names.h"
#include "fmt/native/writer.h"
#include "fmt/trace/outcome.h"
#include "report/export/export.h"

/* The latter is for all events together. */
enum { MOST_HELD_FRAMES = 1 << 20, MOST_HELD_ROWS = 32 * NATIVE_CHUNK_ROWS };

/* Readers yield small batches, and large ones compress better. */
struct collector {
	struct native_writer *writer;
	struct batch *held; /* by event */
	size_t capacity;    /* of each */
};

static struct error *release(struct collector *collector, struct batch *held)
{
	struct error *err = native_write_batch(collector->writer, held);
	batch_deinit(held);
	*held = (struct batch){ 0 };
	return err;
}

static struct error *collect(void *context, const struct batch *batch)
{
	struct collector *collector = context;
	struct batch *held = &collector->held[batch->event];
	if (held->columns != batch->columns || held->rows + batch->rows > held->capacity ||
	    held->frames.len > MOST_HELD_FRAMES) {
		TRY(release(collector, held));
		batch_init(held, batch->event, batch->columns,
			   MAX(collector->capacity, batch->rows));
	}
	batch_append(held, batch, 0, batch->rows);
	return NULL;
}

static struct error *write_samples(const struct trace *trace, struct native_writer *writer)
{
	size_t events = trace->sideband.events.len;
	SCOPED(free_ptr) struct batch *held = xcalloc(events + 1, sizeof(*held));
	struct collector collector = { writer, held,
				       MIN(MOST_HELD_ROWS / (events + 1), NATIVE_CHUNK_ROWS) };
	struct error *err = trace_scan(trace, ALL_COLUMNS, collect, &collector);
	for (size_t event = 0; event < events; event++)
		err = error_first(err, release(&collector, &held[event]));
	return err;
}

/* The copy of a damaged file is well-formed, and must still say that samples are missing. */
static void remark_on_damage(const struct trace *trace, struct sideband *out)
{
	SCOPED(str_vec_deinit) str_vec notes = notes_sorted(trace->notes);
	vec_for_each(note, &notes)
		if (str_starts(*note, trace->path))
			vec_push(&out->remarks, (struct remark){ sideband_keep(out, *note) });
	if (trace->notes->has_loss)
		outcome_add_gap(out, OUTCOME_DAMAGED,
				"it is a copy of a file that was cut or damaged");
}

static bool first_time(struct strset *seen, char table, const char *path, const char *build_id,
		       uint64_t vaddr)
{
	SCOPED(free_ptr)
	char *key = xasprintf("%c %" PRIx64 " %s %s", table, vaddr, build_id, path);
	return strset_add(seen, key);
}

/* Adds the rows to `seen`, and copies the new ones to `keep` unless that is NULL. */
static void sift_names(const struct sideband *names, struct strset *seen, struct sideband *keep)
{
	vec_for_each(row, &names->segments)
		if (first_time(seen, 'p', row->path, row->build_id, row->vaddr) && keep)
			vec_push(&keep->segments, *row);
	vec_for_each(row, &names->symbols)
		if (first_time(seen, row->kind ? 'v' : 'f', row->path, row->build_id, row->vaddr) &&
		    keep)
			vec_push(&keep->symbols, *row);
}

static struct error *write_part(void *writer, const struct sideband *part)
{
	return native_write_sideband(writer, part);
}

static struct error *write_trace(const struct trace *trace, struct binary_set *binaries,
				 struct native_writer *writer)
{
	TRY(native_write_sideband(writer, &trace->sideband));
	TRY(trace_scan_table(trace, TRACE_ALLOCATIONS, write_part, writer));
	TRY(trace_scan_table(trace, TRACE_TOTALS, write_part, writer));
	TRY(write_samples(trace, writer));
	SCOPED(sideband_deinit) struct sideband found = { 0 };
	SCOPED(sideband_deinit) struct sideband added = { 0 };
	SCOPED(strset_deinit) struct strset seen = { 0 };
	remark_on_damage(trace, &added);
	TRY(symbols_save(trace, binaries, &found));
	sift_names(&trace->sideband, &seen, NULL);
	sift_names(&found, &seen, &added);
	vec_append(&added.calls, &found.calls); /* only those that the trace lacks */
	vec_append(&added.tail_calls, &found.tail_calls);
	vec_append(&added.data_names, &found.data_names);
	TRY(native_write_sideband(writer, &added));
	return native_write_end(writer);
}

static struct error *write_file(const struct export_job *job)
{
	const struct dataset *dataset = job->app->dataset;
	struct native_writer *writer = native_writer_create(job->fd);
	struct error *err = write_trace(dataset->inputs.at[0].trace, dataset->binaries, writer);
	native_writer_destroy(writer);
	return err;
}

const struct export_format memrec_export = {
	.name = "memrec",
	.help = "memrec's trace, with the names that it needs on another machine",
	.write = write_file,
	.binary = true,
	.whole_trace = true,
};
