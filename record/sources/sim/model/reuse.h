/* How many misses ago each line last missed. For L1 that tells a conflict from a lack of room. The
 * table is lossy, and so forgets distances beyond some 30,000 misses. Uses no libc. */
#pragma once

#include <stdint.h>

enum { SIM_REUSE_BITS = 15, SIM_REUSE_STAMP_BITS = 20 };

/* Starts as zeros. */
struct sim_reuse {
	uint32_t misses;
	uint32_t entries[1 << SIM_REUSE_BITS]; /* a part of the line's hash, above the count then */
};

/* Counts a miss, and returns the distance or UINT32_MAX. */
static inline uint32_t sim_reuse_miss(struct sim_reuse *reuse, uint64_t line)
{
	const uint32_t stamps = (1U << SIM_REUSE_STAMP_BITS) - 1;
	/* Neighbours stay together, for the host's cache. */
	uint64_t hash = (line >> 4) * UINT64_C(0x9e3779b97f4a7c15);
	uint32_t *entry = &reuse->entries[(line + (hash >> 48)) % (1 << SIM_REUSE_BITS)];
	uint32_t old = *entry;
	*entry = (((uint32_t)(hash >> 16) & ~stamps) | (stamps + 1)) | (++reuse->misses & stamps);
	return (old ^ *entry) & ~stamps ? UINT32_MAX : (*entry - old) & stamps;
}
