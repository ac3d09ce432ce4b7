/* Which anonymous mappings are threads' stacks, and whose.
 *
 * The simulator declares a stack as its thread starts. The kernel's records do not, but a thread
 * library leaves a trail before it starts a thread. A guarded stack is a range without access, of
 * which it then opens all but the bottom. From glibc 2.42 the guard is no mapping, and an unguarded
 * stack shows only by its size and its neighbours. The library may later give the stack of an ended
 * thread to a new one. An owner is named only where one thread alone fits the trail.
 *
 * It borrows the side-band and the timeline, and threads may share it. */
#pragma once

#include "decode/process/timeline.h"

struct thread_stacks;

/* NULL if the trace shows none. */
struct thread_stacks *thread_stacks_create(const struct sideband *sideband,
					   const struct timeline *timeline);
void thread_stacks_destroy(struct thread_stacks *stacks);

/* The owner's TID, VALUE_UNKNOWN for a stack whose owner is not known, or 0 for other memory.
 * Narrows `valid`. */
uint64_t thread_stacks_find(const struct thread_stacks *stacks, uint64_t pid, uint64_t time,
			    uint64_t addr, struct extent *valid);
