/* Finds the key that makes a query's tables large, to be named if memory runs out. */
#pragma once

#include "report/key/key.h"

/* The rows of `map`, one of a table for each of `jobs`, have one word and then these keys'. */
void blame_keys(const struct rowmap *map, const struct key *const *among, size_t count,
		size_t jobs);

/* Does that each time that the map has doubled. It had `before` rows at the last call. */
static inline void blame_growth(const struct rowmap *map, size_t before,
				const struct key *const *among, size_t count, size_t jobs)
{
	enum { FEW_ROWS = 1 << 12 };
	if (map->len >= FEW_ROWS && (map->len ^ before) > before)
		blame_keys(map, among, count, jobs);
}
