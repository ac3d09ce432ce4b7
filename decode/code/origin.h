/* Where the address that an instruction accesses comes from, judged by its function's machine code.
 * Any thread may ask. Each call analyses the whole function. */
#pragma once

#include "decode/code/disassembly.h"

enum address_origin {
	ORIGIN_UNKNOWN, /* no code to be had, or no memory operand there */
	/* From a chain of loads, each of which gives the next one's address, round a loop or
	 * through recursion: `p = p->next`, `i = next[i]`, and whatever is read through p or i. */
	ORIGIN_CHASED,
	ORIGIN_LOADED,	 /* from a value loaded anew each time, but no chain: `a[index[i]]` */
	ORIGIN_COMPUTED, /* from counters, arithmetic and values that the loop does not change */
};

/* `vaddr` is in the binary's own addresses. */
enum address_origin address_origin_at(const struct disassembly *function, uint64_t vaddr);
