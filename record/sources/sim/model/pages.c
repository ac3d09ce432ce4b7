#include "record/sources/sim/model/pages.h"

enum { REGIONS_AT_ONCE = 64 };
/* The kernel maps so many units of a file at one fault. */
enum { FAULT_AROUND = 16 };

struct sim_region *sim_pages_add_region(struct sim_pages *pages, uint64_t addr,
					sim_allocator *allocate)
{
	uint64_t number = addr >> SIM_REGION_SHIFT;
	struct sim_region ***branch = &pages->branches[(number >> SIM_TREE_BITS) % SIM_TREE_FANOUT];
	if (!*branch)
		*branch = allocate(sizeof(struct sim_region *[SIM_TREE_FANOUT]));
	if (!pages->spares) {
		pages->spare = allocate(REGIONS_AT_ONCE * sizeof(*pages->spare));
		pages->spares = REGIONS_AT_ONCE;
	}
	return (*branch)[number % SIM_TREE_FANOUT] = &pages->spare[--pages->spares];
}

static bool has_pages(const struct sim_region *region, size_t first, size_t count)
{
	for (size_t unit = first; unit < first + count; unit++)
		if (region->homes[unit])
			return true;
	return false;
}

enum sim_fault sim_region_fault(struct sim_region *region, uint64_t addr, uint64_t size,
				unsigned node, enum sim_backing backing)
{
	size_t unit = sim_unit_of(addr), count = size >> SIM_UNIT_SHIFT;
	bool shared = backing & SIM_BACKING_SHARED;
	backing &= ~SIM_BACKING_SHARED;
	region->huge = backing == SIM_BACKING_HUGE && !has_pages(region, 0, SIM_REGION_UNITS);
	if (region->huge || count > SIM_REGION_UNITS)
		count = SIM_REGION_UNITS;
	enum sim_fault fault = count == SIM_REGION_UNITS ? SIM_FAULT_HUGE : SIM_FAULT_SMALL;
	if (backing == SIM_BACKING_FILE)
		fault = has_pages(region, unit & -(size_t)FAULT_AROUND, FAULT_AROUND)
				? SIM_NO_FAULT
				: SIM_FAULT_FILE;
	for (size_t i = unit & -count; i < (unit & -count) + count; i++) {
		region->homes[i] = node + 1;
		region->shared[i / 64] |= (uint64_t)shared << i % 64;
	}
	return fault;
}

void sim_pages_forget(struct sim_pages *pages, uint64_t start, uint64_t end)
{
	for (uint64_t addr = start; addr < end; addr += 1 << SIM_UNIT_SHIFT) {
		struct sim_region *region = sim_region_at(pages, addr);
		if (!region) {
			/* Reservations of terabytes are common. */
			addr |= (1 << SIM_REGION_SHIFT) - (1 << SIM_UNIT_SHIFT);
			continue;
		}
		region->huge = false;
		region->shared[sim_unit_of(addr) / 64] &= ~(UINT64_C(1) << sim_unit_of(addr) % 64);
		region->lines[sim_unit_of(addr)] = region->homes[sim_unit_of(addr)] = 0;
	}
}
