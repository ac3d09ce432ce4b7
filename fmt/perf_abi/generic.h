/* The events that the kernel defines for every CPU, under perf's names. */
#pragma once

#include "base/util.h"

struct generic_event {
	const char *name, *alias; /* the alias may be NULL */
	uint32_t type;
	uint64_t config;
};

extern const struct generic_event generic_events[];
extern const size_t generic_event_count;

/* Whether a PMU of this name counts in the cores, or in one kind of them. */
bool pmu_is_core(const char *name);

/* Both return NULL where there is no such event. */
const struct generic_event *generic_event_named(const char *name);
const struct generic_event *generic_event_coded(uint64_t type, uint64_t config);
