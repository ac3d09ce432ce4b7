/* Short steps that use little of each line, as over a few fields of large structs. */
#include <inttypes.h>

#include "decode/arch/arch.h"
#include "report/analysis/rules/rule.h"

#define LEAST_FETCHED 0.1 /* go beyond L2, or are prefetched */
#define MOST_USED 0.3
#define ONE_PASS 1.5 /* with room for sampling error */

/* Stores that pass over their data once a run are setting it up. Its layout is for the readers to
 * judge. */
static bool is_set_up(const struct dataset *dataset, const struct reference *reference)
{
	const struct facet_bins *addresses = &reference->addresses;
	if (!addresses->len || !reference->stores)
		return false;
	double span = (double)(vec_last(addresses)->value[0] - addresses->at[0].value[0]);
	double runs = 0;
	vec_for_each(input, &dataset->inputs)
		runs += machine_line_size(&input->trace->sideband.machine) == reference->line_size;
	return (double)reference->accesses.of[SUBSET_ALL].period * (double)reference->step <
	       ONE_PASS * span * runs;
}

static bool judge(const struct traversal *traversal, const struct reference *reference)
{
	double fetched = accesses_part(&reference->accesses, SUBSET_BEYOND_L2, SUBSET_ALL) +
			 accesses_part(&reference->accesses, SUBSET_PREFETCHED, SUBSET_ALL);
	return reference->step && reference->step < PAGE_BYTES && fetched >= LEAST_FETCHED &&
	       line_use(traversal, reference) <= MOST_USED &&
	       !is_set_up(traversal->dataset, reference);
}

static bool confirm(struct fault *fault, struct buffer *why)
{
	buffer_printf(why,
		      "uses %" PRIu64 " bytes of each step of %" PRIu64
		      ", about %.0f%% of what it fetches",
		      line_use_per_step(fault->traversal, fault->costliest), fault->costliest->step,
		      100 * line_use(fault->traversal, fault->costliest));
	return true;
}

/* The loop's other fields hit the line that the first one fetched. */
static bool involves(const struct fault *fault, const struct reference *reference)
{
	return reference->stride == fault->costliest->stride;
}

const struct rule sparse_line_rule = {
	.name = "sparse-line",
	.remedy = "Put the fields that this loop uses side by side and move the rest out, or give "
		  "each of them an array of its own.",
	.needs = NEED_STRIDES,
	.supersedes = BIT(tlb_id),
	.judge = judge,
	.confirm = confirm,
	.involves = involves,
};
