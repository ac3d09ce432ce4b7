/* Puts a plan's events into groups.
 *
 * A ratio is best taken of events that were counted at the same moments, so a metric's events go
 * into one group where they fit. Each further group shortens every group's turn, so metrics share a
 * group wherever it has room. */
#pragma once

#include "record/sources/count/plan.h"

/* One event of -e on each PMU that has it, or all that stood in one pair of braces. */
struct error *group_add_listed(struct count_plan *plan, const counted_vec *events, bool braces,
			       bool weak);
/* `events` has a list for each of the plan's needs. */
struct error *group_add_metrics(struct count_plan *plan, const counted_vec *events);
/* Call it last. A group is left with no CPUs if its PMU serves none that were asked for. */
void group_choose_cpus(struct count_plan *plan);
