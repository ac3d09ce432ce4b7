/* Joins the time that a timer measured to the samples of events that tell levels.
 *
 * The two may come from different runs and files, so they meet only at the instruction: its binary,
 * which is known by build ID, and its address there. Time in the kernel stays the timer's alone. */
#pragma once

#include "report/dataset/dataset.h"

/* Fills the dataset's `joined`, from all its samples, if it has both kinds of event. */
struct error *join_time(struct dataset *dataset);
