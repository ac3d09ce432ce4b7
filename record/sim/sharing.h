/* Which cores use a line, and whether they would fight over it if they ran at the same time.
 *
 * Threads take turns, so a line that two of them hammer changes hands only once a turn, and plain
 * coherence would see nothing. Instead, neighbouring time slices are taken to be simultaneous. An
 * access is contended if its line keeps coming back to cores that had it, and another core used it
 * all through a recent slice in a way that conflicts: any use against a write, writes against a
 * read. The rival's count of accesses bounds how many it can spoil. Uses no libc. */
#pragma once

#include "record/sim/cache.h"

/* Starts as zeros. */
struct sim_sharing {
	struct sim_shared_line *lines; /* a table of fixed size; NULL until sim_sharing_start() */
	const uint32_t *threads;       /* alive on each core */
	uint32_t slice;		       /* the owner counts these */
	uint32_t memory;	       /* the slices for which a use stays recent */
};

struct sim_verdict {
	bool contended;
	bool watched;	/* every access to the line must be reported, not only the first */
	uint64_t stale; /* bit N: cores N, N + 64 and so on may hold a copy that this write ends */
};

void sim_sharing_start(struct sim_sharing *sharing, const uint32_t *threads,
		       sim_allocator *allocate);
/* Tells of another core in use, which makes the wait for a turn longer. */
void sim_sharing_add_core(struct sim_sharing *sharing);
/* Must see at least the first read and the first write of a line in each slice. `clock` counts
 * the accesses of the program, reported or not. */
struct sim_verdict sim_sharing_access(struct sim_sharing *sharing, uint64_t line, unsigned core,
				      bool writes, uint32_t clock);
