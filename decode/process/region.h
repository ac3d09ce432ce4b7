/* A stretch of a process's addresses that belongs to one binary in one way, for a span of time.
 * This is where mappings get their meaning; resolvers only cache it. */
#pragma once

#include "decode/process/timeline.h"

#define BINARY_NONE UINT32_MAX

struct region {
	struct extent valid;
	uint64_t bias;		     /* an address less this is a site's `vaddr` */
	const struct symtab *symtab; /* NULL if no symbol can apply */
	uint32_t binary;	     /* BINARY_NONE if nothing is mapped */
	bool moves; /* as a kernel does: an address without a symbol stays as it was recorded */
};

struct region region_of_code(const struct timeline *timeline, uint64_t pid, uint64_t time,
			     enum cpu_mode mode, uint64_t ip);
struct region region_of_data(const struct timeline *timeline, uint64_t pid, uint64_t time,
			     uint64_t addr);
