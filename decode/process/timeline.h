/* A trace's processes over time: their address spaces and the names of their threads.
 *
 * It is built once from side-band rows in any order, and is then immutable, so threads share it. It
 * borrows the side-band and the set. Samples without a time are looked up at VALUE_UNKNOWN, which
 * is after everything. */
#pragma once

#include "decode/binary/binary.h"
#include "decode/process/space.h"

struct timeline;

/* Adds the trace's binaries, and the symbols saved in it, to `set`. Create all the timelines of a
 * set before resolving an address in any. */
struct timeline *timeline_create(const struct sideband *sideband, struct binary_set *set);
void timeline_destroy(struct timeline *timeline);

const struct sideband *timeline_sideband(const struct timeline *timeline);
struct binary_set *timeline_binaries(const struct timeline *timeline);

/* The thread's name at that time, or NULL. The string is the side-band's. */
const char *timeline_comm(const struct timeline *timeline, uint64_t pid, uint64_t tid,
			  uint64_t time);

/* A mapping, and what it maps. */
struct placement {
	const struct mapping *mapping;
	struct binary *binary;
	bool is_image; /* it is the code of a binary whose segments are known */
	uint64_t bias; /* of an image, a kernel or the vDSO: an address less this is its own */
	size_t order;  /* higher if it was mapped later */
	/* The managed heap that those of its addresses within `heap_part` are, or NULL. */
	struct binary *heap;
	struct span heap_part;
};

/* These give NULL where there is nothing, and narrow `valid` to where and when the answer holds. An
 * image is the executable mapping of the binary that was last loaded across `addr`, .bss included.
 * The kernel's has its variables, which lie beyond the mapping that perf gives it. */
const struct placement *timeline_find(const struct timeline *timeline, enum space_layer layer,
				      uint64_t pid, uint64_t time, uint64_t addr,
				      struct extent *valid);
const struct placement *timeline_find_kernel(const struct timeline *timeline,
					     enum space_layer layer, uint64_t time, uint64_t addr,
					     struct extent *valid);
/* Stands for the kernel if the trace has no mapping of it. */
const struct placement *timeline_unmapped_kernel(const struct timeline *timeline);
/* What stands for CHAIN_CUT; NULL if the trace has no call chains. */
struct binary *timeline_cut_marker(const struct timeline *timeline);
/* The JIT map that names `ip`, given what is mapped there. Narrows only the time. */
struct binary *timeline_jit(const struct timeline *timeline, const struct placement *found,
			    uint64_t pid, uint64_t time, uint64_t ip, struct extent *valid);
