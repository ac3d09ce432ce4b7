/* The instructions from which each instruction of a function can be reached.
 *
 * A disassembly's successors are a likely guess. These must be complete, or be known not to be. So
 * they take in the jump tables that the function refers to, and the parts that a compiler has split
 * off and that jump back. */
#pragma once

#include "decode/code/disassembly.h"

struct graph_node {
	const struct insn *instruction;
	uint32_t first, count; /* its predecessors */
	/* It can also be reached from elsewhere: by a call, a return or an exception. */
	bool open;
	bool labelled;					   /* a jump table has it */
	enum { CHASE_UNTRIED, CHASE_YES, CHASE_NO } chase; /* kept for chase.c */
};

/* The zero value is empty. */
struct graph {
	VEC(struct disassembly) parts; /* the function itself is the first, and so are its nodes */
	VEC(struct graph_node) nodes;
	u64_vec edges;		 /* node << 32 | predecessor, sorted */
	uint64_t jump_registers; /* BIT() of each that an indirect jump goes through */
};

/* Takes over the function, which is of `binary`. Without that, there are no tables and no parts. */
void graph_init(struct graph *graph, struct disassembly *function, struct binary *binary);
void graph_deinit(struct graph *graph);

/* The node of the instruction that starts there, or NULL. */
struct graph_node *graph_find(const struct graph *graph, uint64_t vaddr);

static inline struct graph_node *graph_predecessor(const struct graph *graph,
						   const struct graph_node *node, size_t index)
{
	return &graph->nodes.at[(uint32_t)graph->edges.at[node->first + index]];
}

/* Whether it is in the function itself. */
static inline bool graph_owns(const struct graph *graph, const struct graph_node *node)
{
	return (size_t)(node - graph->nodes.at) < graph->parts.at[0].instructions.len;
}
