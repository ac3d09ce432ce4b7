/* Set-associative stores with true LRU replacement, for lines and for pages alike. Both kinds give
 * the same answers and differ in what is fast: sim_slots suits a first level, which mostly hits,
 * and sim_cache the levels behind it, which are large. Uses no libc. */
#pragma once

#include "record/sources/sim/model/machine.h"

struct sim_sets {
	uint64_t count, ways;
	uint64_t mask; /* one less than a count that is a power of two; else 0 */
};

/* Entries never move, so whoever remembers a slot can record a hit with one store. */
struct sim_slot {
	uint64_t start; /* the first address of the line or page */
	uint64_t used;	/* when; the smallest of a set goes first */
};

/* No program has memory at this address. */
#define SIM_EMPTY_SLOT ((struct sim_slot){ .start = UINT64_C(1) << 63 })

/* Where an entry was last found, in words from a base. That slot may hold something else by now,
 * and the one at the base stays empty. A hint is short, so that tables of them stay in the host's
 * L1. */
typedef uint16_t sim_hint;
enum { SIM_NO_HINT = 0 };

struct sim_slots {
	struct sim_sets sets;
	struct sim_slot *base, *sets_at;
	unsigned shift; /* from an address to the number of its line or page */
};

static inline struct sim_slot *sim_hinted(struct sim_slot *base, sim_hint hint)
{
	return (struct sim_slot *)((uint64_t *)base + hint);
}

static inline sim_hint sim_hint_for(const struct sim_slot *base, const struct sim_slot *slot)
{
	size_t words = (const uint64_t *)slot - (const uint64_t *)base;
	return words <= UINT16_MAX ? words : SIM_NO_HINT;
}

enum { SIM_CACHE_WAITING = 16 };

/* A touch that has been put off. A miss adds the first of the penalties to `*cost`, and a miss in
 * the cache behind adds the second. */
struct sim_touch {
	uint64_t number;
	uint64_t *cost;
	const uint64_t *penalties;
};

struct sim_cache {
	struct sim_sets sets;
	/* Set after set, most recently used first, each padded to whole vectors. Zeroed memory is
	 * an empty cache, whose pages need not be touched. */
	uint32_t *tags;
	uint64_t stride; /* from one set to the next */
	/* The last level, which gets the waiting touches that miss; or NULL. */
	struct sim_cache *behind;
	unsigned waiting;
	struct sim_touch queue[SIM_CACHE_WAITING]; /* oldest first */
};

/* The caller has room for the entries at `base + first`. */
void sim_slots_init(struct sim_slots *slots, uint64_t entries, uint64_t ways, unsigned shift,
		    struct sim_slot *base, size_t first);
/* Both say whether the entry is there, or was. */
bool sim_slots_have(const struct sim_slots *slots, uint64_t number);
bool sim_slots_drop(struct sim_slots *slots, uint64_t number);
/* Whether the entry's set is so busy that its oldest is newer than much of the rest. */
bool sim_slots_are_crowded(const struct sim_slots *slots, uint64_t number);

/* `cache` starts as zeros. With no entries, it never hits. */
void sim_cache_init(struct sim_cache *cache, uint64_t entries, uint64_t ways,
		    sim_allocator *allocate);
/* Says whether it was there. */
bool sim_cache_drop(struct sim_cache *cache, uint64_t number);
/* Makes the entry the most recent of its set, and returns its former place there, from 1; or 0. */
unsigned sim_cache_touch(struct sim_cache *cache, uint64_t number);
/* Carries out this cache's waiting touches. */
void sim_cache_drain(struct sim_cache *cache);
/* The same for the caches behind it too. Must come between sim_cache_touch_later() and
 * sim_cache_touch() of any of them. */
void sim_cache_catch_up(struct sim_cache *cache);

/* For a caller who needs no answer yet. In a batch the host can fetch many sets at once and overlap
 * their updates, where one by one they would be much of the simulator's time. */
static inline void sim_cache_touch_later(struct sim_cache *cache, struct sim_touch touch)
{
	if (cache->tags)
		__builtin_prefetch(cache->tags + (touch.number & cache->sets.mask) * cache->stride,
				   1);
	cache->queue[cache->waiting++] = touch;
	if (cache->waiting == SIM_CACHE_WAITING)
		sim_cache_drain(cache);
}

static inline uint64_t sim_sets_find(const struct sim_sets *sets, uint64_t number)
{
	return __builtin_expect(sets->mask != 0, 1) ? number & sets->mask : number % sets->count;
}

static inline __attribute__((always_inline)) bool
sim_slots_touch_ways(struct sim_slots *slots, uint64_t ways, uint64_t number, unsigned shift,
		     uint64_t now, sim_hint *out)
{
	struct sim_slot *set = slots->sets_at + sim_sets_find(&slots->sets, number) * ways;
	uint64_t start = number << shift, least = UINT64_MAX;
	/* A time and its way make one number, so that finding the oldest takes no branch. */
	unsigned way_bits = 64 - __builtin_clzll((ways - 1) | 1);
#pragma GCC unroll 8
	for (uint64_t way = 0; way < ways; way++) {
		if (__builtin_expect(set[way].start == start, 0)) {
			set[way].used = now;
			*out = sim_hint_for(slots->base, &set[way]);
			return true;
		}
		uint64_t age = (set[way].used << way_bits) + way;
		least = age < least ? age : least;
	}
	struct sim_slot *oldest = &set[least & ((UINT64_C(1) << way_bits) - 1)];
	*oldest = (struct sim_slot){ start, now };
	*out = sim_hint_for(slots->base, oldest);
	return false;
}

/* Gives the entry a slot, used `now`, and says whether it had one. `shift` is the slots' own, which
 * the caller may know sooner. */
static inline __attribute__((always_inline)) bool sim_slots_touch(struct sim_slots *slots,
								  uint64_t number, unsigned shift,
								  uint64_t now, sim_hint *out)
{
	/* The usual counts get code without a loop. */
	if (slots->sets.ways == 8)
		return sim_slots_touch_ways(slots, 8, number, shift, now, out);
	if (slots->sets.ways == 4)
		return sim_slots_touch_ways(slots, 4, number, shift, now, out);
	return sim_slots_touch_ways(slots, slots->sets.ways, number, shift, now, out);
}
