#include "report/analysis/advice/finding.h"

#include <math.h>

#define MOST_GAIN 95.0 /* percent. Some work is always left. */

#define RULE_ADDRESS(name) &name##_rule,
const struct rule *const rules[RULE_COUNT] = { RULES(RULE_ADDRESS) };

bool findings_weigh(const struct findings *findings, double cost, double saved,
		    struct finding *finding)
{
	finding->share = cost_percent(cost, findings->total);
	finding->gain = findings->total.time
				? fmin(cost_percent(fmax(saved, 0), findings->total), MOST_GAIN)
				: NAN;
	return (findings->total.time ? finding->gain : finding->share) >= LEAST_GAIN &&
	       finding->share >= findings->percent_limit;
}

static const char *line_of(struct findings *findings, enum key_id key, const uint64_t *symoff)
{
	uint64_t line =
		srcline_place_value(&keys[key], findings->dataset, site_of_instruction(symoff));
	return key_keep_label(&keys[key], findings->dataset, &line, &findings->arena);
}

void findings_add(struct findings *findings, struct finding finding, uint64_t sym,
		  const uint64_t *symoff)
{
	finding.sym = key_keep_label(&keys[KEY_SYM], findings->dataset, &sym, &findings->arena);
	finding.symoff =
		key_keep_label(&keys[KEY_SYMOFF], findings->dataset, symoff, &findings->arena);
	memcpy(finding.instruction, symoff, sizeof(finding.instruction));
	finding.srcline = line_of(findings, KEY_SRCLINE, symoff);
	finding.symline = line_of(findings, KEY_SYMLINE, symoff);
	finding.user_line = user_line_of(findings->dataset, symoff, &findings->arena);
	vec_push(&findings->list, finding);
}

void findings_explain(struct findings *findings, const uint64_t *symoff, uint64_t object,
		      uint64_t cost)
{
	*rowmap_at(&findings->explained, (uint64_t[]){ symoff[0], symoff[1], object }) += cost;
}

const char *finding_speed_up(const struct finding *finding, struct arena *arena)
{
	if (isnan(finding->gain))
		return NULL;
	double times = 100 / (100 - finding->gain);
	return times < 1.45 ? arena_printf(arena, "about %.0f%% faster",
					   times < 1.15 ? 100 * (times - 1)
							: 5 * round(20 * (times - 1)))
			    : arena_printf(arena, "about %g times faster",
					   times < 3 ? round(2 * times) / 2 : round(times));
}
