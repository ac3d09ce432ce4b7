/* Where a timer's interrupt lands on this machine.
 *
 * Addresses are recovered by the rule that a sample lands right after the instruction that stalled.
 * No manual promises that, so it is tried: on a loop whose one load always misses the caches. Only
 * this thread's own CPU time counts, so other load does not matter. */
#pragma once

#include "base/error.h"

struct landing {
	size_t samples; /* in the loop */
	size_t after;	/* those of them that were right after its load */
};

/* Takes about 4 ms where the rule holds, and at most 100 ms of CPU time. */
struct error *landing_measure(struct landing *landing);
/* Fails with the reason, unless the samples show that the rule holds. */
struct error *landing_judge(struct landing landing);
