/* What the program has touched: which pages exist, on which node, and which of their lines it has
 * used. A radix tree, so its size follows the program's footprint. Uses no libc. */
#pragma once

#include "record/sources/sim/model/machine.h"

/* Memory is followed in units of the smallest page, and a huge page is one region. */
enum { SIM_UNIT_SHIFT = 12, SIM_REGION_SHIFT = 21 };
enum { SIM_REGION_UNITS = 1 << (SIM_REGION_SHIFT - SIM_UNIT_SHIFT) };
/* Two levels of regions cover 49-bit addresses. Higher bits are ignored. */
enum { SIM_TREE_BITS = 14, SIM_TREE_FANOUT = 1 << SIM_TREE_BITS };

struct sim_region {
	bool huge;
	uint64_t shared[SIM_REGION_UNITS / 64]; /* a bit for each unit that others may map too */
	uint8_t homes[SIM_REGION_UNITS];	/* the node plus 1, or 0 where there is no page */
	uint64_t lines[SIM_REGION_UNITS];	/* a bit for each 64 bytes */
};

/* What a new page is made from. */
enum sim_backing {
	SIM_BACKING_ZEROS,
	SIM_BACKING_HUGE,
	SIM_BACKING_FILE,
	SIM_BACKING_SHARED = 4, /* added to one of those, if other processes may map the page */
};
/* SIM_BACKING_HUGE only if the whole region round the address can be one page. */
typedef enum sim_backing sim_backing_fn(uint64_t addr);

/* Starts as zeros. */
struct sim_pages {
	struct sim_region **branches[SIM_TREE_FANOUT];
	struct sim_region *spare;
	size_t spares;
};

/* NULL if nothing in it was ever touched. */
static inline struct sim_region *sim_region_at(const struct sim_pages *pages, uint64_t addr)
{
	uint64_t number = addr >> SIM_REGION_SHIFT;
	struct sim_region **branch = pages->branches[(number >> SIM_TREE_BITS) % SIM_TREE_FANOUT];
	return branch ? branch[number % SIM_TREE_FANOUT] : NULL;
}

static inline size_t sim_unit_of(uint64_t addr)
{
	return (addr >> SIM_UNIT_SHIFT) % SIM_REGION_UNITS;
}

static inline bool sim_region_is_shared(const struct sim_region *region, uint64_t addr)
{
	return region->shared[sim_unit_of(addr) / 64] >> sim_unit_of(addr) % 64 & 1;
}

struct sim_region *sim_pages_add_region(struct sim_pages *pages, uint64_t addr,
					sim_allocator *allocate);
/* Makes the page of `size` bytes round an address that has none, on this node. */
enum sim_fault sim_region_fault(struct sim_region *region, uint64_t addr, uint64_t size,
				unsigned node, enum sim_backing backing);
/* The addresses are multiples of a unit. */
void sim_pages_forget(struct sim_pages *pages, uint64_t start, uint64_t end);
