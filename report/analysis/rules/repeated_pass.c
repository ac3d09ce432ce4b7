/* Dense passes over more than the caches hold, each of which fetches it all again. One loop
 * over several arrays is taken for a step in time, which cannot be blocked. */
#include <math.h>

#include "base/human.h"
#include "report/analysis/name_list.h"
#include "report/analysis/rules/facts.h"
#include "report/analysis/rules/rule.h"

/* Two loops can be fused if neither passes over the data this many times as often as the other. */
#define COMPARABLE 2.5
#define FEWEST_TO_BLOCK 3.0
#define LEAST_WAITING 0.2 /* of the loops' time */
/* A timer cannot count passes. This is a slow stream's rate, and the part of its time that is
 * taken for waiting. */
#define SLOW_BYTES_PER_NS 4.0
#define USUAL_WAITING 0.7
#define SAVED_OF_STALL 0.8 /* since blocks are in L2, and not all in L1 */
enum { LOOPS_SHOWN = 4 };

static double passes_of(const struct walk *walk)
{
	return walk->steps ? walk_passes(walk)
			   : walk->cost * SLOW_BYTES_PER_NS / (double)walk->extent.everywhere;
}

static bool judge(struct symptom *symptom)
{
	const struct walk *walk = symptom->walk;
	struct cache_sizes sizes = cache_sizes_of(walk);
	if (!walk_is_dense(walk) || walk_sets_up(walk) || !walk->leader->loop->shape.id)
		return false;
	symptom->saved = walk->wait;
	if (walk->leader->counted)
		return walk->extent.footprint > sizes.l2 &&
		       accesses_part(&walk->accesses, SUBSET_PREFETCHED, SUBSET_ALL) > 0;
	return walk->all->total.time && walk->wait && walk_is_bare(walk) &&
	       walk->extent.footprint > sizes.l3;
}

/* How many loops, its own included, pass over the same data about as often. */
static double loops_to_fuse(const struct fault *fault, const struct walk *walk)
{
	SCOPED(u64_vec_deinit) u64_vec loops = { 0 };
	vec_for_each(symptom, &fault->symptoms) {
		const struct walk *other = symptom->walk;
		uint64_t loop = (uintptr_t)other->leader->loop;
		double ratio = passes_of(other) / passes_of(walk);
		if (ratio < COMPARABLE && ratio > 1 / COMPARABLE && walks_overlap(walk, other) &&
		    !u64_vec_has(&loops, loop))
			vec_push(&loops, loop);
	}
	return (double)loops.len;
}

/* A loop that does just the same each time is a benchmark's round, and one over several large
 * arrays is a step in time. Their passes cannot be merged. */
static double passes_to_block(const struct fault *fault, const struct walk *walk)
{
	vec_for_each(symptom, &fault->symptoms)
		if (symptom->walk != walk && symptom->walk->leader->loop == walk->leader->loop)
			return 1;
	return walk->leader->loop->has_parameter && passes_of(walk) >= FEWEST_TO_BLOCK &&
			       walk->extent.footprint > cache_sizes_of(walk).l3
		       ? passes_of(walk)
		       : 1;
}

static bool tell(struct fault *fault)
{
	SCOPED(name_list_deinit) struct name_list loops = { 0 };
	double time = 0, wait = 0, passes = 0;
	const struct symptom *worst = fault->symptoms.at;
	vec_for_each(symptom, &fault->symptoms) {
		const struct walk *walk = symptom->walk;
		double fused = loops_to_fuse(fault, walk),
		       merged = fused > 1 ? fused : passes_to_block(fault, walk);
		symptom->saved = walk_saving_of_lines(walk, 1 / fmax(merged, 1)) *
				 (walk->leader->counted ? SAVED_OF_STALL : USUAL_WAITING);
		worst = symptom->saved > worst->saved ? symptom : worst;
		if (merged <= 1) {
			symptom->cost = 0;
			continue;
		}
		time += walk->cost;
		wait += walk->wait;
		if (fused > 1)
			name_list_add(&loops, loop_name(walk, false, fault->arena), 0);
	}
	const struct walk *walk = fault->walk = worst->walk;
	vec_for_each(symptom, &fault->symptoms)
		passes += symptom->cost && walks_overlap(walk, symptom->walk)
				  ? passes_of(symptom->walk)
				  : 0;
	double fused = loops_to_fuse(fault, walk);
	buffer_printf(&fault->why, "%s over the same %s",
		      fused > 1 ? arena_printf(fault->arena, "%.0f loops pass", fused)
				: "it passes",
		      human_size(walk->extent.footprint).text);
	if (walk->steps)
		buffer_printf(&fault->why, " about %s times",
			      human_count(human_rough(cost_rounded(passes))).text);
	buffer_puts(&fault->why, ", and each pass fetches it anew");
	const char *block =
		arena_strdup(fault->arena, human_size(cache_sizes_of(walk).l2 / 4).text);
	if (fused > 1)
		buffer_printf(&fault->remedy,
			      "Fuse these into one: %s. Or run them all on a block of %s before "
			      "the next.",
			      name_list_text(&loops, LOOPS_SHOWN, fault->arena), block);
	else
		buffer_printf(&fault->remedy,
			      "Cut the data into blocks of %s, and make all passes of %s over one "
			      "block before the next. That needs each pass to depend only on "
			      "nearby results of the last.",
			      block, loop_name(walk, false, fault->arena));
	return time && wait >= LEAST_WAITING * time;
}

const struct rule repeated_pass_rule = {
	.name = "repeated-pass",
	.needs = NEED_STRIDES,
	.judge = judge,
	.scope = SCOPE_DATA,
	.counts = SUBSET_ALL,
	.tell = tell,
};
