/* Leader sampling (`:S`), where each sample also reads its group's counters.
 *
 * As in perf, a counter that has grown since the sample before gives a sample of its own event,
 * whose period is that growth. This depends on all earlier samples, so the indexer follows the
 * counters through the file, and keeps the values with which each block starts. From those, threads
 * can scan the blocks in any order. */
#pragma once

#include "fmt/perf_data/header.h"

/* A counter is known by its ID, its thread if each has a count of its own, and the event whose
 * samples read it. */
struct leader_sampling {
	struct rowmap latest;  /* counter -> its value, and 1 + the last block that read it */
	struct rowmap starts;  /* counter and block -> its value before that block */
	struct rowmap leaders; /* event -> the event at whose samples it is read */
	bool whole_cpus;       /* the counters are of CPUs, though their attr may say "inherit" */
};

void leader_sampling_init(struct leader_sampling *sampling);
void leader_sampling_deinit(struct leader_sampling *sampling);

/* For the indexer: takes each sample, in the file's order. */
void leader_sampling_index(struct leader_sampling *sampling, const struct perf_header *header,
			   const struct perf_record *sample, size_t block);
/* Sets the columns of the events that were read, after perf_header_finish(). */
void leader_sampling_finish(const struct leader_sampling *sampling,
			    const struct perf_header *header);

struct counter_delta {
	size_t event;
	uint64_t period;
};

/* One thread's way through a block. */
struct leader_scan {
	size_t block;
	struct rowmap values;		  /* counter -> its latest value in this block */
	VEC(struct counter_delta) deltas; /* by the last sample */
};

void leader_scan_init(struct leader_scan *scan);
void leader_scan_deinit(struct leader_scan *scan);
void leader_scan_start(struct leader_scan *scan, size_t block);
/* Fills `scan->deltas` from the block's next sample, which is of the event `leader`. False if it
 * has no counters that can be used, and so stands for its own period. */
bool leader_scan_sample(struct leader_scan *scan, const struct leader_sampling *sampling,
			const struct perf_decoder *decoder, size_t leader,
			const struct perf_record *sample);
