#include "decode/heap/live_set.h"

#include "decode/range/extent.h"

enum { LEAF_BLOCKS = 256 };

/* None is empty: the first has an entry that stands before all blocks. */
struct live_leaf {
	size_t len;
	uint64_t starts[LEAF_BLOCKS];
	uint32_t ids[LEAF_BLOCKS];
};

/* Moves the items from `from` to the end of an array of `len`, so that they start at `to`. */
#define SHIFT(array, len, from, to) \
	memmove((array) + (to), (array) + (from), ((len) - (from)) * sizeof(typeof(*(array))))

void live_set_init(struct live_set *set)
{
	*set = (struct live_set){ 0 };
	struct live_leaf *leaf = xmalloc(sizeof(*leaf));
	leaf->len = 1;
	leaf->starts[0] = 0;
	leaf->ids[0] = LIVE_NONE;
	vec_push(&set->firsts, 0);
	vec_push(&set->leaves, leaf);
}

void live_set_deinit(struct live_set *set)
{
	vec_for_each(leaf, &set->leaves)
		free(*leaf);
	vec_deinit(&set->leaves);
	vec_deinit(&set->firsts);
}

struct live_place live_set_floor(const struct live_set *set, uint64_t addr)
{
	size_t which = count_up_to(set->firsts.at, set->firsts.len, addr) - 1;
	const struct live_leaf *leaf = set->leaves.at[which];
	size_t index = count_up_to(leaf->starts, leaf->len, addr) - 1;
	return (struct live_place){ which, index, leaf->ids[index] };
}

static void split(struct live_set *set, size_t which)
{
	struct live_leaf *lower = set->leaves.at[which], *upper = xmalloc(sizeof(*upper));
	upper->len = lower->len = LEAF_BLOCKS / 2;
	memcpy(upper->starts, lower->starts + lower->len, upper->len * sizeof(*upper->starts));
	memcpy(upper->ids, lower->ids + lower->len, upper->len * sizeof(*upper->ids));
	size_t count = set->leaves.len;
	vec_push(&set->firsts, 0);
	vec_push(&set->leaves, NULL);
	SHIFT(set->firsts.at, count, which + 1, which + 2);
	SHIFT(set->leaves.at, count, which + 1, which + 2);
	set->firsts.at[which + 1] = upper->starts[0];
	set->leaves.at[which + 1] = upper;
}

void live_set_insert(struct live_set *set, struct live_place floor, uint64_t start, uint32_t id)
{
	struct live_leaf *leaf = set->leaves.at[floor.leaf];
	size_t index = floor.index + 1;
	SHIFT(leaf->starts, leaf->len, index, index + 1);
	SHIFT(leaf->ids, leaf->len, index, index + 1);
	leaf->starts[index] = start;
	leaf->ids[index] = id;
	if (++leaf->len == LEAF_BLOCKS)
		split(set, floor.leaf);
}

void live_set_remove(struct live_set *set, struct live_place place)
{
	struct live_leaf *leaf = set->leaves.at[place.leaf];
	SHIFT(leaf->starts, leaf->len, place.index + 1, place.index);
	SHIFT(leaf->ids, leaf->len, place.index + 1, place.index);
	if (--leaf->len) {
		set->firsts.at[place.leaf] = leaf->starts[0];
		return;
	}
	free(leaf);
	SHIFT(set->firsts.at, set->firsts.len, place.leaf + 1, place.leaf);
	SHIFT(set->leaves.at, set->leaves.len, place.leaf + 1, place.leaf);
	set->firsts.len = --set->leaves.len;
}
