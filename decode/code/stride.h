/* How a value changes from one round of a loop to the next, judged by the machine code.
 *
 * A value is taken as a sum of what the loop does not change and of counters, which it changes only
 * by adding. Loops within the one that is asked about count with the values that they start from.
 */
#pragma once

#include "decode/code/flow.h"

enum stride_kind {
	STRIDE_CONSTANT,
	STRIDE_VARIABLE, /* the same in every round, but known only at run time */
	STRIDE_IRREGULAR,
};

struct stride {
	enum stride_kind kind;
	int64_t bytes; /* of a constant one */
	/* Two values with the same base differ by their offsets. */
	uint64_t base;
	int64_t offset;
	bool given; /* something from before the flow's region takes part, other than a constant */
};

/* Both are about the flow's current region. The instruction must have a memory operand. */
struct stride address_stride(struct flow *flow, size_t index);
/* Of the value that the instruction finds in the register. */
struct stride register_stride(struct flow *flow, size_t index, uint8_t reg);

static inline bool stride_is_zero(struct stride stride)
{
	return stride.kind == STRIDE_CONSTANT && !stride.bytes;
}
