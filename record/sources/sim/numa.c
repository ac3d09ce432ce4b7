#include "record/sources/sim/numa.h"

/* Three levels cover 57-bit addresses in pages of 4 KiB. */
enum { LEVEL_BITS = 15, FANOUT = 1 << LEVEL_BITS };

static size_t index_at(uint64_t page, unsigned height)
{
	return (page >> (height * LEVEL_BITS)) % FANOUT;
}

unsigned sim_numa_touch(struct sim_numa *numa, uint64_t page, unsigned toucher,
			sim_allocator *allocate)
{
	if (!numa->root)
		numa->root = allocate(FANOUT * sizeof(*numa->root));
	uint8_t ***branch = &numa->root[index_at(page, 2)];
	if (!*branch)
		*branch = allocate(FANOUT * sizeof(**branch));
	uint8_t **leaf = &(*branch)[index_at(page, 1)];
	if (!*leaf)
		*leaf = allocate(FANOUT);
	uint8_t *home = &(*leaf)[index_at(page, 0)];
	if (!*home)
		*home = toucher + 1;
	return *home - 1;
}

void sim_numa_forget(struct sim_numa *numa, uint64_t first_page, uint64_t pages)
{
	for (uint64_t page = first_page; numa->root && page - first_page < pages; page++) {
		uint8_t **branch = numa->root[index_at(page, 2)];
		uint8_t *leaf = branch ? branch[index_at(page, 1)] : NULL;
		if (leaf)
			leaf[index_at(page, 0)] = 0;
		else
			page |= FANOUT - 1; /* reservations of terabytes are common */
	}
}
