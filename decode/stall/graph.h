/* The instructions from which each instruction of a function can be reached.
 *
 * A disassembly's successors are a likely guess. These must be complete, or be known not to be. So
 * they take in the jump tables that the function refers to, and the parts that a compiler has split
 * off and that jump back.
 *
 * Few of a function's instructions are ever near a sample. So the graph is made from their
 * outlines, and each is decoded when it is first asked for. */
#pragma once

#include "decode/code/disassembly.h"

enum chase { CHASE_UNTRIED, CHASE_YES, CHASE_NO };

struct graph_node {
	uint64_t vaddr, target;
	const struct insn *decoded; /* or NULL: see graph_instruction() */
	uint32_t first, count;	    /* its predecessors */
	uint8_t length, kind;	    /* as in its outline */
	bool may_name_table;
	/* It can also be reached from elsewhere: by a call, a return or an exception. */
	bool open;
	bool labelled; /* a jump table has it */
	uint8_t chase; /* enum chase, kept for chase.c */
};

struct graph_part {
	struct disassembly code; /* it has instructions only if its set has no outlines */
	size_t first, count;	 /* its nodes */
};

/* The zero value is empty. */
struct graph {
	VEC(struct graph_part) parts; /* the function itself is the first, and so are its nodes */
	VEC(struct graph_node) nodes;
	uint32_t *predecessors;	    /* each node's, in the order of the nodes */
	VEC(struct insn *) decoded; /* on demand */
	size_t size;		    /* roughly, in bytes */
	uint64_t jump_registers;    /* BIT() of each that an indirect jump goes through */
};

/* Takes over the function, which is of `binary` and need not be decoded. Without a binary, there
 * are no tables and no parts. */
void graph_init(struct graph *graph, struct disassembly *function, struct binary *binary);
void graph_deinit(struct graph *graph);

/* The node of the instruction that starts there, or NULL. */
struct graph_node *graph_find(const struct graph *graph, uint64_t vaddr);

/* It lasts as long as the graph. Its successors are not to be used. */
const struct insn *graph_instruction(struct graph *graph, const struct graph_node *node);

static inline struct graph_node *graph_predecessor(const struct graph *graph,
						   const struct graph_node *node, size_t index)
{
	return &graph->nodes.at[graph->predecessors[node->first + index]];
}

/* Whether it is in the function itself. */
static inline bool graph_owns(const struct graph *graph, const struct graph_node *node)
{
	return (size_t)(node - graph->nodes.at) < graph->parts.at[0].count;
}
