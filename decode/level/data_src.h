/* What a data_src word (union perf_mem_data_src) says about a memory access.
 *
 * The kernel has two encodings of the level, flag bits and a number, and fills either or both. Here
 * they become one `enum level`, so that a level has one name whichever bits said it. */
#pragma once

#include "base/buffer.h"

/* From the core outwards. */
enum level {
	LEVEL_L0,
	LEVEL_L1,
	LEVEL_LFB,
	LEVEL_L2,
	LEVEL_L2_MHB,
	LEVEL_L3,
	LEVEL_L4,
	LEVEL_MEMORY_SIDE_CACHE,
	LEVEL_ANY_CACHE,
	LEVEL_LOCAL_RAM,
	LEVEL_REMOTE_CACHE,
	LEVEL_REMOTE_RAM,
	LEVEL_REMOTE, /* on another chip, at a level not given */
	LEVEL_PMEM,
	LEVEL_REMOTE_PMEM,
	LEVEL_CXL,
	LEVEL_REMOTE_CXL,
	LEVEL_IO,
	LEVEL_UNCACHED,
	LEVEL_UNKNOWN,
};

/* The coarser classes in which shares are shown. */
enum tier {
	TIER_L1,
	TIER_LFB,
	TIER_L2,
	TIER_L3,
	TIER_RAM,
	TIER_REMOTE_CACHE,
	TIER_REMOTE_RAM,
	TIER_OTHER,
	TIER_MISS, /* all that is known is a level that did not have the data */
	TIER_UNKNOWN,
	TIER_COUNT
};

/* Where an access was served, packed so that it can be a key, and sorts from near to far. */
typedef uint64_t place_t;

place_t data_src_place(uint64_t data_src);
enum level place_level(place_t place);
bool place_missed(place_t place);
enum tier place_tier(place_t place);
/* "L1 hit", "L1 miss", "Remote RAM (2 hops) hit", "N/A". */
void place_put_name(place_t place, struct buffer *out);

const char *level_name(enum level level);

/* The word's other fields. */
enum aspect {
	ASPECT_OP,
	ASPECT_SNOOP,
	ASPECT_LOCK,
	ASPECT_TLB,
	ASPECT_BLOCK,
	ASPECT_HOPS,
	ASPECT_REGION,
	ASPECT_COUNT
};

/* The bits of each aspect's value. "Not available" is 0, however the word said it. */
enum { OP_LOAD = 2, OP_STORE = 4, OP_PREFETCH = 8, OP_EXEC = 16 };
enum {
	SNOOP_NONE = 2,
	SNOOP_HIT = 4,
	SNOOP_MISS = 8,
	SNOOP_HITM = 16,
	SNOOP_FWD = 32,
	SNOOP_PEER = 64
};
/* No data_src has this bit. It replaces the simulator's HITM, which is no measured transfer. */
enum { SNOOP_CONTENDED = 128 };
enum { LOCK_NO = 1, LOCK_YES = 2 };
enum { TLB_HIT = 2, TLB_MISS = 4, TLB_L1 = 8, TLB_L2 = 16, TLB_WALKER = 32, TLB_FAULT = 64 };

uint64_t data_src_aspect(uint64_t data_src, enum aspect aspect);
/* The same for a word of an event with these capabilities. */
uint64_t data_src_aspect_as(uint64_t data_src, enum aspect aspect, unsigned capabilities);
/* In perf's words: "LOAD", "HitM", "L1 or L2 hit", "N/A". */
void aspect_put_name(enum aspect aspect, uint64_t value, struct buffer *out);

/* All that the word says: "load, L2 hit, snoop None". */
void data_src_describe(uint64_t data_src, unsigned capabilities, struct buffer *out);

/* What the kernel gives when it knows nothing. */
#define DATA_SRC_NOTHING UINT64_C(0x1e05080021)

/* Whether the line was taken from another core. A sample is of one kind only. */
enum contention {
	CONTENTION_NONE,
	CONTENTION_LOCAL,
	CONTENTION_REMOTE,
	CONTENTION_PEER,
	CONTENTION_SIMULATED,
	CONTENTION_INFERRED, /* from several of a timer's samples; no data_src says so */
	CONTENTION_KINDS
};

enum contention data_src_contention(uint64_t data_src, unsigned capabilities);
