#include "record/sim/cache.h"

static struct sim_sets divide(uint64_t entries, uint64_t ways)
{
	uint64_t count = entries / ways;
	return (struct sim_sets){ count, ways, .power_of_two = !(count & (count - 1)) };
}

void sim_slots_init(struct sim_slots *slots, uint64_t entries, uint64_t ways, unsigned shift,
		    sim_allocator *allocate)
{
	*slots = (struct sim_slots){
		.sets = divide(entries, ways),
		.at = allocate((entries + 1) * sizeof(*slots->at)),
		.shift = shift,
	};
	for (uint64_t i = 0; i <= entries; i++)
		slots->at[i] = SIM_EMPTY_SLOT;
}

void sim_slots_drop(struct sim_slots *slots, uint64_t number)
{
	struct sim_slot *set = slots->at + 1 + sim_sets_find(&slots->sets, number);
	for (uint64_t way = 0; way < slots->sets.ways; way++)
		if (set[way].start == number << slots->shift)
			set[way] = SIM_EMPTY_SLOT;
}

void sim_cache_init(struct sim_cache *cache, uint64_t entries, uint64_t ways,
		    sim_allocator *allocate)
{
	if (!entries)
		return;
	cache->sets = divide(entries, ways);
	cache->tags = allocate(entries * sizeof(*cache->tags));
}

void sim_cache_touch_later(struct sim_cache *cache, uint64_t number)
{
	for (; cache; cache = cache->behind) {
		if (!cache->tags)
			continue;
		const uint64_t *set = cache->tags + sim_sets_find(&cache->sets, number);
		__builtin_prefetch(set);
		__builtin_prefetch(set + cache->sets.ways - 1);
		uint64_t oldest = cache->waiting[cache->next];
		cache->waiting[cache->next] = ~number;
		cache->next = (cache->next + 1) % SIM_CACHE_WAITING;
		number = ~oldest;
		if (!oldest || sim_cache_touch(cache, number))
			return;
	}
}

void sim_cache_catch_up(struct sim_cache *cache)
{
	for (; cache; cache = cache->behind) {
		for (unsigned i = 0; i < SIM_CACHE_WAITING; i++) {
			uint64_t *tag = &cache->waiting[(cache->next + i) % SIM_CACHE_WAITING];
			if (*tag && !sim_cache_touch(cache, ~*tag))
				sim_cache_touch_later(cache->behind, ~*tag);
			*tag = 0;
		}
	}
}

void sim_cache_drop(struct sim_cache *cache, uint64_t number)
{
	if (!cache->tags)
		return;
	sim_cache_catch_up(cache);
	uint64_t *set = cache->tags + sim_sets_find(&cache->sets, number);
	bool found = false;
	for (uint64_t way = 0; way < cache->sets.ways; way++) {
		found |= set[way] == ~number;
		if (found)
			set[way] = way + 1 < cache->sets.ways ? set[way + 1] : 0;
	}
}
