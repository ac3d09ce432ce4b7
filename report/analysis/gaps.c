#include "report/analysis/gaps.h"

#include <math.h>

void gaps_init(struct gaps *gaps, const struct dataset *dataset, struct tally total)
{
	*gaps = (struct gaps){ dataset, .total = total };
	if (total.samples && are_few(total.samples))
		gaps_add(
			gaps, NULL, NAN,
			arena_printf(&gaps->arena,
				     "With so few samples, smaller faults go unseen. Record for "
				     "longer, or with a %s.",
				     dataset_has(dataset, CAP_CLOCK) ? "higher -F" : "smaller -c"));
}

void gaps_deinit(struct gaps *gaps)
{
	vec_deinit(&gaps->list);
	arena_deinit(&gaps->arena);
}

void gaps_add(struct gaps *gaps, const char *rule, double share, const char *reason)
{
	vec_push(&gaps->list, (struct gap){ rule, reason, .share = share });
}

void gaps_add_part(struct gaps *gaps, const char *rule, struct tally left_out, const char *reason)
{
	double share = cost_share(left_out, gaps->total);
	if (share > LEAST_SHARE)
		gaps_add(gaps, rule, share, reason);
}

bool gaps_allow_all_clear(const struct gaps *gaps)
{
	vec_for_each(gap, &gaps->list)
		if (!gap->moot)
			return false;
	return true;
}

static bool are_alike(const struct gap *a, const struct gap *b)
{
	return a->rule && b->rule && !COMPARE(a->share, b->share) &&
	       isnan(a->share) == isnan(b->share) && str_eq(a->reason, b->reason);
}

const char *gaps_describe(const struct gaps *gaps, const struct gap *gap, struct arena *arena)
{
	if (!gap->rule)
		return arena_strdup(arena, gap->reason);
	const struct gap *last = gap;
	vec_for_each(other, &gaps->list) {
		if (are_alike(gap, other) && other < gap)
			return NULL;
		last = are_alike(gap, other) ? other : last;
	}
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	for (const struct gap *other = gap; other <= last; other++)
		if (are_alike(gap, other))
			buffer_printf(&text, "%s%s",
				      other == gap    ? ""
				      : other == last ? " and "
						      : ", ",
				      other->rule);
	buffer_printf(&text, " %s not %sevaluated", last == gap ? "was" : "were",
		      isnan(gap->share) ? "fully " : "");
	if (gap->share < 100)
		buffer_printf(&text, " on %.1f%% of the %s", gap->share,
			      cost_name(gaps->dataset, gaps->total));
	return arena_printf(arena, "%s: %s", buffer_str(&text), gap->reason);
}
