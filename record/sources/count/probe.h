/* Fits a plan for counting to what the kernel accepts, by opening each event and group once.
 *
 * An event that it refuses is "not supported", and the others carry on. One that may not count the
 * kernel counts user mode, and is named so. A weak group that it refuses is split. */
#pragma once

#include "record/os/host.h"
#include "record/sources/count/plan.h"
#include "record/sources/perf/event_open.h"

/* Fails where nothing can be counted, and for a group of the user's that does not fit. */
struct error *count_plan_probe(struct count_plan *plan, const struct host *host,
			       event_open_fn *open_event, struct notes *notes);

/* The attributes that a member of a group is opened with, but for when it starts and whom it
 * follows. */
struct perf_event_attr counted_attr(const struct counted *counted, bool leads);
