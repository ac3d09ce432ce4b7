/* Which node holds each page: that of the thread that touched it first. A radix tree with a byte a
 * page, so its size follows the program's footprint. Uses no libc. */
#pragma once

#include "record/sources/sim/cache.h"

/* Starts as zeros. */
struct sim_numa {
	uint8_t ***root; /* a leaf holds the node plus 1, or 0 for a page that has none */
};

/* Returns the page's node, which becomes `toucher` if it had none. */
unsigned sim_numa_touch(struct sim_numa *numa, uint64_t page, unsigned toucher,
			sim_allocator *allocate);
void sim_numa_forget(struct sim_numa *numa, uint64_t first_page, uint64_t pages);
