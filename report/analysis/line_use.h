/* How much of the cache lines that a traversal fetches it goes on to use. Both count only the
 * inputs that have the line size of `like`. */
#pragma once

#include "report/analysis/evidence.h"

/* How many bytes of each step the references with the step of `like` touch between them. */
uint64_t line_use_per_step(const struct traversal *traversal, const struct reference *like);
/* The bytes that the whole traversal uses, over those that its misses fetch. */
double line_use(const struct traversal *traversal, const struct reference *like);
