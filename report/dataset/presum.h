/* Sums one thread's alike samples, from block to block, before their meaning is looked up.
 *
 * Millions of samples are a few thousand instructions at a few levels. While no mapping or task
 * changes, those with the same raw values mean the same, so each needs only one visit to a table,
 * and the keys are worked out for its cells. */
#pragma once

#include "fmt/trace/trace.h"

/* Set the first three members, and leave the rest 0. */
struct presum {
	const u64_vec *changes; /* as a scanner's; they may be replaced after a flush */
	batch_fn *receive;
	void *context;

	struct presum_kinds *kinds;
	struct presum_site *sites;
	struct presum_excess *excess; /* by site and lane; NULL while all periods are `period` */
	size_t mask;
	VEC(uint32_t) used;
	uint64_t columns, period; /* of the samples in the cells */
	uint64_t time, first_time,
		last_time;	  /* one's, and the stretch without a change around it */
	uint64_t samples, weight; /* their sums */
	uint64_t rows_taken, rows_given;
	struct batch out;
};

/* Drops what has not been flushed. */
void presum_deinit(struct presum *presum);
/* Takes a batch without `counts`. The receiver gets the samples at once if they cannot be summed,
 * and else later, with `counts`. */
struct error *presum_add(struct presum *presum, const struct batch *batch);
struct error *presum_flush(struct presum *presum);
