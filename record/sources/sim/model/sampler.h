/* Picks the accesses to sample. The gaps are uniform between half and one and a half times the
 * period, so that no loop keeps in step with them, and depend only on the seed. Uses no libc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SIM_MAX_PERIOD (UINT64_C(1) << 62)

struct sim_sampler {
	uint64_t left; /* accesses to go, the next sample's own included */
	uint64_t gap;  /* `left` when counting began */
	uint64_t period, random;
};

/* SplitMix64: any state is a good seed. */
static inline uint64_t sim_random(uint64_t *state)
{
	uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return bits ^ bits >> 31;
}

/* A period of 0 never samples. The first gap may be as short as 1, or the start of a process would
 * never be seen. */
static inline void sim_sampler_init(struct sim_sampler *sampler, uint64_t period, uint64_t seed)
{
	sampler->period = period;
	sampler->random = seed;
	// NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it divides by no 0
	sampler->gap = period ? 1 + sim_random(&sampler->random) % period : UINT64_MAX;
	sampler->left = sampler->gap;
}

/* Counts an access. If it is to be sampled, sim_sampler_take() must follow. */
static inline bool sim_sampler_count(struct sim_sampler *sampler)
{
	return --sampler->left == 0;
}

/* Returns the number of accesses that the sample stands for, and starts the next gap. */
static inline uint64_t sim_sampler_take(struct sim_sampler *sampler)
{
	uint64_t counted = sampler->gap, half = sampler->period / 2;
	sampler->gap = sampler->period - half + sim_random(&sampler->random) % (2 * half + 1);
	sampler->left = sampler->gap;
	return counted;
}

/* The same two for many units at once. Returns those that the samples in them stand for. */
static inline uint64_t sim_sampler_pass(struct sim_sampler *sampler, uint64_t units)
{
	if (units < sampler->left) {
		sampler->left -= units;
		return 0;
	}
	uint64_t beyond = units - sampler->left, whole = beyond - beyond % sampler->period;
	return sim_sampler_take(sampler) + whole + sim_sampler_pass(sampler, beyond - whole);
}

/* Returns the accesses that no sample stands for yet. The next sample will not count them. */
static inline uint64_t sim_sampler_settle(struct sim_sampler *sampler)
{
	uint64_t counted = sampler->gap - sampler->left;
	sampler->gap = sampler->left;
	return counted;
}
