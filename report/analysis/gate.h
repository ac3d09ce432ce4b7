/* --fail-if: a condition on a comparison, such as "cost>5%" or "any:accesses>20%". */
#pragma once

#include "report/analysis/compare.h"

struct gate {
	bool any_row; /* else the total */
	enum measure measure;
	bool above;
	double percent;
};

struct error *gate_parse(const char *text, struct gate *gate);
/* The row, or the total, that makes the condition hold; else NULL. A change within the noise counts
 * as 0. */
const struct compared *gate_trips(const struct gate *gate, const struct comparison *comparison);

/* "accesses", "cost" or "period". */
const char *measure_name(enum measure measure);
