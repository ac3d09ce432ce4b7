/* Steps of a page or more, as down a matrix's columns, that use little of each line. */
#include "base/human.h"
#include "report/analysis/rules/rule.h"

#define LEAST_BEYOND_L1 0.1
#define MOST_USED 0.5

static bool judge(const struct traversal *traversal, const struct reference *reference)
{
	return reference->step >= PAGE_BYTES &&
	       accesses_part(&reference->accesses, SUBSET_BEYOND_L1, SUBSET_ALL) >=
		       LEAST_BEYOND_L1 &&
	       line_use(traversal, reference) <= MOST_USED;
}

static bool confirm(struct fault *fault, struct buffer *why)
{
	buffer_printf(why, "steps %s bytes at a time, and %.0f%% miss L1",
		      human_count(fault->costliest->step).text,
		      100 * accesses_part(&fault->accesses, SUBSET_BEYOND_L1, SUBSET_ALL));
	return true;
}

const struct rule large_stride_rule = {
	.name = "large-stride",
	.remedy = "Swap the loops so that the inner one moves along memory, or transpose the data, "
		  "or work in blocks that fit the cache.",
	.needs = NEED_STRIDES,
	.supersedes = BIT(tlb_id),
	.judge = judge,
	.confirm = confirm,
};
