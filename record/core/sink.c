#include "record/core/sink.h"

#include "fmt/native/writer.h"
#include "fmt/trace/outcome.h"
#include "record/core/kept_binaries.h"
#include "record/core/text_watch.h"

enum {
	/* Leaves time to write, so that a killed recorder loses about a second. */
	HAND_OVER_NS = 800 * 1000 * 1000,
	MAX_PENDING_FRAMES = 1 << 21,
	MAX_PENDING_ROWS = 1 << 16, /* of side-band */
};

/* What is handed over at once. There are two, which change places: that bounds the memory, and a
 * writer that cannot keep up shows as counted losses at the source. */
struct pending_rows {
	struct sideband sideband;
	VEC(struct batch) batches; /* by event */
	bool discards;		   /* what the run has written before */
	bool is_last;
};

struct sink {
	struct pending_rows pending;
	struct sideband outcome;
	struct strset remarks;
	u64_vec columns; /* by event */
	uint64_t handed_over_at;
	size_t first_event; /* of this run */
	struct kept_binaries *kept;
	struct text_watch text_watch;
	size_t mappings_kept, mappings_shown, tasks_shown; /* of those pending */
	VEC(struct sink_watcher) watches;
	u64_vec rows_shown; /* of those pending, by event */
	struct writer_thread thread;
	struct stop_check stop;
	struct probe_cost probe_cost;

	/* The thread's, unless it is idle. */
	struct pending_rows outgoing;
	struct native_writer *writer;
	struct sink_totals totals, before_run;
	u64_vec origins, min_latencies; /* by event */
	struct error *failure;
	_Atomic bool broken;
};

static void forget_samples(struct sink *sink)
{
	struct sink_totals all = sink->totals;
	sink->totals = sink->before_run;
	sink->totals.min_latency = all.min_latency;
	sink->totals.losses[LOSS_RING] = all.losses[LOSS_RING];
}

static struct error *write_outgoing(struct sink *sink)
{
	struct sideband *sideband = &sink->outgoing.sideband;
	if (sink->outgoing.discards) {
		TRY(native_write_discard(sink->writer, sink->first_event));
		forget_samples(sink);
	}
	TRY(native_write_sideband(sink->writer, sideband));
	for (int kind = 0; kind < LOSS_KIND_COUNT; kind++)
		sink->totals.losses[kind] += sideband_losses(sideband, kind);
	vec_for_each(event, &sideband->events) {
		vec_push(&sink->origins, event->provenance);
		vec_push(&sink->min_latencies, event->min_latency);
		sink->totals.min_latency = MAX(sink->totals.min_latency, event->min_latency);
	}
	vec_for_each(origin, &sink->origins)
		sink->totals.origins |= BIT(*origin);
	vec_for_each(batch, &sink->outgoing.batches) {
		if (batch->rows)
			TRY(native_write_batch(sink->writer, batch));
		sink->totals.samples += batch->rows;
		sink->totals.samples_from[sink->origins.at[batch->event]] += batch->rows;
		if (sink->min_latencies.at[batch->event])
			sink->totals.slow_samples += batch->rows;
	}
	return sink->outgoing.is_last ? native_write_end(sink->writer) : NULL;
}

static void pending_rows_clear(struct pending_rows *rows)
{
	sideband_deinit(&rows->sideband);
	rows->sideband = (struct sideband){ 0 };
	rows->discards = false;
	vec_for_each(batch, &rows->batches)
		batch_clear(batch);
}

static void dispose_of_outgoing(void *context)
{
	struct sink *sink = context;
	if (!sink->broken) {
		sink->failure = write_outgoing(sink);
		sink->broken = sink->failure != NULL;
	}
	pending_rows_clear(&sink->outgoing);
}

static void keep_new_binaries(struct sink *sink)
{
	if (sink->kept) {
		text_watch_add(&sink->text_watch, &sink->pending.sideband, sink->mappings_kept);
		kept_binaries_add(sink->kept, &sink->pending.sideband, sink->mappings_kept);
	}
	sink->mappings_kept = sink->pending.sideband.mappings.len;
}

void sink_watch(struct sink *sink, struct sink_watcher watcher)
{
	vec_push(&sink->watches, watcher);
}

void sink_show_samples(struct sink *sink)
{
	keep_new_binaries(sink);
	for (size_t i = 0; sink->watches.len && i < sink->pending.batches.len; i++) {
		if (i == sink->rows_shown.len)
			vec_push(&sink->rows_shown, 0);
		const struct batch *batch = &sink->pending.batches.at[i];
		vec_for_each(watch, &sink->watches)
			if (watch->see_samples)
				watch->see_samples(watch->context, batch, sink->rows_shown.at[i]);
		sink->rows_shown.at[i] = batch->rows;
	}
	const struct sideband *sideband = &sink->pending.sideband;
	for (; sink->mappings_shown < sideband->mappings.len; sink->mappings_shown++)
		vec_for_each(watch, &sink->watches)
			if (watch->see_mapping)
				watch->see_mapping(watch->context,
						   &sideband->mappings.at[sink->mappings_shown]);
	for (; sink->tasks_shown < sideband->tasks.len; sink->tasks_shown++)
		vec_for_each(watch, &sink->watches)
			if (watch->see_task)
				watch->see_task(watch->context,
						&sideband->tasks.at[sink->tasks_shown]);
}

static void hand_over(struct sink *sink)
{
	sink_show_samples(sink);
	sink->rows_shown.len = 0;
	sink->mappings_kept = sink->mappings_shown = sink->tasks_shown = 0;
	if (!writer_thread_await(&sink->thread, sink->stop)) {
		pending_rows_clear(&sink->pending);
		return;
	}
	struct pending_rows empty = sink->outgoing;
	sink->outgoing = sink->pending;
	sink->pending = empty;
	sink->handed_over_at = monotonic_ns();
	writer_thread_send(&sink->thread);
}

struct sink *sink_create(int fd, int copy, struct kept_binaries *kept, struct stop_check stop)
{
	struct sink *sink = xcalloc(1, sizeof(*sink));
	writer_thread_init(&sink->thread, dispose_of_outgoing, sink);
	sink->writer = native_writer_create(fd);
	sink->writer->copy = copy;
	sink->kept = kept;
	text_watch_init(&sink->text_watch);
	sink->stop = stop;
	return sink;
}

static void pending_rows_deinit(struct pending_rows *rows)
{
	sideband_deinit(&rows->sideband);
	vec_for_each(batch, &rows->batches)
		batch_deinit(batch);
	vec_deinit(&rows->batches);
}

void sink_destroy(struct sink *sink)
{
	if (!sink || !writer_thread_deinit(&sink->thread))
		return;
	pending_rows_deinit(&sink->pending);
	pending_rows_deinit(&sink->outgoing);
	sideband_deinit(&sink->outcome);
	strset_deinit(&sink->remarks);
	text_watch_deinit(&sink->text_watch);
	vec_deinit(&sink->columns);
	vec_deinit(&sink->origins);
	vec_deinit(&sink->min_latencies);
	vec_deinit(&sink->watches);
	vec_deinit(&sink->rows_shown);
	native_writer_destroy(sink->writer);
	error_free(sink->failure);
	free(sink);
}

size_t sink_add_event(struct sink *sink, const struct event *event)
{
	struct sideband *sideband = &sink->pending.sideband;
	struct event copy = *event;
	copy.name = sideband_keep(sideband, event->name ?: "");
	copy.pmu = sideband_keep(sideband, event->pmu ?: "");
	copy.model = sideband_keep(sideband, event->model ?: "");
	vec_push(&sideband->events, copy);
	vec_push(&sink->columns, event->columns);
	return sink->columns.len - 1;
}

struct sideband *sink_sideband(struct sink *sink)
{
	return &sink->pending.sideband;
}

void sink_add_remarks(struct sink *sink, const struct notes *notes, size_t first)
{
	struct sideband *sideband = &sink->pending.sideband;
	for (size_t i = first; i < notes->set.strings.len; i++) {
		const char *text = notes->set.strings.at[i];
		if (strset_find(&sink->remarks, text) == STRSET_ABSENT)
			vec_push(&sideband->remarks,
				 (struct remark){ sideband_keep(sideband, text) });
		strset_keep(&sink->remarks, text);
	}
}

struct kept_binaries *sink_kept_binaries(struct sink *sink)
{
	return sink->kept;
}

struct probe_cost *sink_probe_cost(struct sink *sink)
{
	return &sink->probe_cost;
}

struct sideband *sink_outcome(struct sink *sink)
{
	return &sink->outcome;
}

static struct batch *pending_batch(struct sink *sink, size_t event)
{
	for (size_t next; (next = sink->pending.batches.len) <= event;) {
		struct batch batch;
		batch_init(&batch, next, sink->columns.at[next], NATIVE_CHUNK_ROWS);
		vec_push(&sink->pending.batches, batch);
	}
	return &sink->pending.batches.at[event];
}

struct batch *sink_batch(struct sink *sink, size_t event)
{
	struct batch *batch = pending_batch(sink, event);
	if (batch->rows < batch->capacity && batch->frames.len < MAX_PENDING_FRAMES)
		return batch;
	hand_over(sink);
	return pending_batch(sink, event);
}

void sink_discard(struct sink *sink)
{
	sink_show_samples(sink);
	sink->rows_shown.len = 0;
	vec_for_each(batch, &sink->pending.batches)
		batch_clear(batch);
	sideband_discard(&sink->pending.sideband, sink->first_event);
	sink->pending.discards = true;
}

bool sink_has_copy(const struct sink *sink)
{
	return sink->writer->copy >= 0;
}

bool sink_is_broken(const struct sink *sink)
{
	return sink->broken || sink->thread.abandoned;
}

void sink_tick(struct sink *sink)
{
	const struct sideband *sideband = &sink->pending.sideband;
	keep_new_binaries(sink);
	if (monotonic_ns() - sink->handed_over_at >= HAND_OVER_NS ||
	    sideband->mappings.len + sideband->tasks.len + sideband->allocations.len +
			    sideband->readings.len + sideband->totals.len +
			    sideband->range_names.len >=
		    MAX_PENDING_ROWS)
		hand_over(sink);
}

struct error *sink_flush(struct sink *sink)
{
	hand_over(sink);
	if (!writer_thread_await(&sink->thread, sink->stop))
		return error_new(ERR_UNSUPPORTED,
				 "memrec was told to end, and its reader takes nothing");
	struct error *failure = sink->failure;
	sink->failure = NULL;
	return failure;
}

struct error *sink_end_run(struct sink *sink)
{
	struct error *err = sink_flush(sink);
	sink->watches.len = 0;
	if (!sink->thread.abandoned) {
		sink->first_event = sink->columns.len;
		sink->before_run = sink->totals;
	}
	return err;
}

struct error *sink_finish(struct sink *sink, struct sink_totals *totals)
{
	outcome_copy(&sink->outcome, &sink->pending.sideband);
	sink->pending.is_last = true;
	struct error *err = sink_flush(sink);
	if (sink->thread.abandoned)
		return err;
	*totals = sink->totals;
	totals->bytes = sink->writer->bytes;
	return err;
}
