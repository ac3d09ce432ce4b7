/* Gives each line of shared memory one number, wherever a process has mapped it. */
#include "record/sources/sim/tool/turns/peers.h"

#include "record/sources/sim/model/sampler.h"

#include "record/sources/sim/tool/space/segments.h"

/* What turns an address into its place among all shared memory; 0 where it is private. Each piece
 * of memory starts at a place that its hash picks from 2^64. Empty until there is any. */
static struct segments shifts;
static struct range latest;

static ULong hash_of(const struct wire_mapping *mapping)
{
	uint64_t state = mapping->device;
	state = sim_random(&state) ^ mapping->inode;
	return sim_random(&state);
}

void shared_memory_mapped(const struct wire_mapping *mapping)
{
	if (!shifts.root && !mapping->shared)
		return;
	ULong hash = hash_of(mapping);
	UWord shift = mapping->shared ? VG_PGROUNDDN(hash) + mapping->offset - mapping->start : 0;
	ranges_set(&shifts, mapping->start, mapping->start + mapping->size - 1, shift);
	latest = (struct range){ 0 };
	if (mapping->shared && peers_add_memory(hash, mapping->write) && mapping->write)
		turns_expect_rivals();
}

ULong shared_memory_new_inode(void)
{
	/* Above the IDs of System V segments, which have no device either. */
	return (1ULL << 32) + peers->anonymous++;
}

static UWord shift_at(Addr addr)
{
	if (shifts.root && (addr < latest.first || addr > latest.last))
		latest = ranges_at(&shifts, addr);
	return latest.value;
}

Bool shared_memory_has(Addr addr)
{
	return shift_at(addr) != 0;
}

struct sim_verdict shared_memory_access(uint64_t addr, enum sim_use use)
{
	UWord shift = shift_at(addr);
	if (!shift)
		return (struct sim_verdict){ 0 };
	return sim_sharing_access(&peers->sharing, peers->lines, (addr + shift) >> model.line_shift,
				  use, model.clock);
}
