/* Values that lie across two cache lines, so that each access is two. */
#include <inttypes.h>

#include "report/analysis/rules/facts.h"
#include "report/analysis/rules/rule.h"

#define LEAST_TIMED_SPLITS 0.5 /* of a timer's samples */
#define USUAL_SAVING 0.4

static bool judge(struct symptom *symptom)
{
	const struct walk *walk = symptom->walk;
	const struct reference *leader = walk->leader;
	struct tally split = walk->accesses.of[SUBSET_SPLIT];
	/* A window that slides over bytes cannot be aligned. */
	bool alignable =
		walk->record || leader->motion == MOTION_FIXED ||
		(leader->motion == MOTION_STEPS && magnitude(leader->step) >= leader->size) ||
		(leader->motion == MOTION_SCATTERED && leader->size == walk->element &&
		 reference_place(leader).type);
	symptom->cost = (double)cost_of(split, walk->all->total);
	/* A timer may land on the load where the model has the store wait. */
	symptom->saved = dataset_models_time(walk->all->dataset) ? (double)split.stall
								 : USUAL_SAVING * symptom->cost;
	return alignable && split.samples &&
	       (dataset_models_time(walk->all->dataset) ||
		(walk->all->total.time && walk->wait < USUAL_SAVING * walk->cost &&
		 walk_is_bare(walk) &&
		 accesses_part(&walk->accesses, SUBSET_SPLIT, SUBSET_ALL) >= LEAST_TIMED_SPLITS));
}

static uint64_t overhang_of(const struct address *address, const void *line_size, int64_t *value)
{
	uint64_t line = *(const uint64_t *)line_size, offset = address->addr % line;
	*value = (int64_t)(line - offset);
	return offset + address->size > line;
}

static bool tell(struct fault *fault)
{
	const struct walk *walk = fault->walk;
	const struct reference *worst = walk->leader;
	vec_for_each(reference, &walk->references)
		if ((*reference)->accesses.of[SUBSET_SPLIT].time >
		    worst->accesses.of[SUBSET_SPLIT].time)
			worst = *reference;
	uint64_t size = worst->size / worst->repeats;
	buffer_printf(&fault->why,
		      "%.0f%% of its %s of %" PRIu64 " bytes lie across two cache lines",
		      100 * accesses_part(&worst->accesses, SUBSET_SPLIT, SUBSET_ALL),
		      worst->measured ? "samples are on accesses" : "accesses", size);
	int64_t padding;
	if (addresses_vote(&worst->addresses, overhang_of, &worst->line_size, &padding) >= STEADY)
		buffer_printf(&fault->remedy,
			      "Put %" PRId64 " byte%s of padding before the data, so that it is",
			      padding, padding == 1 ? "" : "s");
	else
		buffer_puts(&fault->remedy, "Pad each element so that the value is");
	buffer_printf(&fault->remedy, " aligned to %" PRIu64 " bytes. %s", size,
		      idiom_of_walk(fault->walk)->to_align);
	return true;
}

const struct rule split_line_rule = {
	.name = "split-line",
	.needs = NEED_SIZES,
	.judge = judge,
	.about_other_time = true,
	.scope = SCOPE_DATA,
	.counts = SUBSET_SPLIT,
	.tell = tell,
};
