/* What has happened in natively running processes, and waits for its turn at the tracker.
 *
 * Samples, the kernel's records, the header's requests and the probes' calls each come by a way of
 * their own, and the tracker needs them in the order of time. The shim's events are in order, so
 * they do not wait here. A process without the shim has its forks and execs told by the kernel. */
#pragma once

#include "record/core/sink.h"
#include "record/sources/heap/clock_map.h"
#include "record/sources/heap/tracker.h"

struct backlog;

/* Borrows both. Events have times by CLOCK_MONOTONIC, and all else by the samples' clock. */
struct backlog *backlog_create(struct heap_tracker *tracker, const struct clock_map *clock);
void backlog_destroy(struct backlog *backlog);

/* From now on it gets the samples, mappings and tasks that the sink shows. */
void backlog_watch(struct backlog *backlog, struct sink *sink);
/* `frames` are the event's callers, if it has a stack. */
void backlog_add(struct backlog *backlog, struct heap_event event, const uint64_t *frames,
		 size_t depth);
/* For when events were lost: the blocks end in every process that has had one added. */
void backlog_end_all(struct backlog *backlog, uint64_t monotonic);
uint64_t backlog_time(const struct backlog *backlog, uint64_t monotonic);
/* As a sample does. */
void backlog_touch(struct backlog *backlog, uint64_t time, uint64_t pid, uint64_t addr);

/* Applies all that happened up to a time. */
void backlog_apply(struct backlog *backlog, uint64_t until, struct sideband *out);
/* The same up to an event of the shim's, and then that. */
void backlog_apply_shim(struct backlog *backlog, struct heap_event event, struct sideband *out);
bool backlog_has_shim(const struct backlog *backlog, uint64_t pid);
