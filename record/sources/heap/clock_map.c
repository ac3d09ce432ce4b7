#include "record/sources/heap/clock_map.h"

void clock_map_deinit(struct clock_map *map)
{
	vec_deinit(&map->pairs);
}

void clock_map_add(struct clock_map *map, const struct clock_reading *readings, size_t count)
{
	const struct clock_reading *best = readings;
	for (const struct clock_reading *next = readings + 1; next < readings + count; next++)
		if (next->after - next->before < best->after - best->before)
			best = next;
	vec_push(&map->pairs, (struct clock_pair){ best->before + (best->after - best->before) / 2,
						   best->other });
}

static int compare_pairs(const void *a, const void *b)
{
	return COMPARE(((const struct clock_pair *)a)->monotonic,
		       ((const struct clock_pair *)b)->monotonic);
}

static size_t pairs_before(const struct clock_map *map, uint64_t monotonic)
{
	struct clock_pair moment = { .monotonic = monotonic };
	return vec_first_from(&map->pairs, &moment, compare_pairs);
}

void clock_map_forget(struct clock_map *map, uint64_t monotonic)
{
	size_t before = pairs_before(map, monotonic);
	if (before)
		vec_drop_first(&map->pairs, before - 1);
}

uint64_t clock_map_convert(const struct clock_map *map, uint64_t monotonic)
{
	if (!map->pairs.len)
		return monotonic;
	size_t before = pairs_before(map, monotonic);
	const struct clock_pair *from = &map->pairs.at[before ? before - 1 : 0], *to = from + 1;
	uint64_t elapsed = monotonic - from->monotonic;
	if (!before || before == map->pairs.len)
		return from->other + elapsed;
	double rate = (double)(to->other - from->other) / (double)(to->monotonic - from->monotonic);
	return from->other + (uint64_t)((double)elapsed * rate + 0.5);
}
