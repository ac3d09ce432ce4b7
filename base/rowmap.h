/* A hash table of rows of 64-bit words: `keys` words that identify a row, then its `values`.
 *
 * Rows lie in one flat array in the order of their arrival, so a row's index is a dense ID for its
 * key. An open-addressed index finds them. Pointers to rows last until the next insertion. Any
 * number of threads may look up while none inserts. */
#pragma once

#include "base/hash.h"

#define ROWMAP_ABSENT SIZE_MAX

struct rowmap {
	size_t keys, width; /* in words */
	size_t len, cap;
	uint64_t *rows;
	uint32_t *slots; /* row index + 1; 0 is free */
	size_t mask;
};

void rowmap_init(struct rowmap *map, size_t keys, size_t values);
void rowmap_deinit(struct rowmap *map);
/* Forgets the rows and keeps the memory. */
void rowmap_clear(struct rowmap *map);

static inline uint64_t *rowmap_key(const struct rowmap *map, size_t index)
{
	return map->rows + index * map->width;
}

static inline uint64_t *rowmap_values(const struct rowmap *map, size_t index)
{
	return rowmap_key(map, index) + map->keys;
}

/* In these, `keys` is map->keys: a caller that passes a constant gets the loops unrolled. */

static inline uint64_t rowmap_hash(const uint64_t *key, size_t keys)
{
	uint64_t hash = key[0];
#pragma GCC unroll 4
	for (size_t i = 1; i < keys; i++)
		hash = hash_fold(hash, key[i]);
	return hash_mix(0, hash);
}

/* The slot that holds `key`, or the free one where it belongs. */
static inline uint32_t *rowmap_probe(const struct rowmap *map, uint64_t hash, const uint64_t *key,
				     size_t keys)
{
	for (;; hash++) {
		uint32_t *slot = &map->slots[hash & map->mask];
		if (!*slot)
			return slot;
		const uint64_t *row = rowmap_key(map, *slot - 1);
		uint64_t difference = 0;
#pragma GCC unroll 4
		for (size_t i = 0; i < keys; i++)
			difference |= row[i] ^ key[i];
		if (!difference)
			return slot;
	}
}

static inline uint32_t *rowmap_slot(const struct rowmap *map, const uint64_t *key, size_t keys)
{
	return rowmap_probe(map, rowmap_hash(key, keys), key, keys);
}

size_t rowmap_add(struct rowmap *map, uint32_t *free_slot, const uint64_t *key);

/* The index of the row with this key, which is added with zero values if it is new. */
static inline size_t rowmap_intern_n(struct rowmap *map, const uint64_t *key, size_t keys)
{
	uint32_t *slot = rowmap_slot(map, key, keys);
	return __builtin_expect(*slot != 0, 1) ? *slot - 1 : rowmap_add(map, slot, key);
}

size_t rowmap_intern(struct rowmap *map, const uint64_t *key);
/* The same for `count` keys that lie end to end, and much faster: their cache misses overlap. */
void rowmap_intern_all(struct rowmap *map, const uint64_t *keys, size_t count, uint32_t *indices);
/* The same for one key, but returns the row's values. */
uint64_t *rowmap_at(struct rowmap *map, const uint64_t *key);
/* The row's index, or ROWMAP_ABSENT. */
size_t rowmap_find(const struct rowmap *map, const uint64_t *key);
/* The row's values, or NULL. */
uint64_t *rowmap_get(const struct rowmap *map, const uint64_t *key);
