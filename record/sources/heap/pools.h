/* The live blocks that one process has carved out of other memory: a pool's objects.
 *
 * Pools are seldom told of each end, and a bump arena frees nothing. So a new block ends whatever
 * it overlaps, unless that is a larger block of another pool and holds all of it: then it lies
 * inside, one kind higher. The blocks of one kind never overlap.
 *
 * A block that is freed takes those inside it along. One that is merely overlapped does not: it may
 * have been dead before they came. */
#pragma once

#include "decode/heap/block_set.h"

struct pools;

/* Hears of each block that ends. */
struct pools_listener {
	block_visitor *ended;
	void *context;
};

struct pools *pools_create(void);
struct pools *pools_copy(struct pools *pools);
void pools_destroy(struct pools *pools);

/* Takes the place and time from `block`. */
void pools_carve(struct pools *pools, struct block block, uint64_t pool, uint32_t stack,
		 struct pools_listener listener);
/* Ends the block that starts there: that of `pool`, or else the innermost. False if there is none.
 */
bool pools_free(struct pools *pools, uint64_t start, uint64_t pool, struct pools_listener listener);
/* Gives the block at `old` the place and time of `block`. */
void pools_change(struct pools *pools, uint64_t old, struct block block, uint64_t pool,
		  struct pools_listener listener);
/* Ends what the pool of that name has outside `kept`, whose size may be 0. */
void pools_trim(struct pools *pools, uint64_t name, struct block kept,
		struct pools_listener listener);
void pools_rename(struct pools *pools, uint64_t pool, uint64_t name);
/* Ends all blocks with a byte in the range. */
void pools_clear(struct pools *pools, uint64_t start, uint64_t size,
		 struct pools_listener listener);

/* The innermost block with a byte in the range, or NULL. */
struct block *pools_find(struct pools *pools, uint64_t start, uint64_t size);
uint32_t pools_stack_of(const struct pools *pools, const struct block *block);
void pools_visit(struct pools *pools, block_visitor *visit, void *context);
