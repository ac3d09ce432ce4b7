/* Predicts which block of code follows another, from the path that led to it. Tables go by ever
 * longer parts of the path, and the longest that knows it decides. Uses no libc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { SIM_BRANCH_TABLES = 4, SIM_BRANCH_BITS = 12 };

/* Starts as zeros. */
struct sim_branches {
	uint64_t paths[SIM_BRANCH_TABLES];
	struct sim_guess {
		uint16_t tag, target;
		uint8_t confidence;
	} tables[SIM_BRANCH_TABLES][1 << SIM_BRANCH_BITS];
};

/* Whether `to` was predicted. It is learnt either way. */
bool sim_branches_predict(struct sim_branches *branches, uint64_t from, uint64_t to);
