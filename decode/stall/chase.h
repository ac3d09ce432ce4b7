/* Telling `p = p->next` from a load that merely reuses its pointer's register. */
#pragma once

#include "decode/stall/graph.h"

/* Whether the instruction loads a pointer into its own base register, and that pointer can come
 * round a loop to be its base again. The node is one that the graph owns, and keeps the answer. */
bool chase_follows(struct graph *graph, struct graph_node *node);
