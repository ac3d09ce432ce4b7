/* Each walk is judged alone, and those that show one cause add up to a finding. */
#include <math.h>

#include "base/human.h"
#include "decode/name/demangle.h"
#include "decode/name/heap_wrapper.h"
#include "report/analysis/advice/causes.h"
#include "report/analysis/advice/judge.h"
#include "report/analysis/evidence/walks.h"
#include "report/analysis/name_list.h"

/* In percent of all cost. A walk that costs less adds nothing to a finding. */
#define LEAST_WALK 0.05
enum { FEWEST_TIMED = 15 }; /* samples of a timer, which do not tell that they missed */

static void judge(const struct walk *walk, symptom_vec by_rule[RULE_COUNT])
{
	struct symptom symptoms[RULE_COUNT];
	uint64_t shown = 0, superseded = 0;
	for (enum rule_id id = 0; id < RULE_COUNT; id++) {
		const struct rule *rule = rules[id];
		symptoms[id] = (struct symptom){ walk, .cost = walk->cost, .counts = rule->counts };
		if (!rule->judge || (walk->leader->contended && !rule->about_other_time) ||
		    !rule->judge(&symptoms[id]))
			continue;
		superseded |= rule->supersedes;
		if (rule->about_other_time)
			vec_push(&by_rule[id], symptoms[id]);
		else
			shown |= BIT(id);
	}
	enum rule_id best = RULE_COUNT;
	bits_for_each(id, shown & ~superseded)
		best = best == RULE_COUNT || symptoms[id].saved > symptoms[best].saved ? id : best;
	if (best != RULE_COUNT)
		vec_push(&by_rule[best], symptoms[best]);
}

/* A remedy that rebuilds a loop changes its lesser walks too, such as that over a matrix's rows. */
static void drop_lesser(symptom_vec by_rule[RULE_COUNT])
{
	SCOPED(rowmap_deinit) struct rowmap greatest; /* by loop: the saving, and its rule */
	rowmap_init(&greatest, 1, 2);
	for (enum rule_id id = 0; id < RULE_COUNT; id++) {
		vec_for_each(symptom, &by_rule[id]) {
			const struct loop *loop = symptom->walk->leader->loop;
			uint64_t *best = rowmap_at(&greatest, &(uint64_t){ (uintptr_t)loop });
			if (rules[id]->rebuilds_loop && loop->shape.id &&
			    symptom->saved > (double)best[0]) {
				best[0] = cost_rounded(symptom->saved);
				best[1] = id;
			}
		}
	}
	for (enum rule_id id = 0; id < RULE_COUNT; id++) {
		size_t kept = 0;
		vec_for_each(symptom, &by_rule[id]) {
			const uint64_t *best = rowmap_get(
				&greatest, &(uint64_t){ (uintptr_t)symptom->walk->leader->loop });
			if (rules[id]->about_other_time || best[1] == id ||
			    symptom->saved >= (double)best[0])
				by_rule[id].at[kept++] = *symptom;
		}
		by_rule[id].len = kept;
	}
}

static void put_figures(struct tally evidence, struct buffer *out)
{
	buffer_printf(out, " (%s samples", human_count(evidence.samples).text);
	if (evidence.timed)
		buffer_printf(out, ", mean latency %.0f cycles", tally_mean(evidence));
	if (!isnan(tally_stall_share(evidence)))
		buffer_printf(out, ", modelled stall %.0f%%", tally_stall_share(evidence));
	buffer_putc(out, ')');
}

static void add_fields(const struct reference *reference, enum subset counts,
		       struct name_list *fields)
{
	vec_for_each(bin, &reference->places) {
		struct place place = place_of_value(bin->value);
		SCOPED(buffer_deinit) struct buffer name = { 0 }, brief = { 0 };
		if (!reference->accesses.of[counts].samples || !place.type ||
		    place.type->kind != TYPE_STRUCT || !place_put_field(place, &name))
			continue;
		demangle_abridge(buffer_str(&name), &brief);
		name_list_add(fields, buffer_str(&brief), tally_events(bin->tally));
	}
}

static bool is_in_library(struct dataset *dataset, const struct reference *reference)
{
	struct site site = site_of_instruction(reference->symoff);
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	put_symbol_name(dataset, reference->sym, &name);
	return site.binary != SITE_NONE &&
	       (wrapper_binary(binary_path(binary_set_get(dataset->binaries, site.binary))) ||
		wrapper_function(buffer_str(&name), "") == WRAPPER_LIBRARY);
}

/* Where the fault shows in memset or an iterator's increment, the user's own code is what goes over
 * the same data about as often, and at the same time. */
static const struct walk *own_walk(const struct fault *fault)
{
	const struct walk *walk = fault->walk, *own = NULL;
	struct dataset *dataset = walk->all->dataset;
	if (!is_in_library(dataset, walk->leader))
		return walk;
	vec_for_each(other, &walk->all->list)
		if (walk_has_blocks(other) &&
		    other->steps >= (own ? own->steps : walk->steps / 4) &&
		    walks_overlap(walk, other) &&
		    addresses_are_during(&other->leader->addresses, &walk->leader->addresses) &&
		    !is_in_library(dataset, other->leader))
			own = other;
	return own ?: walk;
}

static const char *evidence_of(struct findings *findings, const struct rule *rule,
			       struct fault *fault, const struct walk *place)
{
	SCOPED(name_list_deinit)
	struct name_list fields = { 0 }, functions = { 0 }, objects = { 0 };
	vec_for_each(symptom, &fault->symptoms) {
		const struct walk *walk = symptom->walk;
		if (symptom->saved < fault->symptoms.at->saved / 10 ||
		    symptom->counts != rule->counts)
			continue;
		vec_for_each(reference, &walk->references)
			add_fields(*reference, rule->counts, &fields);
		if (walk->leader->sym != place->leader->sym)
			name_list_add_value(&functions, findings->dataset, KEY_SYM,
					    &walk->leader->sym, cost_rounded(symptom->saved));
		if (walk->object != place->object)
			name_list_add_value(&objects, findings->dataset, KEY_DATA, &walk->object,
					    cost_rounded(symptom->saved));
	}
	struct buffer *why = &fault->why;
	put_figures(fault->accesses.of[rule->counts], why);
	const struct name_list *lists[] = { &fields, &objects, &functions };
	static const char *const leads[] = { ": ", "; also on ", "; also in " };
	for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
		if (!lists[i]->weights.len)
			continue;
		buffer_puts(why, leads[i]);
		demangle_abridge(name_list_text(lists[i], FINDING_NAMES_SHOWN, &findings->arena),
				 why);
	}
	return arena_strdup(&findings->arena, buffer_str(why));
}

/* A symptom's cost is shared among its references as their evidence is. */
static void explain(struct findings *findings, const struct symptom *symptom)
{
	enum subset counts = symptom->counts;
	double whole = (double)cost_of(symptom->walk->accesses.of[counts], findings->total);
	vec_for_each(reference, &symptom->walk->references) {
		double own = (double)cost_of((*reference)->accesses.of[counts], findings->total);
		findings_explain(findings, (*reference)->symoff, (*reference)->object,
				 own ? cost_rounded(symptom->cost * own / whole) : 0);
	}
}

static void fault_deinit(struct fault *fault)
{
	vec_deinit(&fault->symptoms);
	buffer_deinit(&fault->why);
	buffer_deinit(&fault->remedy);
}

static void try_fault(struct findings *findings, enum rule_id id, struct fault *fault)
{
	const struct rule *rule = rules[id];
	fault->walk = fault->symptoms.at->walk;
	vec_for_each(symptom, &fault->symptoms)
		accesses_add(&fault->accesses, &symptom->walk->accesses);
	struct finding finding = { id, .samples = fault->accesses.of[rule->counts].samples };
	if (finding.samples < (fault->walk->leader->measured ? FEWEST_TIMED : FEWEST_SAMPLES) ||
	    !rule->tell(fault))
		return;
	double cost = 0, saved = 0;
	vec_for_each(symptom, &fault->symptoms) {
		cost += symptom->cost;
		saved += symptom->saved;
	}
	if (!findings_weigh(findings, cost, saved, &finding))
		return;
	const struct walk *place = own_walk(fault);
	finding.evidence = evidence_of(findings, rule, fault, place);
	finding.remedy = arena_strdup(&findings->arena, buffer_str(&fault->remedy));
	finding.data = key_keep_label(&keys[KEY_DATA], findings->dataset, &place->object,
				      &findings->arena);
	findings_add(findings, finding, place->leader->sym, place->leader->symoff);
	vec_for_each(symptom, &fault->symptoms)
		explain(findings, symptom);
}

struct error *judge_walks(struct findings *findings, const struct result *evidence,
			  struct walks *walks)
{
	SCOPED(strset_deinit) struct strset shared = { 0 };
	vec_for_each(finding, &findings->list)
		strset_keep(&shared, finding->data);
	TRY(walks_find(evidence, (struct contention_known){ &shared, &findings->explained },
		       walks));
	symptom_vec by_rule[RULE_COUNT] = { 0 };
	vec_for_each(walk, &walks->list)
		if (cost_percent(walk->cost + (double)walk->accesses.of[SUBSET_FAULTS].time,
				 walks->total) >= LEAST_WALK)
			judge(walk, by_rule);
	drop_lesser(by_rule);
	for (enum rule_id id = 0; id < RULE_COUNT; id++) {
		while (by_rule[id].len) {
			SCOPED(fault_deinit) struct fault fault = { .arena = &findings->arena };
			fault.symptoms = take_cause(&by_rule[id], rules[id]->scope);
			try_fault(findings, id, &fault);
		}
		vec_deinit(&by_rule[id]);
	}
	return NULL;
}
