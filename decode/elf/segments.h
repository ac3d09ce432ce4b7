/* Where a binary's loadable segments lie in its file and in its own addresses. */
#pragma once

#include "fmt/trace/sideband.h"

/* The sizes of page by which a loader may have placed them. */
enum { SMALLEST_PAGE = 4 << 10, LARGEST_PAGE = 64 << 10 };

struct segment {
	uint64_t offset, vaddr, file_size, memory_size;
	uint64_t flags; /* PF_X, PF_W, PF_R */
};

/* The zero value has no segments. */
struct segments {
	VEC(struct segment) list;
	uint64_t start, end; /* the addresses that they span */
};

void segments_add(struct segments *segments, struct segment segment);

/* Where `size` bytes at `vaddr` are in the file, if all of them are. */
bool segments_offset(const struct segments *segments, uint64_t vaddr, uint64_t size,
		     uint64_t *offset);

/* What the loader added to the binary's addresses, if the mapping is of its code. Other mappings do
 * not tell: lld and mold put the ends of several segments in one page of the file. */
bool segments_bias(const struct segments *segments, const struct mapping *mapping, uint64_t *bias);
