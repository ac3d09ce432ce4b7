/* Where the names in a table of groups stand in the alphabet, so that rows can be ordered by what
 * they show while comparing only integers. */
#pragma once

#include "report/key/key.h"

/* Ranks count from 0, and namesakes share one. What has no name comes after them all. */
#define RANK_NAMELESS (UINT32_MAX - 1) /* such as a bare address */
#define RANK_UNKNOWN UINT32_MAX

/* The rank of each group's value of `key`, which has names and starts at word `offset`. The caller
 * frees it. */
uint32_t *rank_names(const struct rowmap *groups, size_t offset, const struct key *key,
		     struct dataset *dataset);
