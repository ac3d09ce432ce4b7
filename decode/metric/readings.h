/* Counts from a trace: its counters' raw readings, scaled and summed, and the mean retire latency
 * of each event whose samples have one, weighted by their periods.
 *
 * Each descriptor is scaled for multiplexing before any sum. The whole run is scaled from its own
 * totals, so that an interval in which an event had no counter leaves no hole in it. */
#pragma once

#include "base/rowmap.h"
#include "fmt/trace/counts.h"
#include "fmt/trace/trace.h"

/* For any trace. With neither counters nor retire latencies, it gives one set that is empty.
 * Deinitialize `counts` whether or not this fails. */
struct error *readings_count(const struct trace *trace, struct counts *counts);

/* The same in steps, for a recorder that shows each interval as it ends. */
struct reckoning {
	const struct sideband *sideband;      /* borrowed; its readings are not looked at */
	VEC(struct counter_reading) readings; /* in order of time */
	u64_vec ends;			      /* of the intervals */
	struct rowmap latencies;	      /* event, interval or WHOLE_RUN, CPU or all -> sums */
	bool has_latencies; /* some sample's was not 0, so the CPU does give them */
};

#define WHOLE_RUN SIZE_MAX

void reckoning_init(struct reckoning *reckoning, const struct sideband *sideband);
void reckoning_deinit(struct reckoning *reckoning);
/* In order of time. */
void reckoning_add_reading(struct reckoning *reckoning, const struct counter_reading *reading);
/* Takes the rows from `first` on. Those after the last reading belong to the next interval. */
void reckoning_add_samples(struct reckoning *reckoning, const struct batch *batch, size_t first);
/* There is no next interval: samples that came after the last reading join the last. */
void reckoning_close(struct reckoning *reckoning);

/* Fills in all but the sets. */
void reckoning_describe(const struct reckoning *reckoning, struct counts *counts);
/* Appends the sets of one interval, or of the WHOLE_RUN: each CPU if that was asked for, then all.
 */
void reckoning_sum(const struct reckoning *reckoning, size_t interval, struct counts *counts);
/* Appends all sets. */
void reckoning_sum_all(const struct reckoning *reckoning, struct counts *counts);

/* The machine's ID as mapfile.csv matches it, or "". */
const char *readings_cpuid(const struct machine *machine, struct arena *arena);
/* What the retire latency of a sampled event is called: X:pp gives X:R, and pmu/X/pu pmu/X/uR. */
const char *readings_latency_name(const char *event, struct arena *arena);
