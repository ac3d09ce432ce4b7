/* The simulator gives each process a machine of its own, so it sees no contention between them. */
#pragma once

#include "report/analysis/gaps.h"
#include "report/analysis/lifetime.h"

/* Adds a gap for `rule` if simulated processes that existed together have samples in the same
 * shared memory, and one of them may write to it. */
struct error *shared_memory_add_gap(struct dataset *dataset, const struct lifetimes *lifetimes,
				    const char *rule, struct scope *scope);
