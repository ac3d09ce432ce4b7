/* Where the address that an instruction accesses comes from, judged by its function's machine code.
 * Any thread may ask. Each call analyses the whole function. */
#pragma once

#include "decode/code/flow.h"

enum address_origin {
	ORIGIN_UNKNOWN, /* no code to be had, or no memory operand there */
	/* From a chain of loads, each of which gives the next one's address, round a loop or
	 * through recursion: `p = p->next`, `i = next[i]`, and whatever is read through p or i. */
	ORIGIN_CHASED,
	ORIGIN_LOADED,	 /* from a value loaded anew each time, but no chain: `a[index[i]]` */
	ORIGIN_COMPUTED, /* from counters, arithmetic and values that the loop does not change */
};

struct origin {
	enum address_origin kind;
	uint32_t region; /* of the flow, in which it was judged */
	/* The index of a load, or SIZE_MAX. Of a loaded address, it is the first of those that lead
	 * to it. Of a chased one, it is what took the chain's start from an array. */
	size_t source;
	bool hashed; /* a product, a quotient, an xor or a mask takes part */
	bool wraps;  /* a quotient, a mask or a shift to the right does */
};

/* Of the flow's focus, as if the loops within the region `deepest` were none. */
struct origin address_origin(struct flow *flow, size_t focus, uint32_t deepest);
/* `vaddr` is in the binary's own addresses. */
enum address_origin address_origin_at(const struct disassembly *function, uint64_t vaddr);
