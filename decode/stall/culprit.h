/* The instruction that held the CPU up, and the address that it accessed.
 *
 * An interrupt is taken when an instruction retires, so it finds the CPU just after the one that
 * was slow. Every path that can have led there is tried, and an answer is given only if all that
 * are not ruled out agree on it. */
#pragma once

#include "decode/stall/graph.h"
#include "decode/stall/path.h"

struct culprit {
	const struct insn *instruction; /* NULL if it is unclear */
	enum addr_kind kind;
	uint64_t address; /* 0 for ADDR_NONE */
};

/* For both, `sampled` is the node at state->vaddr. The first blames what ran before it, and the
 * second the instruction itself, which had begun and has not yet changed any register. */
struct culprit culprit_before(struct graph *graph, const struct graph_node *sampled,
			      const struct sampled_state *state);
struct culprit culprit_itself(const struct insn *instruction, const struct sampled_state *state);
