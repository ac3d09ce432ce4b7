/* Whether two recordings differ in something other than the program, so that no change between them
 * can be called a gain or a loss. What is missing from a trace looks like a gain. */
#pragma once

#include "report/analysis/diff/comparison.h"
#include "report/query/conditions.h"

/* Appends the first reason; nothing if there is none. Each dataset is one trace, and the comparison
 * is theirs. */
struct error *explain_unlike(const struct comparison *comparison,
			     struct dataset *const datasets[SIDES],
			     const struct filter_options *options, struct buffer *out);
