/* Where calls lead: directly, through a PLT stub, or through a slot that the loader fills. A name
 * from another binary leads to the one binary of the set that defines it, runtimes apart. For one
 * thread. */
#pragma once

#include "decode/code/disassembly.h"
#include "decode/process/site.h"

struct callees;

struct callee {
	struct site entry; /* its binary is SITE_NONE if the code is not known */
	const char *name;  /* not demangled; "" if it is not known */
};

struct callees *callees_create(struct binary_set *set);
void callees_destroy(struct callees *callees);

/* Of a call or jump in that binary. */
struct callee callee_of(struct callees *callees, uint32_t binary, const struct insn *instruction);
/* The binary's own address that the loader puts in this slot of its GOT, or 0. */
uint64_t callees_slot(struct callees *callees, uint32_t binary, uint64_t slot);

/* Whether it is a jump that leaves the function for good, and not for its own cold part. */
bool is_tail_call(struct callees *callees, uint32_t binary, const struct disassembly *function,
		  const struct insn *instruction);
