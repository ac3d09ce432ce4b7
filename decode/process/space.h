/* One address space, from the fork or exec that began it.
 *
 * It holds what was mapped in it since. For all else a forked space refers to its parent, as that
 * was at the time of the fork. */
#pragma once

#include "decode/range/layer.h"

enum space_layer {
	LAYER_MAPPINGS, /* as recorded */
	LAYER_IMAGES, /* all that a loaded binary spans, by the executable mapping that shows it */
	LAYER_COUNT
};

/* The zero value is an empty space. */
struct space {
	struct layer layers[LAYER_COUNT];
	const struct space *parent;
	uint64_t fork_time;
	size_t depth; /* forks since the last exec */
};

void space_deinit(struct space *space);
/* Makes an empty space the child of one that has all its ranges up to `time`, or of none. */
void space_inherit(struct space *space, const struct space *parent, uint64_t time);
/* Gives a parent to a space that has ranges already, for traces in which nothing has a time. */
void space_adopt(struct space *space, const struct space *parent);
/* Call it after the last range was pushed, and before the first lookup. */
void space_index(struct space *space);
/* Like layer_find(). `space` may be NULL. */
const void *space_find(const struct space *space, enum space_layer layer, uint64_t time,
		       uint64_t addr, struct extent *valid);
