/* Release 0.1's simulator saw no contention between processes, so its traces cannot rule it out. */
#pragma once

#include "report/analysis/gaps.h"
#include "report/analysis/lifetime.h"

/* Whether some event is from such a simulator. */
bool shared_memory_is_unseen(const struct dataset *dataset);
/* False if the dataset can have no such memory, so that there is nothing to ask. */
bool shared_memory_query(const struct dataset *dataset, struct query *out);
/* Adds a gap for `rule` if, by that query's result, simulated processes that existed together have
 * samples in the same shared memory, and one of them may write to it. */
void shared_memory_add_gap(struct dataset *dataset, const struct result *result,
			   const struct rowmap *lifetimes, const char *rule, struct gaps *gaps);
