/* A query's rows nested by its keys: each depth groups by more of them than the one above. Every
 * depth is a result of its own, so percentiles and shares are exact at all of them. */
#pragma once

#include "report/query/aggregate.h"

struct tree_node {
	uint32_t depth, row; /* in results[depth] */
	uint32_t rank;	     /* among its siblings, from 0 */
};

struct tree {
	size_t depth_count;
	struct result *results[QUERY_MOST_KEYS];
	VEC(struct tree_node) nodes; /* each parent is followed by its descendants */
};

/* Depth 0 groups by the first `top_keys` keys, and each further depth by one more. Deinitialize the
 * tree whether or not this fails. */
struct error *tree_build(struct dataset *dataset, const struct query *query, size_t top_keys,
			 struct tree *tree);
void tree_deinit(struct tree *tree);
