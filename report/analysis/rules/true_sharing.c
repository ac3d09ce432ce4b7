/* Threads take a line from each other because they use the same bytes of it. */
#include "report/analysis/rules/rule.h"

static bool takes_part(const struct line_access *access)
{
	return access->shares & VERDICT_TRUE;
}

static void put_remedy(const struct parties *parties, struct buffer *out)
{
	buffer_printf(out,
		      "Padding cannot help. Write %s less often: keep a copy for each thread and "
		      "combine them later, claim work in batches, or store only what has changed.",
		      parties->writers);
}

const struct rule true_sharing_rule = {
	.name = "true-sharing",
	.needs = NEED_SHARING,
	.verdict = VERDICT_TRUE,
	.takes_part = takes_part,
	.bytes = "the same bytes",
	.put_remedy = put_remedy,
};
