/* Fills a comparison. Rows are matched by the names of their event and keys, never by
 * address, so a comparison survives a rebuild. It goes by the simulator's totals where both have
 * them and they can answer, and else by samples. */
#pragma once

#include "report/analysis/diff/comparison.h"

/* The comparison starts as zeros, and outlives the datasets. */
struct error *comparison_make(struct comparison *comparison, struct dataset *const datasets[SIDES],
			      const struct query *query);
