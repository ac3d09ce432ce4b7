/* Where one pointer goes in a function: into registers and stack slots, into other memory, and back
 * to the caller.
 *
 * It is followed along every path on which it is not null, until the instruction that gave it runs
 * again. Short callees that are passed it are followed too. A pointer that was computed from it is
 * an inner one, which may as well point to the block's end or to a piece that is handed out. */
#pragma once

#include "decode/holder/program.h"

enum { FOLLOWED_REGISTERS = REGISTER_VECTOR0 + 16, MOST_CELLS = 16 };

/* What may hold the pointer before an instruction. */
struct holding {
	uint8_t lanes[FOLLOWED_REGISTERS]; /* see lanes.h */
	uint64_t inner;			   /* BIT() of each register with an inner pointer */
	struct cell {
		struct term address;
		bool inner;
	} cells[MOST_CELLS];
	size_t cell_count;
	bool tested;	/* the flags say whether it is null */
	bool unstored;	/* on some path here, it has not left the registers and the frame */
	uint64_t marks; /* the visitor's: those that are set on some path here */
};

struct pointer_store {
	size_t index; /* of the store, or of the call that makes it */
	struct term address;
	bool inner;
	bool first; /* on some path */
};

struct pointer_flow {
	struct program *program;
	struct terms *terms;
	/* If not NULL, it is called before each instruction, perhaps several times. */
	void (*visit)(void *context, size_t index, const struct terms_state *state,
		      struct holding *holding);
	void *context;
	unsigned depth; /* of callees */

	/* What was found. */
	VEC(struct pointer_store) stores; /* outside the frame, or in an array in it */
	uint64_t returned;		  /* BIT() of each register that may return it */
	bool returns_inner;
	bool returns_unstored; /* the function may end without having stored it */
};

/* Starts after the instruction with this index. */
void pointer_flow_run(struct pointer_flow *flow, size_t index, struct holding holding);
void pointer_flow_deinit(struct pointer_flow *flow);
