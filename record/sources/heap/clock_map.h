/* From CLOCK_MONOTONIC to another clock, by readings of both at the same moments.
 *
 * One offset would not do, since NTP keeps changing the rate of CLOCK_MONOTONIC: at 100 parts in a
 * million, the two drift apart by the life of a short block within ten milliseconds. */
#pragma once

#include "base/vec.h"

struct clock_pair {
	uint64_t monotonic, other; /* nanoseconds */
};

/* The zero value leaves times as they are. */
struct clock_map {
	VEC(struct clock_pair) pairs;
};

void clock_map_deinit(struct clock_map *map);

/* `other` was read between two readings of CLOCK_MONOTONIC. */
struct clock_reading {
	uint64_t before, other, after;
};

/* Adds the quickest of some readings, since any one may have been interrupted. */
void clock_map_add(struct clock_map *map, const struct clock_reading *readings, size_t count);
/* Frees what only times before `monotonic` need. */
void clock_map_forget(struct clock_map *map, uint64_t monotonic);

/* Before the first pair and after the last, the clocks are taken to run at the same rate. */
uint64_t clock_map_convert(const struct clock_map *map, uint64_t monotonic);
