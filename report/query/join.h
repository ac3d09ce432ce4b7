/* Joins the time that a timer measured to the samples of events that tell levels.
 *
 * The two may come from different runs and files, so they meet only at the instruction: its binary,
 * which is known by build ID, and its address there. Time in the kernel stays the timer's alone. */
#pragma once

#include "report/query/filter.h"

/* Fills the dataset's `joined`, from all its samples, if it has both kinds of event. */
struct error *join_time(struct dataset *dataset);
/* The same anew, with only the samples that pass the filter, which tests the time. */
struct error *join_time_within(struct dataset *dataset, const struct filter *span);
/* Lets all samples through but the timer's whose time was handed on, so that each moment is in one
 * sample, and those of a simulation that is left out of the join. */
const struct filter *join_remainder(void);
