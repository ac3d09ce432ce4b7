/* Where a function has its arguments as it starts.
 *
 * The calling convention says so, unless a compiler knew all the callers. gcc then renames the
 * function ("get.constprop.0"), and LLVM silently changes a local one. For those only DWARF counts.
 * It also tells which arguments are passed elsewhere, and how wide each is. */
#pragma once

#include "decode/binary/debug_info.h"
#include "record/sources/heap/watch.h"

enum convention { CONVENTION_KEPT, CONVENTION_IN_DOUBT, CONVENTION_CHANGED };

struct callee {
	unsigned machine; /* EM_X86_64 and the like */
	enum convention convention;
	uint64_t vaddr;
	Dwarf_Die *function; /* or NULL */
};

bool arguments_knows_machine(unsigned machine);
/* `number` counts from 1, and includes C++'s `this`. That is passed over where it cannot be meant.
 * The error is a clause about the function, which it calls "it". */
struct error *arguments_locate(const struct callee *callee, unsigned number, enum watch_role role,
			       struct watch_operand *out);
/* False if DWARF says that it returns no address. */
bool arguments_returns_block(const struct callee *callee);
