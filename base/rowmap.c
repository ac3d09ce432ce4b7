#include "base/rowmap.h"

#include "base/vec.h"

enum { FIRST_SLOTS = 16, RUN = 128 };

void rowmap_init(struct rowmap *map, size_t keys, size_t values)
{
	*map = (struct rowmap){
		.keys = keys,
		.width = keys + values,
		.slots = xcalloc(FIRST_SLOTS, sizeof(*map->slots)),
		.mask = FIRST_SLOTS - 1,
	};
}

void rowmap_deinit(struct rowmap *map)
{
	free(map->rows);
	free(map->slots);
	*map = (struct rowmap){ 0 };
}

void rowmap_clear(struct rowmap *map)
{
	map->len = 0;
	memset(map->slots, 0, (map->mask + 1) * sizeof(*map->slots));
}

static void double_slots(struct rowmap *map)
{
	map->mask = 2 * map->mask + 1;
	free(map->slots);
	/* vec_grow() gives a large array huge pages. */
	map->slots = memset(vec_grow(NULL, &(size_t){ 0 }, map->mask + 1, sizeof(*map->slots)), 0,
			    (map->mask + 1) * sizeof(*map->slots));
	/* The keys are distinct, so none need be compared. A run's cache misses overlap. */
	for (size_t first = 0; first < map->len; first += RUN) {
		size_t count = MIN(map->len - first, RUN), places[RUN];
		for (size_t i = 0; i < count; i++) {
			places[i] = rowmap_hash(rowmap_key(map, first + i), map->keys);
			__builtin_prefetch(&map->slots[places[i] & map->mask], 1);
		}
		for (size_t i = 0; i < count; i++) {
			while (map->slots[places[i] & map->mask])
				places[i]++;
			map->slots[places[i] & map->mask] = first + i + 1;
		}
	}
}

size_t rowmap_add(struct rowmap *map, uint32_t *free_slot, const uint64_t *key)
{
	if (map->len == map->cap)
		map->rows = vec_grow(map->rows, &map->cap, map->len + 1, map->width * sizeof(*key));
	uint64_t *row = rowmap_key(map, map->len);
	for (size_t i = 0; i < map->width; i++)
		row[i] = i < map->keys ? key[i] : 0;
	*free_slot = ++map->len;
	/* A small table is kept sparse: there, a mispredicted probe costs more than the memory. */
	if (map->len * (map->mask < BIT(16) ? 4 : 2) > map->mask)
		double_slots(map);
	return map->len - 1;
}

size_t rowmap_intern(struct rowmap *map, const uint64_t *key)
{
	return rowmap_intern_n(map, key, map->keys);
}

static inline __attribute__((always_inline)) void
intern_run(struct rowmap *map, size_t width, const uint64_t *keys, size_t count, uint32_t *indices)
{
	/* A small table is in the cache already. */
	if (map->len <= RUN) {
		for (size_t i = 0; i < count; i++)
			indices[i] = rowmap_intern_n(map, keys + i * width, width);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		indices[i] = rowmap_hash(keys + i * width, width);
		__builtin_prefetch(&map->slots[indices[i] & map->mask]);
	}
	for (size_t i = 0; i < count && map->len; i++) {
		uint32_t slot = map->slots[indices[i] & map->mask];
		const uint64_t *row = rowmap_key(map, slot - (slot != 0));
		__builtin_prefetch(row);
		__builtin_prefetch(row + map->width - 1);
	}
	for (size_t i = 0; i < count; i++) {
		uint32_t *slot = rowmap_probe(map, indices[i], keys + i * width, width);
		indices[i] = *slot ? *slot - 1 : rowmap_add(map, slot, keys + i * width);
	}
}

void rowmap_intern_all(struct rowmap *map, const uint64_t *keys, size_t count, uint32_t *indices)
{
	for (size_t first = 0; first < count; first += RUN) {
		size_t run = MIN(count - first, RUN);
		const uint64_t *next = keys + first * map->keys;
		if (map->keys == 1)
			intern_run(map, 1, keys + first, run, indices + first);
		else if (map->keys == 2)
			intern_run(map, 2, next, run, indices + first);
		else if (map->keys == 3)
			intern_run(map, 3, next, run, indices + first);
		else if (map->keys == 6)
			intern_run(map, 6, next, run, indices + first);
		else
			intern_run(map, map->keys, next, run, indices + first);
	}
}

uint64_t *rowmap_at(struct rowmap *map, const uint64_t *key)
{
	return rowmap_values(map, rowmap_intern(map, key));
}

size_t rowmap_find(const struct rowmap *map, const uint64_t *key)
{
	uint32_t slot = *rowmap_slot(map, key, map->keys);
	return slot ? slot - 1 : ROWMAP_ABSENT;
}

uint64_t *rowmap_get(const struct rowmap *map, const uint64_t *key)
{
	size_t index = rowmap_find(map, key);
	return index == ROWMAP_ABSENT ? NULL : rowmap_values(map, index);
}
