/* The sources that --source names, and the choice among them. Counters and the heap's recorder are
 * not chosen: they go around whichever is. */
#pragma once

#include "record/request.h"

/* What --check finds out about a source. */
struct source_verdict {
	const char *topic;
	struct buffer gives; /* if it works */
	struct plan plan;    /* the events that it would open, and the notes about them */
	const char *advice;  /* if it does not work; or NULL */
};

/* Fails if the options ask for a source that rules others of them out. */
struct error *source_check_usage(const struct request *request);
/* Fails if the source cannot record here. Deinitialize the verdict either way. */
struct error *source_check(const struct request *request, enum source_id id,
			   struct source_verdict *verdict);
void source_verdict_deinit(struct source_verdict *verdict);

/* Where the choice is not what the user would expect, `notes` says why. Borrows the request.
 * Destroy the sources whether or not this fails. */
struct error *source_create(const struct request *request, struct notes *notes,
			    struct run_sources *out);
/* The events that source_create() would ask the kernel for: the sampled ones, of which there are
 * none if it would simulate, and then the counters. `plan` gets the notes, and borrows from
 * `counting`. Deinitialize both whether or not this fails. */
struct error *source_plan(const struct request *request, struct count_plan *counting,
			  struct plan *plan);
