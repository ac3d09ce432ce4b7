/* The lines of one object that have a rule's verdict add up to a finding. */
#include <inttypes.h>

#include "base/human.h"
#include "report/analysis/advice/judge.h"
#include "report/analysis/name_list.h"

struct conflict {
	const char *object;
	struct tally tally;
	VEC(const struct shared_line *) lines;
};

static const char *object_of(struct findings *findings, const struct shared_line *line)
{
	SCOPED(name_list_deinit) struct name_list objects = { 0 };
	vec_for_each(access, line)
		if (access->contention)
			name_list_add_value(&objects, findings->dataset, KEY_OBJECT,
					    &access->object, tally_events(access->tally));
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

static bool takes_part(const struct rule *rule, const struct shared_line *line,
		       const struct line_access *access)
{
	return (access->contention || (access->store && !line->both_sides_marked)) &&
	       rule->takes_part(access);
}

/* Its events, if it suffers from the rule's fault. */
static uint64_t suffering(const struct rule *rule, const struct line_access *access)
{
	return access->contention && access->shares & rule->verdict ? tally_events(access->tally)
								    : 0;
}

/* Fields' names, and where no instruction gave one, the place in the line. */
static void add_data(struct dataset *dataset, const struct rule *rule,
		     const struct shared_line *line, struct name_list *data)
{
	SCOPED(free_ptr) bool *named = xcalloc(line->size, sizeof(*named));
	vec_for_each(access, line)
		if (takes_part(rule, line, access))
			named[access->addr % line->size] |= name_list_add_member(
				data, dataset, access->field, suffering(rule, access));
	vec_for_each(access, line) {
		uint64_t byte = access->addr % line->size;
		if (!takes_part(rule, line, access) || named[byte])
			continue;
		SCOPED(buffer_deinit) struct buffer text = { 0 };
		/* Without symbols, the object is a whole binary or mapping. */
		if (access->sym != VALUE_UNKNOWN &&
		    key_put_label(&keys[KEY_OBJECT], dataset, &access->object, &text))
			buffer_printf(&text, " at byte %" PRIu64 " of the line", byte);
		else
			buffer_printf(&text, "byte %" PRIu64 " of line 0x%" PRIx64, byte,
				      line->address);
		name_list_add(data, buffer_str(&text), suffering(rule, access));
	}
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

static void tell(struct findings *findings, enum rule_id id, const struct conflict *conflict)
{
	const struct rule *rule = rules[id];
	struct dataset *dataset = findings->dataset;
	SCOPED(name_list_deinit) struct name_list functions = { 0 }, data = { 0 }, threads = { 0 };
	const struct line_access *busiest = NULL;
	uint64_t processes = 0;
	vec_for_each(line, &conflict->lines) {
		processes = MAX(processes, (*line)->processes);
		add_data(dataset, rule, *line, &data);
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
	struct finding finding = { id, .object = conflict->object, .tally = conflict->tally };
	finding.evidence = arena_printf(
		arena, "%s: %zu threads%s use %s%s, in %s: %s", extent_of(conflict, arena),
		threads.weights.len,
		processes > 1 ? arena_printf(arena, " of %" PRIu64 " processes", processes) : "",
		rule->bytes, busiest->timer ? " at the same time on different CPUs" : "",
		name_list_text(&functions, FINDING_NAMES_SHOWN, arena) ?: "unknown functions",
		name_list_text(&data, FINDING_NAMES_SHOWN, arena));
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
		if (conflict->tally.samples >= fewest &&
		    findings_share_shows(findings, conflict->tally))
			tell(findings, rule, conflict);
		vec_deinit(&conflict->lines);
	}
	vec_deinit(&conflicts);
}
