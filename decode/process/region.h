/* A stretch of a process's addresses that belongs to one binary in one way, for a span of time.
 * This is where mappings get their meaning; resolvers only cache it. */
#pragma once

#include "decode/process/timeline.h"

struct region {
	struct extent valid;
	uint64_t bias;		     /* an address less this is a site's `vaddr` */
	const struct symtab *symtab; /* NULL if no symbol can apply */
	bool moves; /* as a kernel does: an address without a symbol stays as it was recorded */
	const struct binary *binary; /* NULL if nothing is mapped */
};

struct region region_of_code(const struct timeline *timeline, uint64_t pid, uint64_t time,
			     enum cpu_mode mode, uint64_t ip);
struct region region_of_data(const struct timeline *timeline, uint64_t pid, uint64_t time,
			     uint64_t addr);
