/* What keeps the page of a large trace cheap. The sums of levels, functions, objects and
 * instructions are always exact. But heat maps, footprints and structs need no more than a random
 * part of the samples, and a row's percentiles no more than rounded latencies. */
#pragma once

#include "report/query/filter.h"

enum { LARGE_TRACE = 1 << 20 }; /* samples */

/* From its beginning to its end, the dataset's sweeps see about one sample in `step`: the same ones
 * for any number of threads. It must not move. */
struct thinning {
	struct key chosen; /* first, so that its fill function finds the rest */
	uint64_t step;
	struct dataset *dataset;
	const struct filter *usual;
	struct filter filter; /* it borrows the conditions of that one */
};

/* A step of 1 changes nothing. */
void thinning_begin(struct thinning *thinning, struct dataset *dataset, uint64_t step);
void thinning_end(struct thinning *thinning);

/* As `local_weight`, but from 32 on only to within about 3%. */
extern const struct key rounded_latency_key;
