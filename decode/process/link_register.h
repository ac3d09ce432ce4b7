/* The two doubtful frames of a call chain on POWER.
 *
 * After the running instruction, the kernel gives the link register, and then the word in which the
 * function would have saved that. The register is stale once the function has called another. The
 * word is garbage if the function has a stack frame and calls nothing. Only a function without a
 * frame has its caller in the one and its caller's caller in the other. */
#pragma once

#include "base/rowmap.h"
#include "decode/process/site.h"

/* One thread's cache of the functions that it has read. */
struct leaf_frames {
	const struct timeline *timeline;
	struct rowmap by_function;
};

void leaf_frames_init(struct leaf_frames *frames, const struct timeline *timeline);
void leaf_frames_deinit(struct leaf_frames *frames);

/* `sites` has the chain of the instruction `own` from `in_register` on. Removes whichever of the
 * two frames is no caller. */
void link_register_prune(struct leaf_frames *frames, struct site own, site_vec *sites,
			 size_t in_register);
