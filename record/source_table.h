/* Decides where samples come from. */
#pragma once

#include "record/core/source.h"
#include "record/sources/count/plan.h"

/* Where the choice is not what the user would expect, `notes` says why. Borrows the request. */
struct error *choose_source(const struct request *request, struct notes *notes,
			    struct source **out);
/* The events that choose_source() would ask the kernel for: the sampled ones, of which there are
 * none if it would simulate, and then the counters. `plan` gets the notes, and borrows from
 * `counting`. Deinitialize both whether or not this fails. */
struct error *choose_plans(const struct request *request, struct count_plan *counting,
			   struct plan *plan);
