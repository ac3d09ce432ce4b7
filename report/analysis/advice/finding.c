#include "report/analysis/advice/finding.h"

#define RULE_ADDRESS(name) &name##_rule,
const struct rule *const rules[RULE_COUNT] = { RULES(RULE_ADDRESS) };

bool findings_share_shows(const struct findings *findings, struct tally tally)
{
	double share = cost_share(tally, findings->total);
	return share > LEAST_SHARE && share >= findings->percent_limit;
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
	finding.share = cost_share(finding.tally, findings->total);
	finding.sym = key_keep_label(&keys[KEY_SYM], findings->dataset, &sym, &findings->arena);
	finding.symoff =
		key_keep_label(&keys[KEY_SYMOFF], findings->dataset, symoff, &findings->arena);
	finding.srcline = line_of(findings, KEY_SRCLINE, symoff);
	finding.symline = line_of(findings, KEY_SYMLINE, symoff);
	vec_push(&findings->list, finding);
}

void findings_explain(struct findings *findings, const uint64_t *symoff, uint64_t object,
		      uint64_t cost)
{
	*rowmap_at(&findings->explained, (uint64_t[]){ symoff[0], symoff[1], object }) += cost;
}
