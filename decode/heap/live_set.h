/* The blocks that live at one moment of a sweep, as IDs in order of address.
 *
 * They lie in short sorted leaves under one sorted list, so a search touches little memory and a
 * change moves little. A place lasts until the set changes. */
#pragma once

#include "base/vec.h"

#define LIVE_NONE UINT32_MAX

struct live_set {
	u64_vec firsts; /* of each leaf */
	VEC(struct live_leaf *) leaves;
};

struct live_place {
	size_t leaf, index;
	uint32_t id; /* LIVE_NONE in the place before all blocks */
};

void live_set_init(struct live_set *set);
void live_set_deinit(struct live_set *set);

/* The last block that starts at or below `addr`. */
struct live_place live_set_floor(const struct live_set *set, uint64_t addr);
/* `floor` is the floor of `start`. */
void live_set_insert(struct live_set *set, struct live_place floor, uint64_t start, uint32_t id);
void live_set_remove(struct live_set *set, struct live_place place);
