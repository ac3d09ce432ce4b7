#include "decode/range/layer.h"

/* Node n has the children 2n and 2n + 1. There is a leaf for the interval that each edge starts. */
static size_t leaf_of(const struct layer *layer, uint64_t addr)
{
	return layer->edges.len + count_up_to(layer->edges.at, layer->edges.len, addr) - 1;
}

void layer_deinit(struct layer *layer)
{
	vec_deinit(&layer->ranges);
	vec_deinit(&layer->edges);
	vec_deinit(&layer->times);
	free(layer->list_starts);
	free(layer->lists);
}

/* Counts the range while there are no lists yet; then fills them, each from its end. */
static void enter_in_node(struct layer *layer, size_t node, uint32_t range)
{
	if (layer->lists)
		layer->lists[--layer->list_starts[node]] = range;
	else
		layer->list_starts[node]++;
}

static void enter_ranges(struct layer *layer)
{
	for (size_t i = layer->ranges.len; i--;) {
		size_t low = leaf_of(layer, layer->ranges.at[i].start);
		size_t high = leaf_of(layer, layer->ranges.at[i].end);
		for (; low < high; low /= 2, high /= 2) {
			if (low & 1)
				enter_in_node(layer, low++, i);
			if (high & 1)
				enter_in_node(layer, --high, i);
		}
	}
}

void layer_index(struct layer *layer)
{
	if (!layer->ranges.len)
		return;
	vec_push(&layer->edges, 0);
	vec_for_each(range, &layer->ranges) {
		vec_push(&layer->times, range->time);
		vec_push(&layer->edges, range->start);
		vec_push(&layer->edges, range->end);
	}
	u64_vec_sort_unique(&layer->edges);

	size_t nodes = 2 * layer->edges.len;
	layer->list_starts = xcalloc(nodes + 1, sizeof(*layer->list_starts));
	enter_ranges(layer);
	for (size_t node = 1; node <= nodes; node++)
		layer->list_starts[node] += layer->list_starts[node - 1];
	layer->lists = xcalloc(layer->list_starts[nodes] + 1, sizeof(*layer->lists));
	enter_ranges(layer);
}

static int compare_indices(const void *listed, const void *limit)
{
	return *(const uint32_t *)listed < *(const size_t *)limit ? -1 : 0;
}

const void *layer_find(const struct layer *layer, uint64_t time, uint64_t addr,
		       struct extent *valid)
{
	if (!layer->ranges.len)
		return NULL;
	size_t leaf = leaf_of(layer, addr), edge = leaf - layer->edges.len;
	span_cut(&valid->addr, addr, layer->edges.at[edge]);
	if (edge + 1 < layer->edges.len)
		span_cut(&valid->addr, addr, layer->edges.at[edge + 1]);

	/* Indices are in order of time too, so the lists are searched without visiting ranges. */
	size_t begun = count_up_to(layer->times.at, layer->times.len, time);
	size_t after_top = 0, next = layer->ranges.len;
	for (size_t node = leaf; node; node /= 2) {
		const uint32_t *list = layer->lists + layer->list_starts[node];
		size_t len = layer->list_starts[node + 1] - layer->list_starts[node];
		size_t earlier = first_from(list, len, sizeof(*list), &begun, compare_indices);
		if (earlier < len)
			next = MIN(next, list[earlier]);
		if (earlier)
			after_top = MAX(after_top, list[earlier - 1] + (size_t)1);
	}
	if (next < layer->ranges.len)
		span_cut(&valid->time, time, layer->ranges.at[next].time);
	if (!after_top)
		return NULL;
	const struct layer_range *top = &layer->ranges.at[after_top - 1];
	span_cut(&valid->time, time, top->time);
	return top->value;
}
