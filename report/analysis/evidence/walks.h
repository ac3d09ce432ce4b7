/* Finds the walks of all functions that cost enough to add to a finding. */
#pragma once

#include "report/analysis/evidence/walk.h"

/* What the findings about contended lines have settled. */
struct contention_known {
	const struct strset
		*objects; /* the names of those whose lines threads take from each other */
	const struct rowmap *costs; /* of that, by the values of `symoff` and `object` */
};

/* Deinitialize `walks`, which starts as zeros and borrows the evidence, whether or not this fails.
 */
struct error *walks_find(struct dataset *dataset, const struct result *evidence,
			 struct contention_known contention, struct walks *walks);
void walks_deinit(struct walks *walks);
