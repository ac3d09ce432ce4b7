/* The time of contended lines, where a timer is joined to events that tell levels.
 *
 * Both may have seen the same fault. The other events' line then stands for it, with the time that
 * the timer measured on its instructions. A line that only the timer saw keeps its own samples. */
#pragma once

#include "report/analysis/shared_line.h"

/* For line_time_share(). False if the dataset joins nothing, so that there is nothing to ask. */
bool line_time_query(const struct dataset *dataset, struct query *out);
/* Sets the time of the lines, which have been judged, so that none counts twice. A timer's line
 * that only repeats another is left without contended samples. */
void line_time_share(struct dataset *dataset, const struct result *result,
		     struct shared_line *lines, size_t count);
