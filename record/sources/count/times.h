/* The three events that no PMU counts: the time that passed, and the CPU time that the counted
 * tasks or CPUs spent in user mode and in the kernel. */
#pragma once

#include "record/os/target.h"

enum time_event { TIME_DURATION, TIME_USER, TIME_SYSTEM, TIME_EVENT_COUNT };

extern const char *const time_names[TIME_EVENT_COUNT];

bool times_has(const char *name);

/* In ns, since some fixed moment. */
struct cpu_times {
	bool known;
	uint64_t user, system;
};

/* `command_runs` is true from its exec until it is reaped. The time of its children shows only once
 * it has waited for them, so nothing is known meanwhile. */
struct cpu_times times_read(const struct target *target, bool command_runs);
