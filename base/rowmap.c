#include "base/rowmap.h"

#include "base/vec.h"

enum { FIRST_SLOTS = 16 };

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
	map->slots = xcalloc(map->mask + 1, sizeof(*map->slots));
	for (size_t i = 0; i < map->len; i++)
		*rowmap_slot(map, rowmap_key(map, i), map->keys) = i + 1;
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
