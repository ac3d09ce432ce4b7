#include "record/sources/sim/model/cache.h"

enum { LANES = 4 };
typedef int32_t lanes __attribute__((vector_size(LANES * sizeof(int32_t)), aligned(4), may_alias));

#ifdef __clang__
#define SHUFFLE __builtin_shufflevector
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (lanes){ __VA_ARGS__ })
#endif

static struct sim_sets divide(uint64_t entries, uint64_t ways)
{
	uint64_t count = entries / ways;
	return (struct sim_sets){ count, ways, .mask = count & (count - 1) ? 0 : count - 1 };
}

void sim_slots_init(struct sim_slots *slots, uint64_t entries, uint64_t ways, unsigned shift,
		    struct sim_slot *base, size_t first)
{
	*slots = (struct sim_slots){ divide(entries, ways), base, base + first, shift };
	*base = SIM_EMPTY_SLOT;
	for (uint64_t i = 0; i < entries; i++)
		slots->sets_at[i] = SIM_EMPTY_SLOT;
}

static struct sim_slot *slots_of(const struct sim_slots *slots, uint64_t number)
{
	return slots->sets_at + sim_sets_find(&slots->sets, number) * slots->sets.ways;
}

static struct sim_slot *find_slot(const struct sim_slots *slots, uint64_t number)
{
	struct sim_slot *set = slots_of(slots, number);
	for (uint64_t way = 0; way < slots->sets.ways; way++)
		if (set[way].start == number << slots->shift)
			return &set[way];
	return NULL;
}

bool sim_slots_have(const struct sim_slots *slots, uint64_t number)
{
	return find_slot(slots, number);
}

bool sim_slots_drop(struct sim_slots *slots, uint64_t number)
{
	struct sim_slot *slot = find_slot(slots, number);
	if (slot)
		*slot = SIM_EMPTY_SLOT;
	return slot;
}

bool sim_slots_are_crowded(const struct sim_slots *slots, uint64_t number)
{
	const struct sim_slot *set = slots_of(slots, number);
	uint64_t oldest = UINT64_MAX, older = 0, entries = slots->sets.count * slots->sets.ways;
	for (uint64_t way = 0; way < slots->sets.ways; way++)
		oldest = set[way].used < oldest ? set[way].used : oldest;
	for (uint64_t i = 0; i < entries; i++)
		older += slots->sets_at[i].used < oldest;
	/* With 8 ways and even use, chance gives so many one time in forty. */
	return 8 * older >= 3 * entries;
}

void sim_cache_init(struct sim_cache *cache, uint64_t entries, uint64_t ways,
		    sim_allocator *allocate)
{
	if (!entries)
		return;
	cache->sets = divide(entries, ways);
	cache->stride = (ways + LANES - 1) / LANES * LANES;
	cache->tags = allocate(cache->sets.count * cache->stride * sizeof(*cache->tags));
}

/* Never 0. Two entries get the same tag only by a chance of 2^-31, and never within an aligned run
 * of 2^31 lines. Of 64-byte lines that is 128 GiB, which most programs stay within. */
static inline uint32_t tag_of(uint64_t number)
{
	return (number + ((number >> 31) * UINT64_C(0x9e3779b97f4a7c15) >> 32)) | UINT32_C(1) << 31;
}

static inline uint32_t *set_of(const struct sim_cache *cache, uint64_t number)
{
	return cache->tags + sim_sets_find(&cache->sets, number) * cache->stride;
}

/* Without branches, because the way that hits cannot be predicted. */
static inline __attribute__((always_inline)) int32_t move_to_front(uint32_t *set, int32_t ways,
								   int32_t tag)
{
	const lanes order = { 0, 1, 2, 3 };
	lanes *tags = (lanes *)set, found = { 0 };
#pragma GCC unroll 4
	for (int32_t way = 0; way < ways; way += LANES)
		found |= (tags[way / LANES] == tag) & (order + way < ways) & (ways - way - order);
	/* How many ways, from the one that hit to the last; 0 for a miss. */
	found |= SHUFFLE(found, found, 2, 3, 0, 1);
	found |= SHUFFLE(found, found, 1, 0, 3, 2);
	lanes carried = { tag };
#pragma GCC unroll 4
	for (int32_t way = 0; way < ways; way += LANES) {
		lanes old = tags[way / LANES], none = { 0 }, stays = found > ways - way - order;
		lanes moved = SHUFFLE(old, none, 4, 0, 1, 2) | carried;
		tags[way / LANES] = (old & stays) | (moved & ~stays);
		carried = SHUFFLE(old, none, 3, 4, 4, 4);
	}
	return found[0];
}

#ifdef __SSE2__
/* The same for whole vectors of at most 16 ways, in half the instructions. */
static inline __attribute__((always_inline)) int32_t move_to_front_of_few(uint32_t *set,
									  int32_t ways, int32_t tag)
{
	typedef float signs __attribute__((vector_size(sizeof(lanes))));
	static const int32_t moving[2 * 16] = { [0 ... 15] = -1 };
	lanes *tags = (lanes *)set, none = { 0 };
	unsigned found = 0;
#pragma GCC unroll 4
	for (int32_t way = 0; way < ways; way += LANES)
		found |= __builtin_ia32_movmskps((signs)(tags[way / LANES] == tag)) << way;
	int32_t place = __builtin_ctz(found | 1U << (ways - 1));
	const lanes *moves = (const lanes *)(moving + 15 - place);
#pragma GCC unroll 4
	for (int32_t way = ways - LANES; way >= 0; way -= LANES) {
		lanes old = tags[way / LANES];
		lanes moved = SHUFFLE(old, none, 4, 0, 1, 2) | (lanes){ tag };
		if (way)
			moved = *(lanes *)(set + way - 1);
		tags[way / LANES] = old ^ ((old ^ moved) & moves[way / LANES]);
	}
	return found ? ways - place : 0;
}
#else
#define move_to_front_of_few move_to_front
#endif

/* The usual counts get code without loops. */
static inline __attribute__((always_inline)) int32_t touch_set(struct sim_cache *cache,
							       int32_t ways, uint64_t number)
{
	uint32_t *set = set_of(cache, number);
	return ways == 8    ? move_to_front_of_few(set, 8, tag_of(number))
	       : ways == 16 ? move_to_front_of_few(set, 16, tag_of(number))
			    : move_to_front(set, ways, tag_of(number));
}

unsigned sim_cache_touch(struct sim_cache *cache, uint64_t number)
{
	int32_t to_last = cache->tags ? touch_set(cache, cache->sets.ways, number) : 0;
	return to_last ? cache->sets.ways + 1 - to_last : 0;
}

/* Returns a bit for each waiting touch that missed. */
static inline __attribute__((always_inline)) unsigned find_misses(struct sim_cache *cache,
								  int32_t ways)
{
	unsigned misses = 0;
	for (unsigned i = 0, count = cache->waiting; i < count; i++)
		misses |= !touch_set(cache, ways, cache->queue[i].number) << i;
	return misses;
}

static unsigned touch_waiting(struct sim_cache *cache)
{
	if (!cache->tags)
		return (1U << cache->waiting) - 1;
	if (cache->sets.ways == 8)
		return find_misses(cache, 8);
	if (cache->sets.ways == 16)
		return find_misses(cache, 16);
	return find_misses(cache, cache->sets.ways);
}

static void drain_last_level(struct sim_cache *cache)
{
	for (unsigned misses = touch_waiting(cache); misses; misses &= misses - 1) {
		const struct sim_touch *touch = &cache->queue[__builtin_ctz(misses)];
		*touch->cost += *touch->penalties;
	}
	cache->waiting = 0;
}

void sim_cache_drain(struct sim_cache *cache)
{
	struct sim_cache *behind = cache->behind;
	drain_last_level(behind ? behind : cache);
	if (!behind)
		return;
	unsigned passed = 0;
	for (unsigned misses = touch_waiting(cache); misses; misses &= misses - 1) {
		struct sim_touch touch = cache->queue[__builtin_ctz(misses)];
		*touch.cost += *touch.penalties++;
		behind->queue[passed++] = touch;
		/* Its sets are far from the host's CPU: they are sent for now, and used a batch
		 * later. */
		if (behind->tags)
			__builtin_prefetch(set_of(behind, touch.number), 1);
	}
	behind->waiting = passed;
	cache->waiting = 0;
}

void sim_cache_catch_up(struct sim_cache *cache)
{
	for (; cache; cache = cache->behind)
		if (cache->waiting)
			sim_cache_drain(cache);
}

bool sim_cache_drop(struct sim_cache *cache, uint64_t number)
{
	if (!cache->tags)
		return false;
	sim_cache_catch_up(cache);
	uint32_t *set = set_of(cache, number);
	bool found = false;
	for (uint64_t way = 0; way < cache->sets.ways; way++) {
		found |= set[way] == tag_of(number);
		if (found)
			set[way] = way + 1 < cache->sets.ways ? set[way + 1] : 0;
	}
	return found;
}
