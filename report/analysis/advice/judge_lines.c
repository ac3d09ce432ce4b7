/* The lines of one object that have a rule's verdict add up to a finding. */
#include <inttypes.h>

#include "base/human.h"
#include "report/analysis/advice/judge.h"
#include "report/analysis/advice/parties.h"
#include "report/analysis/name_list.h"

/* Of the contended time: where it is an atomic access's, which waits for all of each transfer, and
 * where it is a plain one's whose stall is not modelled. */
#define SAVED_OF_ATOMIC 0.9
#define SAVED_OF_PLAIN 0.7

struct conflict {
	const char *object;
	struct tally tally;
	shared_lines lines;
};

static const char *object_of(struct findings *findings, const struct shared_line *line)
{
	SCOPED(name_list_deinit) struct name_list objects = { 0 };
	vec_for_each(access, line)
		if (access->contention)
			name_list_add_value(&objects, findings->dataset, KEY_DATA, &access->object,
					    tally_events(access->tally));
	return name_list_text(&objects, 1, &findings->arena)
		       ?: arena_printf(&findings->arena, "0x%" PRIx64, line->address);
}

/* In a stripped binary all variables are one object, so its functions must tell the faults apart.
 * This is where the one with most contended accesses on the line ends, or 0 if that has a name. */
static uint64_t unnamed_culprit(struct dataset *dataset, const struct shared_line *line)
{
	const struct line_access *most = line->most_contended;
	return most->sym == VALUE_UNKNOWN ? unnamed_function_end(dataset, most->symoff) : 0;
}

static void explain(struct findings *findings, const struct shared_line *line, enum verdict kind)
{
	vec_for_each(access, line) {
		if (!access->contention)
			continue;
		struct tally own = access->tally, partner = { .time = access->partner_time };
		own.time -= partner.time;
		findings_explain(findings, access->symoff, access->object,
				 cost_of(shared_line_part(line, kind, own), findings->total));
		findings_explain(findings, access->partner, access->object,
				 cost_of(shared_line_part(line, kind, partner), findings->total));
	}
}

/* "1,234 contended samples on 2 lines". */
static const char *extent_of(const struct conflict *conflict, struct arena *arena)
{
	struct tally tally = conflict->tally;
	return arena_printf(arena, "%s contended samples%s on %s line%s",
			    human_count(tally.samples).text,
			    tally.time ? arena_printf(arena, " (%s s)",
						      human_seconds((double)tally.time / 1e9).text)
				       : "",
			    human_count(conflict->lines.len).text, plural(conflict->lines.len));
}

static void tell(struct findings *findings, struct finding finding, const struct conflict *conflict)
{
	const struct rule *rule = rules[finding.rule];
	struct dataset *dataset = findings->dataset;
	SCOPED(name_list_deinit) struct name_list functions = { 0 }, threads = { 0 };
	const struct line_access *busiest = NULL;
	uint64_t processes = 0;
	vec_for_each(line, &conflict->lines) {
		processes = MAX(processes, (*line)->processes);
		vec_for_each(access, *line) {
			if (!takes_part(rule, *line, access))
				continue;
			uint64_t weight = suffering(rule, access);
			name_list_add_value(&functions, dataset, KEY_SYM, &access->sym, weight);
			name_list_add_value(&threads, dataset, KEY_TID, &access->tid, weight);
			if (!busiest || weight > suffering(rule, busiest))
				busiest = access;
		}
	}
	if (!busiest)
		return;
	struct arena *arena = &findings->arena;
	struct parties parties = parties_of(findings, rule, &conflict->lines, conflict->object);
	SCOPED(buffer_deinit) struct buffer remedy = { 0 };
	parties.idiom = idiom_of(dataset, busiest->symoff, busiest->object);
	rule->put_remedy(&parties, &remedy);
	finding.remedy = arena_strdup(arena, buffer_str(&remedy));
	finding.evidence = arena_printf(
		arena, "%s: %zu threads%s use %s%s, in %s: %s", extent_of(conflict, arena),
		threads.weights.len,
		processes > 1 ? arena_printf(arena, " of %" PRIu64 " processes", processes) : "",
		rule->bytes, busiest->timer ? " at the same time on different CPUs" : "",
		name_list_text(&functions, FINDING_NAMES_SHOWN, arena) ?: "unknown functions",
		parties.all);
	findings_add(findings, finding, busiest->sym, busiest->symoff);
	vec_for_each(line, &conflict->lines)
		explain(findings, *line, rule->verdict);
}

void judge_lines(struct findings *findings, enum rule_id rule, const struct sharing *sharing)
{
	enum verdict verdict = rules[rule]->verdict;
	SCOPED(strset_deinit) struct strset identities = { 0 };
	VEC(struct conflict) conflicts = { 0 };
	vec_for_each(line, &sharing->lines) {
		if (!(line->verdict & verdict))
			continue;
		const char *object = object_of(findings, line);
		SCOPED(free_ptr)
		char *identity = xasprintf("%d %" PRIx64 " %s", line->at->timer,
					   unnamed_culprit(findings->dataset, line), object);
		size_t id = strset_id(&identities, identity, strlen(identity));
		if (id >= conflicts.len)
			vec_push(&conflicts, (struct conflict){ .object = object });
		tally_add(&conflicts.at[id].tally,
			  shared_line_part(line, verdict, line->contended));
		vec_push(&conflicts.at[id].lines, line);
	}
	vec_for_each(conflict, &conflicts) {
		uint64_t fewest =
			conflict->lines.at[0]->at->timer ? FEWEST_INFERRED : FEWEST_SAMPLES;
		struct tally tally = conflict->tally;
		struct finding finding = { rule, .data = conflict->object,
					   .samples = tally.samples };
		double cost = (double)cost_of(tally, findings->total);
		double saved = conflict->lines.at[0]->most_contended->locked ? SAVED_OF_ATOMIC
			       : dataset_models_time(findings->dataset) && tally.modelled
				       ? tally_stall_share(tally) / 100
				       : SAVED_OF_PLAIN;
		if (tally.samples >= fewest &&
		    findings_weigh(findings, cost, cost * saved, &finding))
			tell(findings, finding, conflict);
		vec_deinit(&conflict->lines);
	}
	vec_deinit(&conflicts);
}
