#include "report/analysis/gaps.h"

#include <math.h>

void scope_deinit(struct scope *scope)
{
	vec_deinit(&scope->gaps);
	arena_deinit(&scope->arena);
}

void scope_start(struct scope *scope, const struct dataset *dataset, const struct result *all)
{
	for (size_t event = 0; event < dataset->events.len; event++)
		tally_add(&scope->total, result_span(all, event).total);
	uint64_t samples = scope->total.samples;
	if (samples && (double)samples * LEAST_SHARE < 100 * FEWEST_SAMPLES)
		scope_add(scope,
			  (struct gap){ .reason = "With so few samples, smaller faults go unseen. "
						  "Record for longer, or with a smaller -c.",
					.share = NAN });
}

uint64_t scope_cost(const struct scope *scope, struct tally part)
{
	struct tally total = scope->total;
	return total.cost     ? part.cost
	       : total.weight ? part.weight
	       : total.period ? part.period
			      : part.samples;
}

const char *scope_basis(const struct scope *scope)
{
	struct tally total = scope->total;
	return total.cost     ? "memory cost"
	       : total.weight ? "sampled latency"
	       : total.period ? "sampled events"
			      : "samples";
}

double scope_share_of_cost(const struct scope *scope, uint64_t cost)
{
	return 100 * ((double)cost / (double)MAX(scope_cost(scope, scope->total), 1));
}

double scope_share(const struct scope *scope, struct tally part)
{
	return scope_share_of_cost(scope, scope_cost(scope, part));
}

void scope_add(struct scope *scope, struct gap gap)
{
	gap.reason = arena_strdup(&scope->arena, gap.reason);
	vec_push(&scope->gaps, gap);
}

void scope_add_part(struct scope *scope, const char *rule, struct tally left_out,
		    const char *reason)
{
	double share = scope_share(scope, left_out);
	if (share > LEAST_SHARE)
		scope_add(scope, (struct gap){ rule, reason, .share = share });
}

bool scope_is_whole(const struct scope *scope)
{
	vec_for_each(gap, &scope->gaps)
		if (!gap->moot)
			return false;
	return true;
}

const char *scope_describe(const struct scope *scope, const struct gap *gap, struct arena *arena)
{
	if (!gap->rule)
		return arena_strdup(arena, gap->reason);
	if (gap->share < 100)
		return arena_printf(arena, "%s was not evaluated on %.1f%% of the %s: %s",
				    gap->rule, gap->share, scope_basis(scope), gap->reason);
	return arena_printf(arena, "%s was not %sevaluated: %s", gap->rule,
			    isnan(gap->share) ? "fully " : "", gap->reason);
}
