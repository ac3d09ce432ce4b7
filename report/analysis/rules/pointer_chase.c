/* Each address comes from the load before, so the misses cannot overlap. */
#include "report/analysis/rules/facts.h"
#include "report/analysis/rules/rule.h"

#define USUAL_SAVING 0.9

/* What a callee's chase has found, as an iterator's does, waits as a part of that chase. */
static bool is_chased(const struct walk *walk)
{
	bool handed_over = walk->leader->motion == MOTION_SCATTERED &&
			   walk->leader->lead == LEAD_UNKNOWN && walk_has_blocks(walk);
	for (size_t i = 0; handed_over && i < walk->all->list.len; i++) {
		const struct walk *other = &walk->all->list.at[i];
		if (other->leader->lead == LEAD_CHASED && other->wait > walk->wait &&
		    walks_overlap(walk, other))
			return true;
	}
	return walk->leader->lead == LEAD_CHASED;
}

static bool judge(struct symptom *symptom)
{
	const struct walk *walk = symptom->walk;
	double lines = (double)walk->accesses.of[SUBSET_BEYOND_L2].period;
	symptom->saved = walk_saving_down_to(walk, lines * stream_line_time(walk), USUAL_SAVING);
	return waits_beyond_l2(walk) && is_chased(walk);
}

static bool tell(struct fault *fault)
{
	buffer_puts(&fault->why, "each address comes from an earlier load");
	put_reach(fault->walk, &fault->accesses, &fault->why);
	buffer_puts(&fault->remedy, idiom_of_walk(fault->walk)->line_up_nodes
					    ?: "Keep the nodes in an array, in the order of the "
					       "walk, or allocate them in "
					       "that order from an arena.");
	buffer_puts(&fault->remedy,
		    " For a search tree, use a sorted array or a B-tree. "
		    "Failing that, walk 8 chains in step, so that their misses overlap.");
	put_huge_page_hint(fault->walk, &fault->remedy);
	return true;
}

const struct rule pointer_chase_rule = {
	.name = "pointer-chase",
	.needs = NEED_MISSES | NEED_CODE,
	.judge = judge,
	.rebuilds_loop = true,
	.supersedes = BIT(large_stride_id) | BIT(tlb_id),
	.scope = SCOPE_DATA,
	.counts = SUBSET_ALL,
	.tell = tell,
};
