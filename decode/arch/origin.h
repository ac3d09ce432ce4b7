/* Where the address that an instruction accesses comes from, judged by its function's machine code.
 * Any thread may ask. Each call analyses the whole function. */
#pragma once

#include "decode/binary/binary.h"

enum address_origin {
	ORIGIN_UNKNOWN, /* no x86-64 code to be had, or no memory operand there */
	/* From a chain of loads, each of which gives the next one's address, round a loop or
	 * through recursion: `p = p->next`, `i = next[i]`, and whatever is read through p or i. */
	ORIGIN_CHASED,
	ORIGIN_LOADED,	 /* from a value loaded anew each time, but no chain: `a[index[i]]` */
	ORIGIN_COMPUTED, /* from counters, arithmetic and values that the loop does not change */
};

struct code_access {
	enum address_origin origin;
	uint32_t size; /* bytes; 0 if not known */
};

/* `vaddr` is in the binary's own addresses. */
struct x86_function;
struct code_access code_access_in(const struct x86_function *function, uint64_t vaddr);
