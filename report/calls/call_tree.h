/* Call chains as a tree, from either end.
 *
 * The tree is never built. It is a list of paths, and a node is a stretch of that list whose paths
 * begin alike. Expanding a node sorts its stretch by the next frame, so work and memory go only to
 * the nodes that somebody looks at. Nodes stay valid, and can be expanded again, until a path is
 * added. */
#pragma once

#include "report/key/caller.h"

#define FRAME_NONE UINT32_MAX

/* Set in a frame that stands for several of its kind in a row, as in recursion. */
#define FRAME_REPEATED (UINT32_C(1) << 31)

/* The frames [first, end) of a chain, which count from its outermost. */
struct call_path {
	uint64_t next; /* for call_tree.c, as are the last three */
	uint64_t amount;
	uint32_t chain, first, end;
	uint32_t row; /* whatever the tree's maker wants to find again */
	uint32_t hint;
	uint32_t level, step; /* the former begins after so many frames */
};

struct call_tree {
	struct dataset *dataset;
	bool from_outermost; /* a node's children are its callees, and not its callers */
	bool folds_repeats;
	VEC(struct call_path) paths;
};

struct call_node {
	uint32_t frame; /* FRAME_NONE for the root, and for the paths that end with their parent */
	uint32_t level; /* how many frames lead to it, with its own */
	uint32_t first, count; /* of the tree's paths */
	uint64_t amount;
};

typedef VEC(struct call_node) call_nodes;

void call_tree_deinit(struct call_tree *tree);
struct call_node call_tree_root(const struct call_tree *tree);
/* Replaces `children` with the node's, largest first, and returns the rest of its paths. */
struct call_node call_tree_expand(struct call_tree *tree, struct call_node node,
				  call_nodes *children);
/* The frame through which a path leads to the level after this one. FRAME_NONE if it ends there. */
uint32_t call_path_frame(const struct call_tree *tree, struct call_path *path, size_t level);

/* How many of a stack's outermost frames only start its process or thread, such as _start. The
 * innermost is never one. */
size_t count_start_up_frames(struct dataset *dataset, const frame_vec *frames);
/* Whether the stack is seen to go all the way out, so that it lacks no callers. */
bool is_whole_stack(struct dataset *dataset, const frame_vec *frames);
