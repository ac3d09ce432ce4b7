/* The shape of the simulated caches: defaults, overlaid by what sysfs says of the first CPU,
 * overlaid by the user's text, such as "l1=32K:8,l2=512K,l3=0,line=64". */
#pragma once

#include "base/cli/suggest.h"
#include "base/error.h"
#include "record/sources/heap/watch_options.h"
#include "record/sources/sim/model/model.h"

struct sim_options {
	const char *cache;
	uint64_t numa_nodes;
	bool no_prefetch, no_heap;
	struct watch_options watch; /* borrowed */
};

/* Only the options can be at fault: what makes no sense in sysfs is ignored. */
struct error *sim_geometry_choose(const char *sysfs, const struct sim_options *options,
				  struct sim_geometry *out);
/* Brings each number into the range that its setting takes. */
void sim_geometry_clamp(struct sim_geometry *geometry);
/* Text that gives this geometry on any machine, for the caller to free. */
char *sim_geometry_format(const struct sim_geometry *geometry);
/* The presets and the settings that --cache takes. */
void sim_geometry_list_words(struct words *out);
