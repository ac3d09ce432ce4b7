/* Puts groups in the order of a report's rows: by event, then by falling latency and samples, then
 * by key. Names go by their text, so the order depends neither on IDs nor on how threads ran. */
#pragma once

#include "report/query/aggregate.h"

/* A group's key is its event and then the words of the query's keys. These are its values. */
enum { SUM_SAMPLES, SUM_WEIGHT, SUM_TIMED, SUM_PERIOD, SUM_COST };

/* The group of each row, for the caller to free. */
uint32_t *order_groups(const struct rowmap *groups, const struct query *query,
		       struct dataset *dataset);
