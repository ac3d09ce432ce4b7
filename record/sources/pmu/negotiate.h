/* Finds the form in which the kernel accepts a plan, by opening each group once and closing it.
 *
 * A refusal names no culprit, so concessions that fit its errno are added until the group opens,
 * and then each is taken back if the group also opens without it. A concession applies to a whole
 * group. The plan is changed to what was accepted, and its notes tell what that costs. */
#pragma once

#include "record/os/host.h"
#include "record/sources/event/plan.h"
#include "record/sources/perf/event_open.h"

/* `per_cpu` says whether the events are for whole CPUs, and is set if they work only so. */
struct error *plan_negotiate(struct plan *plan, const struct host *host, event_open_fn *open_event,
			     bool *per_cpu);
