/* Finds the walks of all functions that cost enough to add to a finding. */
#pragma once

#include "report/analysis/evidence/walk.h"
#include "report/query/sweep.h"

/* What the findings about contended lines have settled. */
struct contention_known {
	const struct strset
		*objects; /* the names of those whose lines threads take from each other */
	const struct rowmap *costs; /* of that, by the values of `symoff` and `object` */
};

/* Chooses the functions, and returns a sweep that the caller must run before walks_find(), perhaps
 * together with others. `walks` borrows the evidence. Deinitialize it whatever fails. */
const struct sweep *walks_begin(struct dataset *dataset, const struct result *evidence,
				struct walks *walks);
struct error *walks_find(const struct result *evidence, struct contention_known contention,
			 struct walks *walks);
void walks_deinit(struct walks *walks);
