/* Address ranges laid over one another in the course of time: which was on top here, then?
 *
 * The ends of all ranges cut the addresses into elementary intervals, the leaves of a segment tree.
 * A range is listed in the few nodes that together cover it, and each list is in order of time. So
 * a lookup is a binary search in each node above one leaf, however the ranges overlap. */
#pragma once

#include "base/vec.h"
#include "decode/range/extent.h"

struct layer_range {
	uint64_t time, start, end;
	const void *value; /* borrowed */
};

/* Starts as the zero value. Push the ranges in order of time, then index them. */
struct layer {
	VEC(struct layer_range) ranges;
	u64_vec edges, times;
	size_t *list_starts; /* by node, in `lists` */
	uint32_t *lists;     /* indices in `ranges` */
};

void layer_deinit(struct layer *layer);
void layer_index(struct layer *layer);
/* The value of the last range to cover `addr` up to `time`, or NULL. Narrows `valid`. */
const void *layer_find(const struct layer *layer, uint64_t time, uint64_t addr,
		       struct extent *valid);
