/* Named machines for --cache, so that a laptop can model a server. */
#pragma once

#include <stddef.h>

struct sim_preset {
	const char *name;
	const char *settings; /* as for --cache */
};

extern const struct sim_preset sim_presets[];
extern const size_t sim_preset_count;
