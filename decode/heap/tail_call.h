/* The functions that are missing from a stack because they ended in a jump, as `return malloc(n)`
 * does when optimised.
 *
 * A call that leads to one function, while the next frame is another's, has passed through jumps.
 * They are looked for in the code, or among those that the trace has saved. For one thread. */
#pragma once

#include "decode/process/site.h"

struct tail_calls;

/* Appends to `found`, unless that is NULL, what it takes from the code. */
struct tail_calls *tail_calls_create(const struct sideband *sideband, struct binary_set *set,
				     struct sideband *found);
void tail_calls_destroy(struct tail_calls *tails);

/* Appends the last byte of each jump, innermost first, between `call` and the function of the frame
 * `inner`, which is NULL for the allocator of a block of that kind. Where one of several jumps was
 * taken, its function's first byte stands for it. */
void tail_calls_find(struct tail_calls *tails, struct site call, const struct site *inner,
		     enum allocation_kind kind, site_vec *jumps);
