/* Puts groups in the order of a report's rows: by event and query_time_key(), then by falling time,
 * cycles and events, then by key. Names go by their text, so the order depends neither on IDs nor
 * on how threads ran.
 */
#pragma once

#include "report/query/aggregate.h"

/* The group of each row, for the caller to free. A group's words are as result_words() gives them.
 * Adds the groups to their events' `rows` and `total` in `spans`. */
uint32_t *order_groups(const struct rowmap *groups, const struct query *query,
		       struct dataset *dataset, struct event_span *spans);
