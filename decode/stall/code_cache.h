/* The graphs of the functions in which samples have fallen, and where each sampled address is in
 * them. When it is full it forgets everything, so its memory is bounded. It is one thread's. */
#pragma once

#include "base/rowmap.h"
#include "decode/stall/graph.h"

struct code_cache {
	struct rowmap places;	 /* binary, vaddr -> 1 + its graph's index, or 0; its node's */
	struct rowmap functions; /* binary, its start -> nothing: the row is the graph's index */
	VEC(struct graph) graphs;
	size_t size;		  /* of those */
	const struct graph *lent; /* by the last call; it grows as it is used */
	size_t size_when_lent;
};

void code_cache_init(struct code_cache *cache);
void code_cache_deinit(struct code_cache *cache);

/* NULL if the code is not to be had, or no instruction starts there. The node and its graph last
 * until the next call. */
struct graph_node *code_cache_find(struct code_cache *cache, struct binary *binary, uint64_t vaddr,
				   struct graph **graph);
