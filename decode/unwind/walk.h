/* The walk over one sample's stack, for unwind.c. */
#pragma once

#include "decode/process/code_place.h"
#include "decode/unwind/cuts.h"
#include "decode/unwind/rule.h"

/* Most return addresses come again and again, and are then found in one step. */
enum { RECENT_PLACES = 1 << 11 };

struct recent_place {
	uint64_t address, pid, generation;
	const struct frame_abi *abi; /* NULL while it is unused */
	struct code_place place;
	struct frame_rule rule;
};

struct unwinder {
	const struct arch *arch;
	bool big_endian;
	locate_fn *locate;
	void *context;
	struct rule_cache rules;
	struct buffer code;
	struct rowmap instructions; /* binary, vaddr -> its kind, its length */
	struct rowmap callees;	    /* binary, a return address -> 1 + what was called */
	u64_vec frames, ends;
	struct recent_place recent[RECENT_PLACES];
};

/* One sample on its way from the innermost frame outwards. */
struct walk {
	struct unwinder *unwinder;
	const struct frame_abi *abi;
	uint64_t pid, time;
	bool in_kernel;
	struct frame_memory memory;
	struct frame_registers registers;
	/* The kernel's chain: the return addresses of the records from `first_record` on. */
	const uint64_t *returns;
	size_t return_count;
	uint64_t first_record, interrupt_pc; /* the latter is where it starts, or 0 */
	bool is_late; /* the registers are: the kernel's chain may have started from others */

	bool interrupted; /* the frame's pc is no return address */
	struct code_place place;
	struct frame_rule rule;
};

struct code_place walk_locate(const struct walk *walk, uint64_t address);
/* Sets the rule to that of the place. */
void walk_find_rule(struct walk *walk);
/* Makes it the current frame's pc, and adds it to the unwinder's frames. False if no code is there.
 */
bool walk_enter(struct walk *walk, uint64_t pc, bool interrupted);
/* arm64's vDSO has no tables. Whether the frame is of a function there whose return address is only
 * in the link register. */
bool walk_is_in_vdso_leaf(struct walk *walk);
/* Adds the callers, starting from the registers. These may be those of when the instruction at
 * their pc was done. */
enum chain_end walk_stack(struct walk *walk, bool is_past_instruction);
