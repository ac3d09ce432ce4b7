/* Which CPU recorded a trace, from the machine's `cpuid`. */
#pragma once

#include "fmt/trace/sideband.h"

struct amd_model {
	uint64_t family, model;
};

/* The family is 0 for another vendor's CPU. Hygon's count as AMD's. */
struct amd_model machine_amd_model(const struct machine *machine);
/* The upper half of the PVR; 0 on another architecture. */
uint64_t machine_power_version(const struct machine *machine);
