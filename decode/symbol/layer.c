#include "decode/symbol/layer.h"

/* Node n has the children 2n and 2n + 1. There is a leaf for the interval that each edge starts. */
static size_t leaf_of(const struct layer *layer, uint64_t addr)
{
	return layer->edges.len + count_up_to(layer->edges.at, layer->edges.len, addr) - 1;
}

void layer_deinit(struct layer *layer)
{
	vec_deinit(&layer->ranges);
	vec_deinit(&layer->edges);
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

const void *layer_find(const struct layer *layer, uint64_t time, uint64_t addr,
		       struct extent *valid)
{
	if (!layer->ranges.len)
		return NULL;
	size_t leaf = leaf_of(layer, addr), edge = leaf - layer->edges.len;
	span_cut(&valid->addr, addr, layer->edges.at[edge]);
	if (edge + 1 < layer->edges.len)
		span_cut(&valid->addr, addr, layer->edges.at[edge + 1]);

	const struct layer_range *ranges = layer->ranges.at, *top = NULL;
	for (size_t node = leaf; node; node /= 2) {
		size_t start = layer->list_starts[node], end = layer->list_starts[node + 1];
		size_t next = start;
		for (size_t high = end; next < high;) {
			size_t middle = next + (high - next) / 2;
			if (ranges[layer->lists[middle]].time <= time)
				next = middle + 1;
			else
				high = middle;
		}
		if (next < end)
			span_cut(&valid->time, time, ranges[layer->lists[next]].time);
		if (next > start && (!top || &ranges[layer->lists[next - 1]] > top))
			top = &ranges[layer->lists[next - 1]];
	}
	if (!top)
		return NULL;
	span_cut(&valid->time, time, top->time);
	return top->value;
}
