/* Set-associative stores with true LRU replacement, for lines and for pages alike. Both kinds give
 * the same answers and differ in what is fast: sim_slots suits a first level, which mostly hits,
 * and sim_cache the levels behind it, which are large. Uses no libc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Returns zeroed memory and does not fail. The model frees nothing. */
typedef void *sim_allocator(size_t size);

struct sim_sets {
	uint64_t count, ways;
	bool power_of_two;
};

/* Entries never move, so whoever remembers a slot can record a hit with one store. */
struct sim_slot {
	uint64_t start; /* the first address of the line or page */
	uint64_t used;	/* when; the smallest of a set goes first */
};

/* No program has memory at this address. */
#define SIM_EMPTY_SLOT ((struct sim_slot){ .start = UINT64_C(1) << 63 })

/* Where an entry was last found: an index into `at`, whose slot may hold something else by now.
 * It is short so that tables of hints stay in the host's L1. In a huge cache it wraps, and misses.
 */
typedef uint16_t sim_hint;
enum { SIM_NO_HINT = 0 };

struct sim_slots {
	struct sim_sets sets;
	struct sim_slot *at; /* the first stays empty, and the sets follow */
	unsigned shift;	     /* from an address to the number of its line or page */
};

enum { SIM_CACHE_WAITING = 8 };

struct sim_cache {
	struct sim_sets sets;
	/* Set after set, most recently used first. A tag is the complement of an entry's number, so
	 * that zeroed memory is an empty cache whose pages need not be touched. */
	uint64_t *tags;
	/* A ring of touches that have been put off, as tags; 0 is none. The oldest is at `next`. */
	uint64_t waiting[SIM_CACHE_WAITING];
	unsigned next;
	struct sim_cache *behind; /* gets those of them that miss; may be NULL */
};

void sim_slots_init(struct sim_slots *slots, uint64_t entries, uint64_t ways, unsigned shift,
		    sim_allocator *allocate);
void sim_slots_drop(struct sim_slots *slots, uint64_t number);

/* `cache` starts as zeros. With no entries, it never hits. */
void sim_cache_init(struct sim_cache *cache, uint64_t entries, uint64_t ways,
		    sim_allocator *allocate);
void sim_cache_drop(struct sim_cache *cache, uint64_t number);
/* For a caller who needs no answer. A large cache's tags are themselves far from the host's CPU,
 * and waiting for them would be much of the simulator's time: so they are sent for, and used later.
 * A miss goes on to the cache behind. */
void sim_cache_touch_later(struct sim_cache *cache, uint64_t number);
/* Must come between that and sim_cache_touch() of this cache or one behind it. */
void sim_cache_catch_up(struct sim_cache *cache);

/* The index of the first way of an entry's set. */
static inline uint64_t sim_sets_find(const struct sim_sets *sets, uint64_t number)
{
	return (sets->power_of_two ? number & (sets->count - 1) : number % sets->count) *
	       sets->ways;
}

/* Gives the entry a slot, used `now`, and says whether it had one. */
static inline bool sim_slots_touch(struct sim_slots *slots, uint64_t number, uint64_t now,
				   sim_hint *out)
{
	struct sim_slot *set = slots->at + 1 + sim_sets_find(&slots->sets, number), *oldest = set;
	uint64_t start = number << slots->shift, least = UINT64_MAX;
	for (struct sim_slot *slot = set; slot < set + slots->sets.ways; slot++) {
		if (slot->start == start) {
			slot->used = now;
			*out = slot - slots->at;
			return true;
		}
		oldest = slot->used < least ? slot : oldest;
		least = slot->used < least ? slot->used : least;
	}
	*oldest = (struct sim_slot){ start, now };
	*out = oldest - slots->at;
	return false;
}

/* Makes the entry the most recent of its set, and says whether it was there. One pass both searches
 * and moves the younger tags down. */
static inline bool sim_cache_touch(struct sim_cache *cache, uint64_t number)
{
	if (!cache->tags)
		return false;
	uint64_t *way = cache->tags + sim_sets_find(&cache->sets, number);
	uint64_t *end = way + cache->sets.ways;
	for (uint64_t carried = ~number; way < end; way++) {
		uint64_t found = *way;
		*way = carried;
		if (found == ~number)
			return true;
		carried = found;
	}
	return false;
}
