/* What a trace says about its counters, apart from their readings. */
#pragma once

#include "record/sources/count/plan.h"

/* Sets each event's `counter`. The three times are the last rows, and the first of those is
 * returned. Call it once the plan has been tried. */
size_t describe_counters(struct count_plan *plan, struct sideband *sideband);
/* The rest: what was asked for, the parameters, the PMUs and the definitions. */
void describe_counting(const struct count_plan *plan, uint64_t start, struct sideband *sideband);
