/* What one instruction does to the values in registers and stack slots. */
#pragma once

#include "decode/arch/insn.h"
#include "decode/type/locals.h"
#include "decode/type/value.h"

enum { STATE_MOST_SLOTS = 24 };

struct state {
	struct value registers[GENERAL_REGISTERS];
	/* Words of the frame that belong to no variable: mostly spilled registers. */
	struct slot {
		int64_t offset;
		struct value value;
	} slots[STATE_MOST_SLOTS];
	size_t slot_count;
};

/* The caller holds the lock of `info`. */
struct stepper {
	struct debug_info *info;
	struct type_pool *pool;
	const struct instruction_set *set;
	enum language language;
	local_vec locals; /* at least those that are live at the instruction */
	struct state state;
	const struct insn *instruction;
	bool ended; /* set by a call that does not return */
};

/* A state in which nothing is known. */
void state_init(struct state *state);
/* Returns whether `state` changed. */
bool state_merge(struct state *state, const struct state *other);

/* For a jump back to the start of a loop, in a language without casts. A register that holds a
 * pointer of one type on each further turn has it on the first too. Gives that type to the
 * registers that are unknown on `entry`, and returns BIT() of each. */
uint64_t state_infer(struct state *entry, const struct state *again);
/* For a way into that loop: those of the `registers` that are unknown become as on `entry`. */
void state_assume(struct state *state, const struct state *entry, uint64_t registers);

struct call_effect {
	uint64_t writes; /* BIT() of each register that may be read afterwards with another value */
	struct value result;
	bool never_returns;
};

/* That of the stepper's instruction, in its present state. */
struct call_effect call_effect(const struct stepper *stepper);

/* Takes in what DWARF says of the registers before the instruction, and runs it. Returns the place
 * that it accesses. */
struct place step(struct stepper *stepper, const struct insn *instruction);
