/* Even steps that use little of each line, as over a few fields of large structs. */
#include <inttypes.h>

#include "base/human.h"
#include "report/analysis/evidence/line_use.h"
#include "report/analysis/rules/facts.h"
#include "report/analysis/rules/rule.h"

static bool judge(struct symptom *symptom)
{
	const struct walk *walk = symptom->walk;
	const struct reference *leader = walk->leader;
	/* Only the simulator sees what a callee or an outer loop does with the rest. */
	bool all_seen = leader->counted || (leader->parts.len && !leader->loop->shape.calls);
	if (leader->motion != MOTION_STEPS || walk->column || walk_is_dense(walk) || !walk->wait ||
	    !all_seen || walk_sets_up(walk))
		return false;
	uint64_t used = line_use_with_others(walk);
	symptom->saved = walk_saving_of_lines(walk, (double)used / (double)walk->fetched);
	return used && 2 * used <= walk->fetched;
}

static bool tell(struct fault *fault)
{
	const struct walk *walk = fault->walk;
	uint64_t used = line_use_with_others(walk);
	buffer_printf(&fault->why,
		      "it uses %" PRIu64
		      " byte%s of each step of %s, about %.0f%% of what it fetches",
		      used, plural(used), human_count(walk->step).text,
		      100 * (double)used / (double)walk->fetched);
	if (walk->record)
		buffer_printf(&fault->remedy,
			      "Split %s: keep the %" PRIu64
			      " byte%s that this loop uses in one array, and the other fields in a "
			      "second.",
			      record_name(walk, fault->arena), used, plural(used));
	else
		buffer_printf(&fault->remedy,
			      "Keep the %" PRIu64 " byte%s that this loop uses of each element "
			      "side by side in an array of their own.",
			      used, plural(used));
	put_layout_hint(walk, &fault->remedy);
	return true;
}

const struct rule sparse_line_rule = {
	.name = "sparse-line",
	.needs = NEED_STRIDES,
	.judge = judge,
	.supersedes = BIT(tlb_id),
	.scope = SCOPE_DATA,
	.counts = SUBSET_ALL,
	.tell = tell,
};
