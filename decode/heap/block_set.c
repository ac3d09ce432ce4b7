#include "decode/heap/block_set.h"

#include <search.h>

/* Also the size of the largest block that a zone holds, so none reaches beyond the next zone. */
enum { ZONE_SIZE = 4096, FIRST_CAPACITY = 4, FEW_ZONES = 8 };
/* The values of a row of `zones`. */
enum { ZONE_POINTER, ZONE_LISTED, ZONE_WORDS };

/* The small blocks that start in it, by address. */
struct zone {
	size_t len, cap;
	struct block blocks[];
};

static struct zone *zone_at(const struct block_set *set, size_t index)
{
	return (struct zone *)(uintptr_t)rowmap_values(&set->zones, index)[ZONE_POINTER];
}

static struct zone *find_zone(const struct block_set *set, uint64_t number)
{
	uint32_t slot = set->zones.len ? *rowmap_slot(&set->zones, &number, 1) : 0;
	return slot ? zone_at(set, slot - 1) : NULL;
}

void block_set_init(struct block_set *set)
{
	*set = (struct block_set){ 0 };
	rowmap_init(&set->zones, 1, ZONE_WORDS);
}

void block_set_deinit(struct block_set *set)
{
	for (size_t i = 0; i < set->zones.len; i++)
		free(zone_at(set, i));
	rowmap_deinit(&set->zones);
	tdestroy(set->large, free);
	tdestroy(set->listed, free);
	vec_deinit(&set->to_list);
}

/* Blocks that overlap count as equal. */
static int compare_blocks(const void *left, const void *right)
{
	const struct block *a = left, *b = right;
	if (a->start < b->start)
		return b->start - a->start < a->size ? 0 : -1;
	return a->start - b->start < b->size ? 0 : 1;
}

static void tree_add(void **tree, struct block block)
{
	struct block *copy = memcpy(xmalloc(sizeof(*copy)), &block, sizeof(*copy));
	if (!tsearch(copy, tree, compare_blocks))
		free(copy);
}

static struct block *tree_find(void *const *tree, struct block range)
{
	struct block **found = tfind(&range, tree, compare_blocks);
	return found ? *found : NULL;
}

static void tree_remove(void **tree, struct block *block)
{
	tdelete(block, tree, compare_blocks);
	free(block);
}

static size_t guess_count(const struct zone *zone, uint64_t address)
{
	return address % ZONE_SIZE * zone->len / ZONE_SIZE;
}

/* How many of the zone's blocks start at or before the address. It counts from where they would
 * end if they were evenly spread, which reads fewer cache lines than halving. */
static size_t count_until(const struct zone *zone, uint64_t address)
{
	size_t count = guess_count(zone, address);
	while (count < zone->len && zone->blocks[count].start <= address)
		count++;
	while (count && zone->blocks[count - 1].start > address)
		count--;
	return count;
}

/* Only the last small block that starts at or before `last` can overlap the range. */
static struct block *find_small(const struct block_set *set, uint64_t start, uint64_t last)
{
	uint64_t lowest = MAX(start / ZONE_SIZE, 1) - 1;
	for (uint64_t number = last / ZONE_SIZE + 1; number-- > lowest;) {
		struct zone *zone = find_zone(set, number);
		if (!zone)
			continue;
		size_t count = number == last / ZONE_SIZE ? count_until(zone, last) : zone->len;
		if (!count)
			continue;
		struct block *block = &zone->blocks[count - 1];
		return block->start + (block->size - 1) >= start ? block : NULL;
	}
	return NULL;
}

/* Programs reserve terabytes, which is too many zones to try each. One that has become empty stays
 * listed until it is met here, as most are soon filled again. */
static struct block *find_small_in_wide(struct block_set *set, uint64_t start, uint64_t last)
{
	while (set->to_list.len)
		tree_add(&set->listed,
			 (struct block){ set->to_list.at[--set->to_list.len], .size = 1 });
	struct block inner = { start / ZONE_SIZE + 1,
			       .size = last / ZONE_SIZE - start / ZONE_SIZE - 1 };
	for (struct block *number; (number = tree_find(&set->listed, inner));) {
		struct zone *zone = find_zone(set, number->start);
		if (zone)
			return &zone->blocks[zone->len - 1];
		rowmap_get(&set->zones, &number->start)[ZONE_LISTED] = false;
		tree_remove(&set->listed, number);
	}
	return find_small(set, start, start | (ZONE_SIZE - 1))
		       ?: find_small(set, last - last % ZONE_SIZE, last);
}

struct block *block_set_find(struct block_set *set, uint64_t start, uint64_t size)
{
	uint64_t last = start + MIN(size - 1, UINT64_MAX - start);
	struct block *small = (last - start) / ZONE_SIZE > FEW_ZONES
				      ? find_small_in_wide(set, start, last)
				      : find_small(set, start, last);
	return small ?: tree_find(&set->large, (struct block){ start, .size = size });
}

void block_set_expect(const struct block_set *set, const uint64_t *addresses, size_t count)
{
	enum { ZONES_IN_CACHE = 256, NEIGHBOURS = 4 };
	if (set->zones.len < ZONES_IN_CACHE)
		return;
	const struct zone *zones[BLOCK_SET_MOST_EXPECTED];
	for (size_t i = 0; i < count; i++) {
		zones[i] = find_zone(set, addresses[i] / ZONE_SIZE);
		__builtin_prefetch(zones[i]);
	}
	for (size_t i = 0; i < count; i++) {
		if (!zones[i])
			continue;
		size_t near = guess_count(zones[i], addresses[i]);
		for (size_t j = near - MIN(near, NEIGHBOURS);
		     j < MIN(near + NEIGHBOURS, zones[i]->len); j++)
			__builtin_prefetch(&zones[i]->blocks[j]);
	}
}

static struct zone *zone_with_room(struct block_set *set, uint64_t number)
{
	struct zone *zone = find_zone(set, number);
	size_t len = zone ? zone->len : 0;
	if (zone && len < zone->cap)
		return zone;
	size_t cap = MAX(2 * len, FIRST_CAPACITY);
	zone = xreallocarray(zone, 1, sizeof(*zone) + cap * sizeof(*zone->blocks));
	*zone = (struct zone){ .len = len, .cap = cap };
	uint64_t *row = rowmap_at(&set->zones, &number);
	if (!row[ZONE_LISTED])
		vec_push(&set->to_list, number);
	row[ZONE_LISTED] = true;
	row[ZONE_POINTER] = (uintptr_t)zone;
	return zone;
}

void block_set_add(struct block_set *set, const struct block *block)
{
	if (block->size > ZONE_SIZE) {
		tree_add(&set->large, *block);
		return;
	}
	struct zone *zone = zone_with_room(set, block->start / ZONE_SIZE);
	size_t at = count_until(zone, block->start);
	memmove(&zone->blocks[at + 1], &zone->blocks[at], (zone->len++ - at) * sizeof(*block));
	zone->blocks[at] = *block;
}

void block_set_remove(struct block_set *set, struct block *block)
{
	if (block->size > ZONE_SIZE) {
		tree_remove(&set->large, block);
		return;
	}
	uint64_t number = block->start / ZONE_SIZE;
	struct zone *zone = find_zone(set, number);
	memmove(block, block + 1, (&zone->blocks[--zone->len] - block) * sizeof(*block));
	if (!zone->len) {
		free(zone);
		rowmap_at(&set->zones, &number)[ZONE_POINTER] = 0;
	}
}

struct visit {
	block_visitor *visit;
	void *context;
};

static void visit_node(const void *node, VISIT when, void *closure)
{
	const struct visit *visit = closure;
	if (when == postorder || when == leaf)
		visit->visit(visit->context, *(struct block *const *)node);
}

void block_set_visit(struct block_set *set, block_visitor *visit, void *context)
{
	for (size_t i = 0; i < set->zones.len; i++) {
		struct zone *zone = zone_at(set, i);
		for (size_t j = 0; zone && j < zone->len; j++)
			visit(context, &zone->blocks[j]);
	}
	twalk_r(set->large, visit_node, &(struct visit){ visit, context });
}
