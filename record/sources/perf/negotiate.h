/* Finds the form in which the kernel accepts a plan, by opening each group once and closing it.
 *
 * A refusal names no culprit, so concessions that fit its errno are added until the group opens,
 * and then each is taken back if the group also opens without it. A concession applies to a whole
 * group. The plan is changed to what was accepted, and its notes tell what that costs. */
#pragma once

#include <sys/types.h>

#include "record/os/host.h"
#include "record/sources/pmu/plan.h"

/* perf_event_open(2), or a test's stand-in. Returns a descriptor, or -1 with errno set. */
typedef int event_open_fn(struct perf_event_attr *attr, pid_t pid, int cpu, int group);
event_open_fn kernel_event_open;

/* `per_cpu` says whether the events are for whole CPUs, and is set if they work only so. */
struct error *plan_negotiate(struct plan *plan, const struct host *host, event_open_fn *open_event,
			     bool *per_cpu);
