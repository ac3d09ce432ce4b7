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
struct readings {
	const struct sideband *sideband; /* borrowed; its readings are not looked at */
	VEC(struct counter_reading) all; /* in order of time */
	u64_vec ends;			 /* of the intervals */
	struct rowmap latencies;	 /* event, interval or WHOLE_RUN, CPU or all -> sums */
	bool has_latencies;		 /* some sample's was not 0, so the CPU does give them */
};

#define WHOLE_RUN SIZE_MAX

void readings_init(struct readings *readings, const struct sideband *sideband);
void readings_deinit(struct readings *readings);
/* In order of time. */
void readings_add_reading(struct readings *readings, const struct counter_reading *reading);
/* Takes the rows from `first` on. Those after the last reading belong to the next interval. */
void readings_add_samples(struct readings *readings, const struct batch *batch, size_t first);
/* There is no next interval: samples that came after the last reading join the last. */
void readings_close(struct readings *readings);

/* Fills in all but the sets. */
void readings_describe(const struct readings *readings, struct counts *counts);
/* Appends the sets of one interval, or of the WHOLE_RUN: each CPU if that was asked for, then all.
 */
void readings_sum(const struct readings *readings, size_t interval, struct counts *counts);
/* Appends all sets. */
void readings_sum_all(const struct readings *readings, struct counts *counts);

/* The machine's ID as mapfile.csv matches it, or "". */
const char *readings_cpuid(const struct machine *machine, struct arena *arena);
/* What the retire latency of a sampled event is called: X:pp gives X:R, and pmu/X/pu pmu/X/uR. */
const char *readings_latency_name(const char *event, struct arena *arena);
