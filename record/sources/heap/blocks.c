#include "record/sources/heap/blocks.h"

#include <search.h>

/* Also the size of the largest block that a zone holds, so none reaches beyond the next zone. */
enum { ZONE_SIZE = 4096, FIRST_CAPACITY = 4 };

/* The small blocks that start in it, by address. */
struct zone {
	size_t len, cap;
	struct block blocks[];
};

static struct zone *zone_at(const struct block_set *set, size_t index)
{
	return (struct zone *)(uintptr_t)*rowmap_values(&set->zones, index);
}

static struct zone *find_zone(const struct block_set *set, uint64_t number)
{
	uint32_t slot = set->zones.len ? *rowmap_slot(&set->zones, &number, 1) : 0;
	return slot ? zone_at(set, slot - 1) : NULL;
}

void block_set_init(struct block_set *set)
{
	set->large = NULL;
	rowmap_init(&set->zones, 1, 1);
}

void block_set_deinit(struct block_set *set)
{
	for (size_t i = 0; i < set->zones.len; i++)
		free(zone_at(set, i));
	rowmap_deinit(&set->zones);
	tdestroy(set->large, free);
}

/* Blocks that overlap count as equal. */
static int compare_blocks(const void *left, const void *right)
{
	const struct block *a = left, *b = right;
	if (a->start < b->start)
		return b->start - a->start < a->size ? 0 : -1;
	return a->start - b->start < b->size ? 0 : 1;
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

/* The last small block that starts at or before `last`, if it could reach `start`. */
static struct block *find_nearest_small(const struct block_set *set, uint64_t start, uint64_t last)
{
	uint64_t lowest = MAX(start / ZONE_SIZE, 1) - 1;
	for (uint64_t number = last / ZONE_SIZE + 1; number-- > lowest;) {
		struct zone *zone = find_zone(set, number);
		if (!zone)
			continue;
		size_t count = number == last / ZONE_SIZE ? count_until(zone, last) : zone->len;
		if (count)
			return &zone->blocks[count - 1];
	}
	return NULL;
}

/* For a range of more zones than the set has, as programs reserve terabytes. */
static struct block *scan_small(const struct block_set *set, const struct block *range)
{
	for (size_t i = 0; i < set->zones.len; i++) {
		struct zone *zone = zone_at(set, i);
		uint64_t number = *rowmap_key(&set->zones, i);
		if (!zone || number + 1 < range->start / ZONE_SIZE ||
		    number > (range->start + range->size) / ZONE_SIZE)
			continue;
		for (size_t j = 0; j < zone->len; j++)
			if (compare_blocks(&zone->blocks[j], range) == 0)
				return &zone->blocks[j];
	}
	return NULL;
}

struct block *block_set_find(const struct block_set *set, uint64_t start, uint64_t size)
{
	struct block range = { .start = start, .size = size };
	struct block *small = size / ZONE_SIZE > set->zones.len
				      ? scan_small(set, &range)
				      : find_nearest_small(set, start, start + size - 1);
	if (small && compare_blocks(small, &range) == 0)
		return small;
	struct block **large = tfind(&range, &set->large, compare_blocks);
	return large ? *large : NULL;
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

static void set_zone(struct block_set *set, uint64_t number, struct zone *zone)
{
	*rowmap_at(&set->zones, &number) = (uintptr_t)zone;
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
	set_zone(set, number, zone);
	return zone;
}

void block_set_add(struct block_set *set, const struct block *block)
{
	if (block->size > ZONE_SIZE) {
		struct block *copy = memcpy(xmalloc(sizeof(*copy)), block, sizeof(*copy));
		if (!tsearch(copy, &set->large, compare_blocks))
			free(copy);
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
		tdelete(block, &set->large, compare_blocks);
		free(block);
		return;
	}
	uint64_t number = block->start / ZONE_SIZE;
	struct zone *zone = find_zone(set, number);
	memmove(block, block + 1, (&zone->blocks[--zone->len] - block) * sizeof(*block));
	if (!zone->len) {
		free(zone);
		set_zone(set, number, NULL);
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
