/* Page walks that are themselves the cost. The other remedies mend their own TLB misses too. */
#include "base/human.h"
#include "report/analysis/rules/facts.h"
#include "report/analysis/rules/rule.h"

#define LEAST_WALKS 0.2 /* of the accesses that miss L1, or of all */
#define SAVED_OF_WALKS 0.9
#define SAVED_OF_FAULTS 0.8
enum { BEYOND_ANY_TLB = 32 << 20 };

static bool judge(struct symptom *symptom)
{
	const struct walk *walk = symptom->walk;
	const struct tally *of = walk->accesses.of;
	bool shows;
	if (walk->leader->measured) {
		symptom->cost = page_walk_share(walk) * walk->wait;
		shows = (walk->leader->lead == LEAD_HASH || walk->leader->lead == LEAD_INDICES) &&
			!walk->leader->loop->outer.prefetches && walk_is_bare(walk) &&
			!walk->leader->loop->shape.prefetches &&
			walk->extent.footprint >= BEYOND_ANY_TLB;
	} else {
		symptom->cost = page_walk_share(walk) *
				(double)(walk_is_modelled(walk) ? of[SUBSET_PAGE_WALKS].stall
								: cost_of(of[SUBSET_PAGE_WALKS],
									  walk->all->total));
		shows = accesses_part(&walk->accesses, SUBSET_PAGE_WALKS,
				      of[SUBSET_BEYOND_L1].samples ? SUBSET_BEYOND_L1
								   : SUBSET_ALL) >= LEAST_WALKS;
	}
	symptom->saved = SAVED_OF_WALKS * symptom->cost;
	return shows && symptom->cost > 0;
}

static bool tell(struct fault *fault)
{
	const struct walk *walk = fault->walk;
	double saved = 0, faults = 0;
	vec_for_each(symptom, &fault->symptoms)
		saved += symptom->saved;
	/* Huge pages also take fewer faults. A timer's run beside the simulator's has other
	 * addresses. */
	vec_for_each(other, &walk->all->list) {
		double time = (double)other->accesses.of[SUBSET_FAULTS].time;
		if (!time || !(walks_overlap(walk, other) ||
			       (other->object == walk->object &&
				other->leader->measured != walk->leader->measured)))
			continue;
		vec_push(&fault->symptoms,
			 (struct symptom){ other, time, SAVED_OF_FAULTS * time, SUBSET_FAULTS });
		faults += time;
	}
	if (walk->leader->measured)
		buffer_printf(&fault->why,
			      "its misses can overlap, but they range over about %s, far more than "
			      "a TLB covers",
			      human_size(walk->extent.footprint).text);
	else
		buffer_printf(
			&fault->why,
			"%.0f%% need a page walk, which is about %.0f%% of such an access's time",
			100 * accesses_part(&fault->accesses, SUBSET_PAGE_WALKS, SUBSET_ALL),
			100 * page_walk_share(walk));
	buffer_puts(&fault->remedy, idiom_of_walk(walk)->huge_pages);
	if (cost_percent(faults, walk->all->total) >= LEAST_SHARE) {
		buffer_printf(
			&fault->remedy,
			" That also saves most of its page faults, which take %.0f%% of the time.",
			cost_percent(faults, walk->all->total));
	}
	return cost_percent(saved, walk->all->total) >= LEAST_GAIN;
}

const struct rule tlb_rule = {
	.name = "tlb",
	.needs = NEED_TLB,
	.judge = judge,
	.scope = SCOPE_DATA,
	.counts = SUBSET_ALL,
	.tell = tell,
};
