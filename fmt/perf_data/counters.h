/* The counts in a file of `perf stat record`, which become the side-band's counters and readings.
 *
 * perf writes each descriptor's totals so far, and then a record that ends the round and gives its
 * time. Totals that no such record follows may lack some CPUs or threads, and are not used. */
#pragma once

#include "fmt/perf_data/header.h"

struct perf_counters {
	bool present; /* the file is one of perf stat's */
	bool by_place;
	uint64_t interval; /* in ns, or 0 */
	struct rowmap
		units; /* event -> its unit and scale, as 1 + an ID in the side-band's strings */
	struct rowmap parts; /* ID, CPU and thread -> its event, and its totals in the last round */
	VEC(struct counter_reading) pending;  /* totals, for the round in hand */
	VEC(struct counter_reading) readings; /* growth, in the rounds that have ended */
	u64_vec ends;			      /* of those rounds, in ns */
};

void perf_counters_init(struct perf_counters *counters);
void perf_counters_deinit(struct perf_counters *counters);

/* Takes what any record says about counts. False if it is malformed. */
bool perf_counters_add_record(struct perf_counters *counters, const struct perf_header *header,
			      const struct perf_record *record);
/* Adds a counter for each event, after perf_header_finish(). In a `damaged` file, one that lacks
 * the last totals of some of its descriptors is not counted. */
void perf_counters_finish(struct perf_counters *counters, const struct perf_header *header,
			  bool damaged);
