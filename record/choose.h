/* Decides where samples come from. */
#pragma once

#include "record/count/plan.h"
#include "record/source.h"

/* Where the choice is not what the user would expect, `notes` says why. Borrows the request. */
struct error *choose_source(const struct request *request, struct notes *notes,
			    struct source **out);
/* The events that choose_source() would ask the kernel for: none if it would simulate. The notes go
 * to the plan's. Deinitialize the plan whether or not this fails. */
struct error *choose_plan(const struct request *request, struct plan *plan);
/* The same with the counters after the sampled events. `plan` borrows from `counting`. */
struct error *choose_plans(const struct request *request, struct count_plan *counting,
			   struct plan *plan);
