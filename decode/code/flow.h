/* How values flow through a function, within one region of it at a time.
 *
 * A region is a loop, or else the whole function seen as the body of a loop: it runs again when it
 * calls itself, and after it has returned. A value lives in a place: a register, a stack slot, a
 * global, or a cell, which is memory at a fixed distance from a pointer that the region does not
 * change. Stores through other pointers, and those of callees, are taken to hit no place. */
#pragma once

#include "decode/code/disassembly.h"

/* Places below this are registers, by their number. The others are made from hashes. */
enum { FLOW_FIRST_MEMORY = 64 };
#define FLOW_NOWHERE UINT64_MAX

struct flow {
	const struct disassembly *function;
	struct flow_step {
		u64_vec predecessors;
		uint64_t slot;	/* the stack slot or global that it accesses, or FLOW_NOWHERE */
		uint64_t place; /* the same, or its cell in the current region */
		uint32_t depth; /* how many of the loops round the focus hold it */
		uint32_t visit;
	} * steps;	/* one an instruction */
	uint32_t loops; /* how many hold the focus */
	uint32_t region;
	uint32_t visit;
	size_t effort; /* steps taken so far */
};

/* Finds the loops round the instruction with index `focus`. The function is borrowed. */
void flow_init(struct flow *flow, const struct disassembly *function, size_t focus);
void flow_deinit(struct flow *flow);

/* Region 0 is the function, 1 the outermost loop and `loops` the innermost. */
void flow_enter(struct flow *flow, uint32_t region);
/* The place of the second half of a pair's memory, or FLOW_NOWHERE. */
uint64_t flow_second_place(const struct flow *flow, size_t index);
/* Appends the region's instructions whose write to `place` the one at `index` may read. Returns
 * whether the value may also be from before the region. */
bool flow_writers(struct flow *flow, size_t index, uint64_t place, u64_vec *writers);
/* Whether the function was too large to follow, so that answers have been incomplete. */
bool flow_gave_up(const struct flow *flow);
