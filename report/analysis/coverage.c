#include "report/analysis/coverage.h"

#include <math.h>

void coverage_deinit(struct coverage *coverage)
{
	vec_deinit(&coverage->gaps);
	arena_deinit(&coverage->arena);
}

void coverage_start(struct coverage *coverage, const struct dataset *dataset,
		    const struct result *all)
{
	for (size_t event = 0; event < dataset->events.len; event++)
		tally_add(&coverage->total, result_span(all, event).total);
	uint64_t samples = coverage->total.samples;
	if (samples && (double)samples * LEAST_SHARE < 100 * FEWEST_SAMPLES)
		coverage_add(coverage,
			     (struct gap){ .reason =
						   "With so few samples, smaller faults go unseen. "
						   "Record for longer, or with a smaller -c.",
					   .share = NAN });
}

uint64_t coverage_cost(const struct coverage *coverage, struct tally part)
{
	struct tally total = coverage->total;
	return total.cost     ? part.cost
	       : total.weight ? part.weight
	       : total.period ? part.period
			      : part.samples;
}

const char *coverage_basis(const struct coverage *coverage)
{
	struct tally total = coverage->total;
	return total.cost     ? "memory cost"
	       : total.weight ? "sampled latency"
	       : total.period ? "sampled events"
			      : "samples";
}

double coverage_share_of_cost(const struct coverage *coverage, uint64_t cost)
{
	return 100 * ((double)cost / (double)MAX(coverage_cost(coverage, coverage->total), 1));
}

double coverage_share(const struct coverage *coverage, struct tally part)
{
	return coverage_share_of_cost(coverage, coverage_cost(coverage, part));
}

void coverage_add(struct coverage *coverage, struct gap gap)
{
	gap.reason = arena_strdup(&coverage->arena, gap.reason);
	vec_push(&coverage->gaps, gap);
}

void coverage_add_part(struct coverage *coverage, const char *rule, struct tally left_out,
		       const char *reason)
{
	double share = coverage_share(coverage, left_out);
	if (share > LEAST_SHARE)
		coverage_add(coverage, (struct gap){ rule, reason, .share = share });
}

bool coverage_is_whole(const struct coverage *coverage)
{
	vec_for_each(gap, &coverage->gaps)
		if (!gap->moot)
			return false;
	return true;
}

const char *coverage_describe(const struct coverage *coverage, const struct gap *gap,
			      struct arena *arena)
{
	if (!gap->rule)
		return arena_strdup(arena, gap->reason);
	if (gap->share < 100)
		return arena_printf(arena, "%s was not evaluated on %.1f%% of the %s: %s",
				    gap->rule, gap->share, coverage_basis(coverage), gap->reason);
	return arena_printf(arena, "%s was not %sevaluated: %s", gap->rule,
			    isnan(gap->share) ? "fully " : "", gap->reason);
}
