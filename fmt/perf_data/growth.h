/* Leader sampling (`:S`), where each sample also reads its group's counters.
 *
 * As in perf, a counter that has grown since the sample before gives a sample of its own event,
 * whose period is that growth. This depends on all earlier samples, so the survey follows the
 * counters through the file, and keeps the values with which each block starts. From those, threads
 * can scan the blocks in any order. */
#pragma once

#include "fmt/perf_data/header.h"

/* A counter is known by its ID, its thread if each has a count of its own, and the event whose
 * samples read it. */
struct growth {
	struct rowmap latest;  /* counter -> its value, and 1 + the last block that read it */
	struct rowmap starts;  /* counter and block -> its value before that block */
	struct rowmap leaders; /* event -> the event at whose samples it is read */
	bool whole_cpus;       /* the counters are of CPUs, though their attr may say "inherit" */
};

void growth_init(struct growth *growth);
void growth_deinit(struct growth *growth);

/* For the survey: takes each sample, in the file's order. */
void growth_survey(struct growth *growth, const struct perf_header *header,
		   const struct perf_record *sample, size_t block);
/* Sets the columns of the events that were read, after perf_header_finish(). */
void growth_finish(const struct growth *growth, const struct perf_header *header);

struct grown {
	size_t event;
	uint64_t period;
};

/* One thread's way through a block. */
struct growth_scan {
	size_t block;
	struct rowmap values;	 /* counter -> its latest value in this block */
	VEC(struct grown) grown; /* by the last sample */
};

void growth_scan_init(struct growth_scan *scan);
void growth_scan_deinit(struct growth_scan *scan);
void growth_scan_start(struct growth_scan *scan, size_t block);
/* Fills `scan->grown` from the block's next sample, which is of the event `leader`. False if it has
 * no counters that can be used, and so stands for its own period. */
bool growth_scan_sample(struct growth_scan *scan, const struct growth *growth,
			const struct perf_decoder *decoder, size_t leader,
			const struct perf_record *sample);
