/* Which of a PMU's counters can take an event, and whether several events fit at once.
 *
 * The kernel has the last word, but it accepts a group that could only run if the watchdog's
 * counter were free, and then never runs it. And a plan for another machine cannot ask. */
#pragma once

#include "record/sources/count/plan.h"

/* Sets the event's `counters`, `is_slots` and `needs_slots`. `entry` may be NULL. */
void fit_classify(const struct count_plan *plan, const struct event_entry *entry,
		  struct counted *counted);
/* Whether each of these events, which are of one PMU, can have a counter of its own. */
bool fit_together(const struct count_plan *plan, const counted_vec *events);
