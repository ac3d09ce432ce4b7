/* The perf events that sample the probes in a tree of processes, with one ring for each CPU.
 *
 * Threads and children inherit them. The kernel keeps a probe only in the processes that it finds
 * an event for, and it may swap the inherited events of two that are alike; when one then ends, the
 * other would lose its probes. So each process also gets an event that is not inherited. */
#pragma once

#include "decode/range/extent.h"
#include "record/sources/perf/task_watch.h"
#include "record/sources/uprobe/probe_set.h"

struct probe_events {
	int epoll;
	u64_vec cpus;
	struct perf_layout layouts[PROBE_KINDS];
	VEC(struct probe_set) sets;
	VEC(struct probed_process) processes;
	struct task_watch watch;
};

void probe_events_init(struct probe_events *events, int epoll);
void probe_events_deinit(struct probe_events *events);

/* One that has inherited the sets so far, or is there before the first. */
void probe_events_add_process(struct probe_events *events, uint64_t pid);
bool probe_events_has_process(const struct probe_events *events, uint64_t pid);
/* When one of its threads has ended, which may have been the last. */
void probe_events_drop_if_ended(struct probe_events *events, uint64_t pid, uint64_t tid);
/* Starts the probes in every process. */
struct error *probe_events_add_set(struct probe_events *events, struct probe_set set);

/* Where a sample's body has these. */
enum { PROBE_SAMPLE_ID = 0, PROBE_SAMPLE_TIME = 16, PROBE_SAMPLE_RAW = 28 };

/* Yields the samples. If some may have been lost, sets `gap` to when, and returns true. */
bool probe_events_drain(struct probe_events *events, record_fn *receive, void *context,
			struct span *gap);
