#include "decode/process/space.h"

enum { SHORTCUT_BASE = 16, MOST_RANGES_EACH = 64 };

void space_deinit(struct space *space)
{
	for (size_t i = 0; i < LAYER_COUNT; i++)
		layer_deinit(&space->layers[i]);
}

/* How many spaces, itself among them, one of this depth stands for at most. */
static size_t stride_at(size_t depth)
{
	size_t stride = 1;
	while (depth % (stride * SHORTCUT_BASE) == 0)
		stride *= SHORTCUT_BASE;
	return stride;
}

/* It may have thousands of descendants, and each of them would have a copy. */
static bool too_large_to_copy(const struct space *space)
{
	return space->layers[LAYER_MAPPINGS].ranges.len >
	       MOST_RANGES_EACH * stride_at(space->depth);
}

/* Takes over the ranges of the ancestors that are deeper than `depth`, oldest first. */
static void absorb(struct space *space, const struct space *ancestor, uint64_t time, size_t depth)
{
	if (ancestor->depth <= depth || too_large_to_copy(ancestor)) {
		space->parent = ancestor;
		space->fork_time = time;
		return;
	}
	absorb(space, ancestor->parent, ancestor->fork_time, depth);
	for (size_t i = 0; i < LAYER_COUNT; i++) {
		vec_for_each(range, &ancestor->layers[i].ranges) {
			if (range->time > time)
				break;
			vec_push(&space->layers[i].ranges, *range);
			vec_last(&space->layers[i].ranges)->time = 0;
		}
	}
}

/* In a long line of forks every 16th space stands in for the 15 before it, every 256th for 255, and
 * so on, so that a lookup visits only a logarithmic number of them. */
void space_inherit(struct space *space, const struct space *parent, uint64_t time)
{
	if (!parent)
		return;
	space->depth = parent->depth + 1;
	absorb(space, parent, time, space->depth - stride_at(space->depth));
}

void space_adopt(struct space *space, const struct space *parent)
{
	/* Reused pids could make a process its own ancestor. */
	for (const struct space *ancestor = parent; ancestor; ancestor = ancestor->parent)
		if (ancestor == space)
			return;
	if (!space->parent)
		space->parent = parent;
}

void space_index(struct space *space)
{
	for (size_t i = 0; i < LAYER_COUNT; i++)
		layer_index(&space->layers[i]);
}

const void *space_find(const struct space *space, enum space_layer layer, uint64_t time,
		       uint64_t addr, struct extent *valid)
{
	if (!space)
		return NULL;
	const void *found = layer_find(&space->layers[layer], time, addr, valid);
	/* What an ancestor does after the fork is no concern of the child's. */
	struct span own_time = valid->time;
	for (; !found && space->parent; space = space->parent)
		found = layer_find(&space->parent->layers[layer], space->fork_time, addr, valid);
	valid->time = own_time;
	return found;
}
