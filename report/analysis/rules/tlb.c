/* Page walks that no other fault explains. The remedies of those mend their TLB misses too. */
#include "report/analysis/rules/rule.h"

/* Every finding tells of its page walks, so there is nothing to add. */
static bool confirm(struct fault *fault, struct buffer *why UNUSED)
{
	return accesses_part(&fault->accesses, SUBSET_PAGE_WALKS, SUBSET_ALL) >= MANY_PAGE_WALKS;
}

const struct rule tlb_rule = {
	.name = "tlb",
	.remedy = "Back it with huge pages (madvise with MADV_HUGEPAGE), or order the accesses so "
		  "that neighbours in time share a page.",
	.needs = NEED_TLB,
	.counts = SUBSET_PAGE_WALKS,
	.confirm = confirm,
};
