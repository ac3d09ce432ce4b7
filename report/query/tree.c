#include "report/query/tree.h"

#define NO_ROW UINT32_MAX

/* How the rows of one depth hang from those above. */
struct links {
	uint32_t *first_child;	/* by row of the depth above */
	uint32_t *next_sibling; /* by row */
};

static struct links link_rows(const struct result *parents, const struct result *children)
{
	size_t parent_count = result_rows(parents), child_count = result_rows(children);
	struct links links = { xcalloc(parent_count, sizeof(uint32_t)),
			       xcalloc(child_count, sizeof(uint32_t)) };
	memset(links.first_child, 0xff, parent_count * sizeof(uint32_t));
	SCOPED(free_ptr) size_t *parent_of = result_parents(parents, children);
	for (size_t row = child_count; row--;) {
		size_t parent = parent_of[row];
		if (parent == ROWMAP_ABSENT)
			continue;
		links.next_sibling[row] = links.first_child[parent];
		links.first_child[parent] = row;
	}
	return links;
}

static void add_node(struct tree *tree, const struct links *links, struct tree_node node)
{
	vec_push(&tree->nodes, node);
	uint32_t depth = node.depth + 1, rank = 0;
	if (depth < QUERY_MOST_KEYS && links[depth].first_child)
		for (uint32_t row = links[depth].first_child[node.row]; row != NO_ROW;
		     row = links[depth].next_sibling[row])
			add_node(tree, links, (struct tree_node){ depth, row, rank++ });
}

struct error *tree_build(struct dataset *dataset, const struct query *query, size_t top_keys,
			 struct tree *tree)
{
	size_t deepest = query->key_count - top_keys;
	TRY(aggregate(dataset, query, &tree->results[deepest]));
	for (size_t depth = deepest; depth--;)
		tree->results[depth] =
			result_coarsen(tree->results[depth + 1], 0, top_keys + depth);
	tree->depth_count = deepest + 1;

	struct links links[QUERY_MOST_KEYS] = { 0 };
	for (size_t depth = 1; depth < tree->depth_count; depth++)
		links[depth] = link_rows(tree->results[depth - 1], tree->results[depth]);
	for (size_t row = 0; row < result_rows(tree->results[0]); row++)
		add_node(tree, links, (struct tree_node){ 0, row, row });
	for (size_t depth = 1; depth < tree->depth_count; depth++) {
		free(links[depth].first_child);
		free(links[depth].next_sibling);
	}
	return NULL;
}

void tree_deinit(struct tree *tree)
{
	for (size_t depth = 0; depth < tree->depth_count; depth++)
		result_destroy(tree->results[depth]);
	vec_deinit(&tree->nodes);
}
