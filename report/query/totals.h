/* The simulator's exact totals for each instruction, as a stand-in for its samples.
 *
 * They know the code, the process and the operation of every access, but not its thread, its time,
 * its data or its level. */
#pragma once

#include "report/query/filter.h"

/* Sets `*whole` if the totals of every input take in all of its accesses. A clock has none. */
struct error *totals_are_whole(struct dataset *dataset, bool *whole);
/* Whether the key has the same value for all the accesses of a total. */
bool totals_know_key(const struct dataset *dataset, const struct key *key);
/* The same for every key of a filter, which may be NULL. */
bool totals_know_filter(const struct dataset *dataset, const struct filter *filter);

/* As trace_scan(), but a row is a total: COL_PERIOD has its accesses, and COL_WEIGHT1 the sum of
 * their latencies. */
struct error *totals_scan(const struct trace *trace, batch_fn *receive, void *context);
