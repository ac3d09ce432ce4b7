/* The events that the kernel names alike on every machine, in perf's spelling. */
#pragma once

#include <linux/perf_event.h>

#include "base/util.h"

/* Sets type and config for a name such as page-faults, cycles or L1-dcache-load-misses, in any
 * letter case. False if it is none of these. */
bool generic_encode(const char *name, struct perf_event_attr *attr);

/* Of a software event: whether it has a data address, and whether it measures time. */
bool generic_is_fault(const struct perf_event_attr *attr);
bool generic_is_clock(const struct perf_event_attr *attr);
