/* Each address comes from the load before, so the misses cannot overlap. */
#include "base/human.h"
#include "report/analysis/rules/rule.h"

#define LEAST_BEYOND_L2 0.25

static bool judge(const struct traversal *traversal, const struct reference *reference)
{
	bool misses = accesses_part(&reference->accesses, SUBSET_BEYOND_L2, SUBSET_ALL) >=
			      LEAST_BEYOND_L2 ||
		      reference_outgrows_caches(traversal, reference);
	return misses && reference_is_chased(traversal, reference);
}

static bool confirm(struct fault *fault, struct buffer *why)
{
	buffer_puts(why, "each address comes from an earlier load, and ");
	if (fault->costliest->accesses.of[SUBSET_TIMER].samples)
		buffer_printf(why, "they range over about %s, more than a core's own caches hold",
			      human_size(fault->costliest->footprint).text);
	else
		buffer_printf(why, "%.0f%% go beyond L2",
			      100 * accesses_part(&fault->accesses, SUBSET_BEYOND_L2, SUBSET_ALL));
	return true;
}

const struct rule pointer_chase_rule = {
	.name = "pointer-chase",
	.remedy = "Keep the elements in an array, in the order of the walk, or allocate them in "
		  "that order from an arena. Failing that, put several in each node, or walk "
		  "several chains at once so that their misses overlap.",
	.needs = NEED_MISSES | NEED_CODE,
	.supersedes = BIT(large_stride_id) | BIT(sparse_line_id) | BIT(tlb_id),
	.judge = judge,
	.confirm = confirm,
};
