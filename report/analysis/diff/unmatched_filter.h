/* Finds a value in the filter options that selects nothing, which the other values of its list
 * would hide. */
#pragma once

#include "report/query/conditions.h"

/* Appends the first such option and value, as in "--comms make"; nothing if there is none. Each is
 * tried alone: on the totals if `exact`, and else on the samples. */
struct error *find_unmatched(const struct filter_options *options, struct dataset *dataset,
			     bool exact, struct buffer *out);
