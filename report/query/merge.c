#include "report/query/merge.h"

#include "base/parallel.h"
#include "base/vec.h"

enum {
	RUN = 64, /* rows whose cache misses overlap */
	BLOCK_ROWS = 1 << 14,
};

#define NEW_ROW UINT32_MAX

static void add_sums(const struct rowmap *to, size_t index, const uint64_t *sums)
{
	for (size_t sum = 0; sum < to->width - to->keys; sum++)
		rowmap_values(to, index)[sum] += sums[sum];
}

void merge_into(struct rowmap *to, const struct rowmap *from)
{
	const size_t keys = from->keys;
	SCOPED(free_ptr) uint64_t *words = xcalloc(RUN, keys * sizeof(*words));
	uint32_t indices[RUN];
	for (size_t first = 0; first < from->len; first += RUN) {
		size_t count = MIN(from->len - first, RUN);
		for (size_t i = 0; i < count; i++)
			memcpy(words + i * keys, rowmap_key(from, first + i),
			       keys * sizeof(*words));
		rowmap_intern_all(to, words, count, indices);
		for (size_t i = 0; i < count; i++)
			add_sums(to, indices[i], rowmap_values(from, first + i));
	}
}

struct merging {
	struct rowmap *const *maps;
	uint32_t *const *moved;
	size_t current; /* the map being added */
	size_t *places; /* by block: how many rows are new, and then where the first goes */
};

/* Looks in one earlier map for those of the rows that are still new. A map's keys are distinct, so
 * no two threads add to the same row. */
static void match_run(const struct merging *merging, size_t earlier, size_t first, size_t count,
		      const uint64_t *hashes)
{
	const struct rowmap *from = merging->maps[merging->current], *map = merging->maps[earlier];
	uint32_t *moved = merging->moved[merging->current] + first;
	for (size_t i = 0; i < count; i++)
		if (moved[i] == NEW_ROW)
			__builtin_prefetch(&map->slots[hashes[i] & map->mask]);
	for (size_t i = 0; i < count; i++) {
		if (moved[i] != NEW_ROW)
			continue;
		for (size_t at = hashes[i]; map->slots[at & map->mask]; at++)
			__builtin_prefetch(rowmap_key(map, map->slots[at & map->mask] - 1));
	}
	for (size_t i = 0; i < count; i++) {
		if (moved[i] != NEW_ROW)
			continue;
		uint32_t slot =
			*rowmap_probe(map, hashes[i], rowmap_key(from, first + i), map->keys);
		if (!slot)
			continue;
		moved[i] = earlier ? merging->moved[earlier][slot - 1] : slot - 1;
		add_sums(merging->maps[0], moved[i], rowmap_values(from, first + i));
	}
}

static struct error *match_block(void *context, size_t worker UNUSED, size_t block)
{
	const struct merging *merging = context;
	const struct rowmap *from = merging->maps[merging->current];
	size_t end = MIN((block + 1) * BLOCK_ROWS, from->len);
	for (size_t first = block * BLOCK_ROWS; first < end; first += RUN) {
		size_t count = MIN(end - first, RUN);
		uint64_t hashes[RUN];
		for (size_t i = 0; i < count; i++) {
			hashes[i] = rowmap_hash(rowmap_key(from, first + i), from->keys);
			merging->moved[merging->current][first + i] = NEW_ROW;
		}
		for (size_t earlier = 0; earlier < merging->current; earlier++)
			match_run(merging, earlier, first, count, hashes);
	}
	size_t new_rows = 0;
	for (size_t row = block * BLOCK_ROWS; row < end; row++)
		new_rows += merging->moved[merging->current][row] == NEW_ROW;
	merging->places[block] = new_rows;
	return NULL;
}

/* The rows get no slots: each is found through the map that it came from. */
static struct error *append_block(void *context, size_t worker UNUSED, size_t block)
{
	const struct merging *merging = context;
	const struct rowmap *from = merging->maps[merging->current], *to = merging->maps[0];
	uint32_t *moved = merging->moved[merging->current];
	size_t place = merging->places[block], end = MIN((block + 1) * BLOCK_ROWS, from->len);
	for (size_t row = block * BLOCK_ROWS; row < end; row++) {
		if (moved[row] == NEW_ROW) {
			moved[row] = place;
			memcpy(rowmap_key(to, place++), rowmap_key(from, row),
			       to->width * sizeof(*to->rows));
		}
	}
	return NULL;
}

void merge_all(struct rowmap *const *maps, size_t count, size_t jobs, uint32_t *const *moved)
{
	struct rowmap *to = maps[0];
	for (size_t m = 1; m < count; m++) {
		size_t blocks = (maps[m]->len + BLOCK_ROWS - 1) / BLOCK_ROWS;
		SCOPED(free_ptr) size_t *places = xcalloc(blocks, sizeof(*places));
		struct merging merging = { maps, moved, m, places };
		parallel_for(jobs, blocks, match_block, &merging);
		for (size_t block = 0; block < blocks; block++) {
			size_t first = to->len;
			to->len += places[block];
			places[block] = first;
		}
		if (to->len > to->cap)
			to->rows = vec_grow(to->rows, &to->cap, to->len,
					    to->width * sizeof(*to->rows));
		parallel_for(jobs, blocks, append_block, &merging);
	}
	free(maps[0]->slots);
	maps[0]->slots = NULL;
}
