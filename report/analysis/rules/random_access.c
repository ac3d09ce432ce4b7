/* Scattered misses that do not depend on each other, but are still waited for nearly one by one. */
#include <math.h>

#include "report/analysis/rules/facts.h"
#include "report/analysis/rules/rule.h"

/* What a miss takes where as many overlap as can: within the L3 that a core can count on, and
 * beyond. And what it takes alone. */
#define NEAR_MISS_NS 2.5
#define FAR_MISS_NS 12.0
#define LONE_MISS_NS 100.0
enum { NEAR_BYTES = 8 << 20 };
/* Of the waiting. With less to be saved, the misses overlap as it is. */
#define LEAST_SAVING 0.25
#define USUAL_SAVING 0.75
#define HIDDEN 0.8	  /* of what could be: new work, and late prefetches, take the rest */
#define SEARCH_SAVING 0.5 /* of that, as a search has to be rebuilt for its misses to overlap */
enum { PASSES_TO_SORT = 3, USUAL_AHEAD = 16, FEWEST_AHEAD = 4, MOST_AHEAD = 64 };

static double misses_of(const struct walk *walk)
{
	return (double)walk->accesses.of[SUBSET_BEYOND_L2].period;
}

static bool is_rewritten(const struct walk *list)
{
	vec_for_each(other, &list->all->list)
		if (other->accesses.of[SUBSET_STORES].samples && walk_is_dense(other) &&
		    2 * walk_passes(other) >= walk_passes(list) && walks_overlap(list, other))
			return true;
	return false;
}

/* A list of pointers or indices that is walked again and again can be put in order once. */
static bool is_worth_sorting(const struct walk *walk)
{
	if (walk->leader->lead != LEAD_POINTERS && walk->leader->lead != LEAD_INDICES)
		return false;
	vec_for_each(list, &walk->all->list)
		if (list->leader->loop == walk->leader->loop && walk_is_dense(list) &&
		    walk_passes(list) >= PASSES_TO_SORT && !is_rewritten(list))
			return true;
	return false;
}

static bool judge(struct symptom *symptom)
{
	const struct walk *walk = symptom->walk;
	enum lead lead = walk->leader->lead;
	const struct loop_shape *loop = &walk->leader->loop->shape;
	if (lead == LEAD_UNKNOWN || lead == LEAD_CHASED || !waits_beyond_l2(walk))
		return false;
	/* In a bare loop that misses in each round, the CPU runs ahead to the next misses by
	 * itself. */
	bool each_round = walk->leader->along.kind == STRIDE_IRREGULAR && !walk->leader->bucket;
	if (each_round && walk_is_bare(walk) && loop->branches == 1 && lead != LEAD_POINTERS &&
	    !is_worth_sorting(walk))
		return false;
	if (!walk_is_modelled(walk) &&
	    (loop->prefetches || walk->leader->loop->outer.prefetches || lead == LEAD_SEARCH))
		return false;
	double each = is_worth_sorting(walk)		    ? stream_line_time(walk)
		      : walk->extent.footprint > NEAR_BYTES ? FAR_MISS_NS
							    : NEAR_MISS_NS;
	symptom->saved = walk_saving_down_to(walk, misses_of(walk) * each, USUAL_SAVING);
	bool worth_it = symptom->saved >= LEAST_SAVING * walk->wait;
	symptom->saved *= HIDDEN * (lead == LEAD_SEARCH ? SEARCH_SAVING : 1);
	return worth_it;
}

/* Enough rounds for a miss and half as much again, once the loop no longer waits. */
static unsigned rounds_ahead(const struct fault *fault)
{
	const struct walk *walk = fault->walk;
	if (!walk_is_modelled(walk) || !walk->steps)
		return USUAL_AHEAD;
	double round = ((double)walk->leader->loop->time - fault->symptoms.at->saved) / walk->steps;
	unsigned ahead = FEWEST_AHEAD;
	while (ahead < MOST_AHEAD && ahead * fmax(round, FAR_MISS_NS) < LONE_MISS_NS * 1.5)
		ahead *= 2;
	return ahead;
}

/* It is in no loop, or in one that only tries the next slot. */
static bool is_one_lookup(const struct walk *walk)
{
	const struct loop *loop = walk->leader->loop;
	return !loop->shape.id || (!loop->outer.id && loop->shape.exits > 1);
}

static bool tell(struct fault *fault)
{
	static const char *const sources[] = {
		[LEAD_BUCKET] = "it probes a hash table: a bucket, and then a short chain",
		[LEAD_POINTERS] = "it follows an array of pointers that are in no order",
		[LEAD_INDICES] = "its indices come from an array, in no order",
		[LEAD_HASH] = "it works out or looks up addresses that are scattered",
		[LEAD_SEARCH] = "each comparison chooses the next address, as in a search",
	};
	const struct walk *walk = fault->walk;
	enum lead lead = walk->leader->lead;
	vec_for_each(symptom, &fault->symptoms)
		lead = symptom->walk->leader->lead == LEAD_BUCKET ? LEAD_BUCKET : lead;
	buffer_puts(&fault->why, sources[lead]);
	put_reach(walk, &fault->accesses, &fault->why);
	if (walk_is_modelled(walk) && misses_of(walk))
		buffer_printf(&fault->why, "; each of those holds it up for %.0f ns",
			      walk->wait / misses_of(walk));

	unsigned ahead = rounds_ahead(fault);
	struct buffer *out = &fault->remedy;
	const char *prefetch = idiom_of_walk(walk)->prefetch;
	if (lead == LEAD_SEARCH)
		buffer_printf(out,
			      "Run %u searches in step, and prefetch the next element of each. Or "
			      "keep the elements level by level or in a B-tree, so that a line "
			      "serves several steps.",
			      USUAL_AHEAD);
	else if (lead == LEAD_BUCKET)
		buffer_printf(out,
			      "Look up %u keys at a time: prefetch all their buckets, then their "
			      "first nodes, and then compare. Or use open addressing, with the "
			      "entries in the table itself.",
			      USUAL_AHEAD);
	else if (lead == LEAD_HASH && is_one_lookup(walk))
		buffer_printf(out,
			      "Look up %u at a time, in the caller if need be: work out all their "
			      "addresses and prefetch them, with %s, before you "
			      "use the first.",
			      USUAL_AHEAD, prefetch);
	else if (lead == LEAD_HASH)
		buffer_printf(
			out,
			"Work out each address %u rounds ahead, and pass it to %s. "
			"Or fetch %u elements in a loop of their own before you work on them.",
			ahead, prefetch, MAX(ahead, USUAL_AHEAD) * 2);
	else if (is_worth_sorting(walk) && lead == LEAD_INDICES)
		buffer_printf(out,
			      "Sort the indices once, or number the elements in the order of their "
			      "use. If neither can be done, prefetch the element that is %u ahead, "
			      "with %s.",
			      ahead, prefetch);
	else if (is_worth_sorting(walk))
		buffer_printf(out,
			      "Sort the pointers by address once, or keep the objects themselves "
			      "in the array. If the order matters, prefetch the one that is %u "
			      "ahead, with %s.",
			      ahead, prefetch);
	else
		buffer_printf(out,
			      "In %s, prefetch the element that is %u rounds ahead, with "
			      "%s. If the order does not matter, sort the %s.",
			      loop_name(walk, false, fault->arena), ahead, prefetch,
			      lead == LEAD_POINTERS ? "pointers" : "indices");
	put_huge_page_hint(walk, out);
	return true;
}

const struct rule random_access_rule = {
	.name = "random-access",
	.needs = NEED_MISSES | NEED_CODE,
	.judge = judge,
	.rebuilds_loop = true,
	.supersedes = BIT(tlb_id),
	.scope = SCOPE_NEST,
	.counts = SUBSET_ALL,
	.tell = tell,
};
