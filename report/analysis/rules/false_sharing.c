/* Threads take a line from each other although they use different bytes of it. */
#include "report/analysis/rules/rule.h"

static bool takes_part(const struct line_access *access)
{
	return access->shares & VERDICT_FALSE || access->writes;
}

const struct rule false_sharing_rule = {
	.name = "false-sharing",
	.remedy = "Give each thread's data a cache line of its own, by padding or alignas, or work "
		  "on a local copy and store it at the end.",
	.needs = NEED_SHARING,
	.supersedes =
		BIT(pointer_chase_id) | BIT(large_stride_id) | BIT(sparse_line_id) | BIT(tlb_id),
	.judge = is_contended,
	.verdict = VERDICT_FALSE,
	.takes_part = takes_part,
	.bytes = "different bytes",
};
