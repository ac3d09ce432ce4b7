/* --fail-if: a condition on a comparison, such as "cost>5%" or "any:accesses>20%". */
#pragma once

#include "report/analysis/diff/comparison.h"

struct gate {
	bool any_row; /* else the total */
	enum measure measure;
	bool above;
	double percent;
};

struct error *gate_parse(const char *text, struct gate *gate);

enum gate_answer {
	GATE_PASSES,
	GATE_UNDECIDED, /* the change is past the threshold, but within the noise */
	GATE_HOLDS,
};

/* Unless it passes, `*row` is the row, or the total, that stops it. */
enum gate_answer gate_check(const struct gate *gate, const struct comparison *comparison,
			    const struct compared **row);

/* "accesses", "cost" or "period". */
const char *measure_name(enum measure measure);
