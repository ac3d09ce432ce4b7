/* The probes' samples on their way from the rings to the backlog.
 *
 * A thread's samples come from several rings, so they wait to be put in order of time. Then a copy
 * of the stack gives a call its callers, and goes no further. Where samples were lost, every block
 * ends, and none begins. */
#pragma once

#include "record/sources/heap/backlog.h"
#include "record/sources/uprobe/probe_events.h"

struct hit_queue;

struct hit_totals {
	uint64_t hits, unfinished, gaps;
};

/* From now on it is one of the sink's watchers. Borrows the events. */
struct hit_queue *hit_queue_create(struct probe_events *events, struct sink *sink);
void hit_queue_destroy(struct hit_queue *queue);

/* Copies them, and returns the number of the first. */
size_t hit_queue_add_watches(struct hit_queue *queue, const watch_vec *watches);
/* Takes all from the rings, and passes on what happened until that time. */
void hit_queue_drain(struct hit_queue *queue, uint64_t until, struct backlog *backlog);
struct hit_totals hit_queue_totals(const struct hit_queue *queue);
