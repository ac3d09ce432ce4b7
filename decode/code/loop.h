/* What kind of work a loop does, judged by its machine code. */
#pragma once

#include "decode/code/flow.h"

/* The zero value stands for no loop. */
struct loop_shape {
	uint64_t id;	 /* among its function's loops */
	uint64_t branch; /* the address of the jump that decides on another round, or 0 */
	uint32_t instructions, branches; /* its inner loops' included; the latter are conditional */
	uint32_t exits;
	bool nests; /* it has an inner loop, or is one written with two ends */
	bool divides, calls, prefetches;
	bool computes; /* on vectors or floating point, beyond moving and comparing */
};

/* Of one of the loops round the flow's focus, from 1 for the outermost; 0 gives none. */
struct loop_shape loop_shape_of(const struct flow *flow, uint32_t region);

/* Whether the innermost loop works with a value that its caller or an outer loop supplies, other
 * than addresses and bounds. Without one it would do just the same each time that it runs. */
bool loop_has_parameter(struct flow *flow);
