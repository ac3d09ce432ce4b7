/* Which sampled functions a name on the command line means. */
#pragma once

#include "report/query/aggregate.h"

/* Appends values of the key `sym`, hottest first: the functions of that name, raw or demangled,
 * with the compiler's clones of them, or else those into which it was inlined. If there is none,
 * the error suggests names. `result` is of annotation_query(). */
struct error *choose_functions(struct dataset *dataset, const struct result *result,
			       const char *name, u64_vec *chosen);
/* The same for the few that matter most, and a sentence on the rest if there are any. */
struct error *choose_hottest_functions(struct dataset *dataset, const struct result *result,
				       u64_vec *chosen, struct buffer *rest);
