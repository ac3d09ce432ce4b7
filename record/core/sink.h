/* Where a source puts what it gathers.
 *
 * One thread fills the pending side-band and batches. When a batch is full, and about once a
 * second, they pass to a second thread that compresses and writes them. So the pointers returned
 * here last only until the next call of sink_batch() or sink_tick(). */
#pragma once

#include "base/error.h"
#include "base/notes.h"
#include "fmt/trace/sideband.h"
#include "record/core/writer_thread.h"

struct kept_binaries;
struct sink;

/* Copies the event and its strings, and returns its index. */
size_t sink_add_event(struct sink *sink, const struct event *event);
/* The side-band rows not yet written. Their strings go in its own `strings`. */
struct sideband *sink_sideband(struct sink *sink);
/* For every reader of the trace: the notes from the `first` on. Each text is stored once. */
void sink_add_remarks(struct sink *sink, const struct notes *notes, size_t first);
/* How the run ended and what is missing from it, for the writers' functions of fmt/trace/outcome.h.
 * It lasts as long as the sink, and its rows are written last. */
struct sideband *sink_outcome(struct sink *sink);
/* The event's batch, with room for at least one more row. */
struct batch *sink_batch(struct sink *sink, size_t event);

/* Takes back this run's samples so far, with their totals and counts. Mappings and names stay. */
void sink_discard(struct sink *sink);

/* The files behind the mappings that have been shown. */
struct kept_binaries *sink_kept_binaries(struct sink *sink);

/* Between those who place uprobes and a timer, which leaves their cost out of its samples. */
struct probe_cost {
	bool has_probes;
	uint64_t left_out; /* ns */
};

struct probe_cost *sink_probe_cost(struct sink *sink);

/* Any of the functions may be NULL. */
struct sink_watcher {
	void (*see_samples)(void *context, const struct batch *batch, size_t first_row);
	void (*see_mapping)(void *context, const struct mapping *mapping);
	void *context;
	void (*see_task)(void *context, const struct task *task);
};

/* From now on, each sample, mapping and task is shown once: at the latest, by sink_show_samples().
 * A mapping has its build ID by then. The watcher's context must last until sink_end_run(), or as
 * long as the sink. */
void sink_watch(struct sink *sink, struct sink_watcher watcher);
void sink_show_samples(struct sink *sink);

/* The rest is for the sink's owner, on the thread that fills it. */

struct sink_totals {
	uint64_t samples, bytes;
	uint64_t losses[LOSS_KIND_COUNT];
	uint64_t origins; /* BIT() of each event's provenance */
	uint64_t samples_from[PROVENANCES];
	/* The highest threshold of latency, and the samples of the events that have one. */
	uint64_t min_latency, slow_samples;
};

/* Borrows `fd`; `copy`, which gets the same bytes and may be -1; and `kept`, which is shown every
 * mapping and may be NULL. `stop` is for the times when the sink waits for its reader. The second
 * thread starts with the first hand-over, and inherits the signal mask. */
struct sink *sink_create(int fd, int copy, struct kept_binaries *kept, struct stop_check stop);
/* Drops what is pending. */
void sink_destroy(struct sink *sink);

/* Whether the copy is whole. Call it after sink_flush(). */
bool sink_has_copy(const struct sink *sink);
/* Whether a write has failed, so that there is no point in gathering more. */
bool sink_is_broken(const struct sink *sink);

/* Opens newly mapped files, and hands over what is pending if it is due. Call it after each
 * look at the source, and several times a second. */
void sink_tick(struct sink *sink);
/* Returns once all that is pending is written. After a failed write the sink discards what it is
 * given, and the next call of this or sink_finish() returns that failure. */
struct error *sink_flush(struct sink *sink);
/* Flushes, and forgets the watchers, so that another source can take over. */
struct error *sink_end_run(struct sink *sink);
/* Flushes, and marks the trace as whole. */
struct error *sink_finish(struct sink *sink, struct sink_totals *totals);
