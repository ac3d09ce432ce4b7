/* Counts from a trace: its counters' raw readings, scaled and summed, and the mean retire latency
 * of each event whose samples have one.
 *
 * Each descriptor is scaled for multiplexing before any sum. The whole run is scaled from its own
 * totals, so that an interval in which an event had no counter leaves no hole in it. */
#pragma once

#include "base/rowmap.h"
#include "fmt/counts.h"
#include "fmt/trace.h"

/* For any trace. With neither counters nor retire latencies, it gives one set that is empty.
 * Deinitialize `counts` whether or not this fails. */
struct error *readings_count(const struct trace *trace, struct counts *counts);

/* The same in steps, for a recorder that shows each interval as it ends. */
struct tally {
	const struct sideband *sideband;      /* borrowed; its readings are not looked at */
	VEC(struct counter_reading) readings; /* in order of time */
	u64_vec ends;			      /* of the intervals */
	struct rowmap latencies;	      /* event, interval, CPU -> samples, sum */
	bool has_latencies; /* some sample's was not 0, so the CPU does give them */
};

#define WHOLE_RUN SIZE_MAX

void tally_init(struct tally *tally, const struct sideband *sideband);
void tally_deinit(struct tally *tally);
/* In order of time. */
void tally_add_reading(struct tally *tally, const struct counter_reading *reading);
/* Takes the rows from `first` on. Those after the last reading belong to the next interval. */
void tally_add_samples(struct tally *tally, const struct batch *batch, size_t first);

/* Fills in all but the sets. */
void tally_describe(const struct tally *tally, struct counts *counts);
/* Appends the sets of one interval, or of the WHOLE_RUN: each CPU if that was asked for, then all.
 */
void tally_sum(const struct tally *tally, size_t interval, struct counts *counts);
/* Appends all sets. */
void tally_sum_all(const struct tally *tally, struct counts *counts);

/* The machine's ID as mapfile.csv matches it, or "". */
const char *readings_cpuid(const struct machine *machine, struct arena *arena);
/* What the retire latency of a sampled event is called: X:pp gives X:R, and pmu/X/pu pmu/X/uR. */
const char *readings_latency_name(const char *event, struct arena *arena);
