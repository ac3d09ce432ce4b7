/* The CPU vendors' event names, through libpfm4. That library's headers declare a perf_event_attr
 * of their own, so none crosses this interface. For one thread at a time. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "record/sources/event/cpu_id.h"

struct libpfm_event {
	uint32_t type;
	uint64_t config, config1, config2;
	uint64_t period; /* or the frequency; 0 if the name gives neither */
	unsigned precise_ip;
	bool freq, exclude_user, exclude_kernel;
};

/* In both, a NULL `cpu` is this machine's. The error says why the name is not known. */
struct error *libpfm_encode(const struct cpu_id *cpu, const char *name, struct libpfm_event *event);
void libpfm_list(const struct cpu_id *cpu, struct arena *arena, str_vec *names);
