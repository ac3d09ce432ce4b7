/* Threads take a line from each other because they use the same bytes of it. */
#include "report/analysis/rules/rule.h"

static bool takes_part(const struct line_access *access)
{
	return access->shares & VERDICT_TRUE;
}

const struct rule true_sharing_rule = {
	.name = "true-sharing",
	.remedy = "Padding cannot help. Touch the shared data less often: keep a copy for each "
		  "thread and combine them later, or claim work in batches.",
	.needs = NEED_SHARING,
	.supersedes =
		BIT(pointer_chase_id) | BIT(large_stride_id) | BIT(sparse_line_id) | BIT(tlb_id),
	.judge = is_contended,
	.verdict = VERDICT_TRUE,
	.takes_part = takes_part,
	.bytes = "the same bytes",
};
