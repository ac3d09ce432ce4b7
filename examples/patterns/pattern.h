/* What the programs in this folder share. See tests/bench/README.md. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Keeps a function whole and under its own name. As it is weak, no compiler fits it to its callers
 * or drops a repeated call. */
#define SEPARATE __attribute__((noinline, weak))

static inline void *checked(void *block)
{
	if (!block) {
		perror("cannot allocate");
		exit(1);
	}
	return block;
}

static inline void *zeroed(size_t count, size_t size)
{
	return checked(calloc(count, size));
}

/* A number below the limit, from Knuth's linear congruential generator. */
static inline uint32_t random_below(uint64_t *state, uint32_t limit)
{
	*state = *state * 6364136223846793005U + 1442695040888963407U;
	return (*state >> 32) * limit >> 32;
}

/* The numbers below count, in the same random order in every run. The caller frees them. */
static inline uint32_t *shuffled(uint32_t count)
{
	uint32_t *order = (uint32_t *)zeroed(count, sizeof(*order));
	uint64_t state = 1;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t j = random_below(&state, i + 1);
		order[i] = order[j];
		order[j] = i;
	}
	return order;
}
