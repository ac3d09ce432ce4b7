/* Each reference is judged by its own samples, and those of a traversal that show one fault add up
 * to a finding. */
#include <math.h>

#include "base/human.h"
#include "report/analysis/advice/judge.h"
#include "report/analysis/name_list.h"

struct judgement {
	uint64_t faults;    /* BIT() of each rule whose fault the reference shows */
	uint64_t explained; /* of its cost, by the finding that has most of it */
};

static uint64_t faults_of(const struct traversal *traversal, const struct reference *reference)
{
	uint64_t faults = 0, superseded = 0;
	for (enum rule_id id = 0; id < RULE_COUNT; id++) {
		const struct rule *rule = rules[id];
		if (reference->accesses.of[rule->counts].samples &&
		    (!rule->judge || rule->judge(traversal, reference))) {
			faults |= BIT(id);
			superseded |= rule->supersedes;
		}
	}
	return faults & ~superseded;
}

static void put_figures(const struct accesses *accesses, struct buffer *out)
{
	struct tally all = accesses->of[SUBSET_ALL];
	double walks = accesses_part(accesses, SUBSET_PAGE_WALKS, SUBSET_ALL);
	if (walks >= MANY_PAGE_WALKS)
		buffer_printf(out, "%s%.0f%% miss the TLB", out->len ? "; " : "", 100 * walks);
	buffer_printf(out, " (%s samples", human_count(all.samples).text);
	if (all.timed)
		buffer_printf(out, ", mean latency %.0f cycles", tally_mean(all));
	if (!isnan(tally_stall_share(all)))
		buffer_printf(out, ", modelled stall %.0f%%", tally_stall_share(all));
	buffer_putc(out, ')');
}

static void try_rule(struct findings *findings, enum rule_id id, const struct traversal *traversal,
		     struct judgement *judgements)
{
	const struct rule *rule = rules[id];
	struct fault fault = { .traversal = traversal };
	uint64_t most = 0;
	for (size_t i = 0; i < traversal->len; i++) {
		const struct reference *reference = &traversal->at[i];
		if (!(judgements[i].faults & BIT(id)))
			continue;
		accesses_add(&fault.accesses, &reference->accesses);
		uint64_t cost = cost_of(reference->accesses.of[rule->counts], findings->total);
		fault.costliest = cost > most ? reference : fault.costliest;
		most = MAX(most, cost);
	}
	struct finding finding = { .rule = id, .tally = fault.accesses.of[rule->counts] };
	SCOPED(buffer_deinit) struct buffer why = { 0 };
	if (!fault.costliest || finding.tally.samples < FEWEST_SAMPLES ||
	    !findings_share_shows(findings, finding.tally) || !rule->confirm(&fault, &why))
		return;

	SCOPED(name_list_deinit) struct name_list fields = { 0 };
	for (size_t i = 0; i < traversal->len; i++) {
		const struct reference *reference = &traversal->at[i];
		if (judgements[i].faults & BIT(id))
			judgements[i].explained =
				MAX(judgements[i].explained,
				    cost_of(reference->accesses.of[rule->counts], findings->total));
		else if (!rule->involves || !rule->involves(&fault, reference))
			continue;
		vec_for_each(field, &reference->fields)
			name_list_add_member(&fields, findings->dataset, field->value,
					     tally_events(field->tally));
	}
	struct arena *arena = &findings->arena;
	put_figures(&fault.accesses, &why);
	if (fields.weights.len)
		buffer_printf(&why, ": %s", name_list_text(&fields, FINDING_NAMES_SHOWN, arena));
	finding.evidence = arena_strdup(arena, buffer_str(&why));
	finding.object =
		key_keep_label(&keys[KEY_OBJECT], findings->dataset, &traversal->object, arena);
	findings_add(findings, finding, traversal->sym, fault.costliest->symoff);
}

/* A timer's samples, and an update's other half, bear no mark of the contention that they are in.
 */
static bool is_in_shared_line(const struct findings *findings, const struct traversal *traversal,
			      const struct reference *reference)
{
	const uint64_t *explained = rowmap_get(
		&findings->explained,
		(uint64_t[]){ reference->symoff[0], reference->symoff[1], traversal->object });
	return findings->total.time && explained &&
	       *explained > reference->accesses.of[SUBSET_ALL].time / 3;
}

static void try_rules(void *findings, const struct traversal *traversal)
{
	SCOPED(free_ptr)
	struct judgement *judgements = xcalloc(traversal->len, sizeof(*judgements));
	for (size_t i = 0; i < traversal->len; i++) {
		struct reference *reference = &traversal->at[i];
		reference->contended |= is_in_shared_line(findings, traversal, reference);
		judgements[i].faults = faults_of(traversal, reference);
	}
	for (enum rule_id id = 0; id < RULE_COUNT; id++)
		if (rules[id]->confirm)
			try_rule(findings, id, traversal, judgements);
	for (size_t i = 0; i < traversal->len; i++)
		findings_explain(findings, traversal->at[i].symoff, traversal->object,
				 judgements[i].explained);
}

void judge_traversals(struct findings *findings, const struct result *evidence)
{
	SCOPED(strset_deinit) struct strset shared = { 0 };
	vec_for_each(finding, &findings->list)
		strset_keep(&shared, finding->object);
	evidence_visit(findings->dataset, evidence, &shared, try_rules, findings);
}
