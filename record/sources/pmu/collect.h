/* Takes a ring's records to the sink, and keeps the account of what the ring lost.
 *
 * The kernel tells of losses twice. A LOST record comes once there is room again, so the last
 * losses of a run get none; and each descriptor has a running total. The records go into the trace
 * as they come, and at the end only what the totals have beyond them. On POWER the totals
 * also count the samples that the driver drops as invalid, which no larger ring would save. */
#pragma once

#include "record/core/sink.h"
#include "record/sources/perf/privileged_execs.h"
#include "record/sources/perf/ring.h"
#include "record/sources/pmu/aux.h"
#include "record/sources/pmu/duplicates.h"
#include "record/sources/pmu/sample_queue.h"

struct collector {
	struct ring ring;
	struct aux aux; /* its owner drains it after the ring */
	uint64_t cpu;
	int fd; /* that the ring is mapped through; all events of the CPU share it */
	struct duplicate_filter
		*duplicates; /* shared by all rings; NULL if no thread has an event twice */
	struct privileged_execs *privileged; /* shared too; NULL if whole CPUs are sampled */
	struct sample_queue *queue;	     /* shared too; may be NULL */
	uint64_t lost;			     /* records, as told to the sink so far */
	bool drops_samples;
};

/* The decoder's events are numbered as the sink's are. */
struct error *collector_drain(struct collector *collector, const struct perf_decoder *decoder,
			      struct sink *sink);
/* Call it after the last drain, with the sum of the totals of the ring's descriptors. */
void collector_settle(struct collector *collector, uint64_t total_lost, struct sink *sink);
