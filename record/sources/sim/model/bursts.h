/* Which instructions are timed. At first all are. The longer a program runs, the wider the gaps
 * between bursts, and a burst's time then stands for its gap too. The caches see every access all
 * the same, so a burst needs only a short warm-up to fill the window. Uses no libc. */
#pragma once

#include "record/sources/sim/model/sampler.h"

/* All in instructions. */
enum {
	SIM_WARM_UP = 512,
	SIM_BURST = 2048,
	SIM_WIDEST_GAP = 1024 * SIM_BURST,
	SIM_GAP_GROWTH = 256, /* a gap is this part of what has run so far */
};

enum sim_phase { SIM_TIMED, SIM_SKIPPED, SIM_WARMING };

struct sim_bursts {
	enum sim_phase phase;
	uint64_t stands_for; /* the present or coming burst, with the gap before it */
	uint64_t so_far, random;
};

/* Ends a phase, and returns the length of the next. Gaps are random, so that no loop keeps in step.
 */
static inline uint64_t sim_bursts_advance(struct sim_bursts *bursts)
{
	if (bursts->phase == SIM_SKIPPED) {
		bursts->phase = SIM_WARMING;
		return SIM_WARM_UP;
	}
	if (bursts->phase == SIM_WARMING) {
		bursts->phase = SIM_TIMED;
		return SIM_BURST;
	}
	bursts->so_far += bursts->stands_for;
	bursts->stands_for = SIM_BURST;
	uint64_t gap = bursts->so_far / SIM_GAP_GROWTH;
	if (gap < SIM_BURST)
		return SIM_BURST;
	gap = gap < SIM_WIDEST_GAP ? gap : SIM_WIDEST_GAP;
	gap = gap / 2 + sim_random(&bursts->random) % gap;
	bursts->stands_for += gap + SIM_WARM_UP;
	bursts->phase = SIM_SKIPPED;
	return gap;
}

/* The part of the run that so much time in the present phase stands for. */
static inline uint64_t sim_bursts_scale(const struct sim_bursts *bursts, uint64_t time)
{
	return bursts->phase == SIM_TIMED ? time * bursts->stands_for / SIM_BURST : 0;
}
