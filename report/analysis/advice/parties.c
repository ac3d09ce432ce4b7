#include "report/analysis/advice/parties.h"

#include <inttypes.h>

#include "report/analysis/name_list.h"

bool takes_part(const struct rule *rule, const struct shared_line *line,
		const struct line_access *access)
{
	return (access->contention || (access->store && !line->both_sides_marked)) &&
	       rule->takes_part(access);
}

uint64_t suffering(const struct rule *rule, const struct line_access *access)
{
	return access->contention && access->shares & rule->verdict ? tally_events(access->tally)
								    : 0;
}

static bool has_several_objects(const struct rule *rule, const struct shared_line *line)
{
	vec_for_each(access, line)
		if (takes_part(rule, line, access) &&
		    access->object != line->most_contended->object)
			return true;
	return false;
}

/* A variable among others goes by its own name, and else a field by the field's. Without symbols
 * the object is a whole binary or mapping, so only the place in the line is left. */
static void add_name(struct dataset *dataset, const struct shared_line *line,
		     const struct line_access *access, bool by_object, struct name_list *names)
{
	if (!by_object && name_list_add_member(names, dataset, access->field, 0))
		return;
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	if (access->sym == VALUE_UNKNOWN ||
	    !key_put_label(&keys[KEY_DATA], dataset, &access->object, &text))
		buffer_printf(&text, "byte %" PRIu64 " of line 0x%" PRIx64,
			      access->addr % line->size, line->address);
	name_list_add(names, buffer_str(&text), 0);
}

/* Some instructions may name a field where others at the same address cannot. */
static const struct line_access *best_named(const struct shared_line *line,
					    const struct line_access *access)
{
	vec_for_each(other, line)
		if (access->field[0] == VALUE_UNKNOWN && other->addr == access->addr)
			access = other;
	return access;
}

static bool is_written(const struct shared_line *line, const struct line_access *access)
{
	vec_for_each(other, line)
		if (other->writes && (other->contention || !line->both_sides_marked) &&
		    (other->addr - access->addr < MAX(access->size, 1) ||
		     access->addr - other->addr < other->size))
			return true;
	return false;
}

/* The least between the first bytes that two threads write; 0 if there are no two. */
static uint64_t distance_on(const struct shared_line *line)
{
	SCOPED(u64_vec_deinit) u64_vec firsts = { 0 };
	uint64_t thread = VALUE_UNKNOWN, least = 0;
	vec_for_each(access, line) {
		if (access->writes && access->contention && access->tid != thread) {
			vec_push(&firsts, access->addr % line->size);
			thread = access->tid;
		}
	}
	vec_radix_sort(&firsts);
	for (size_t i = 1; i < firsts.len; i++)
		if (firsts.at[i] != firsts.at[i - 1])
			least = MIN(least ?: line->size, firsts.at[i] - firsts.at[i - 1]);
	return least;
}

/* Those that are written, or else those that are not and have no name in `writers`. */
static void list_names(struct dataset *dataset, const struct rule *rule, const shared_lines *lines,
		       const struct name_list *writers, struct name_list *out,
		       struct name_list *all)
{
	vec_for_each(line, lines) {
		bool by_object = has_several_objects(rule, *line);
		vec_for_each(access, *line) {
			if (!takes_part(rule, *line, access) ||
			    is_written(*line, access) != !writers)
				continue;
			SCOPED(name_list_deinit) struct name_list one = { 0 };
			add_name(dataset, *line, best_named(*line, access), by_object, &one);
			const char *name = one.names.strings.at[0];
			name_list_add(all, name, suffering(rule, access));
			if (!writers || strset_find(&writers->names, name) == STRSET_ABSENT)
				name_list_add(out, name, suffering(rule, access));
		}
	}
}

struct parties parties_of(struct findings *findings, const struct rule *rule,
			  const shared_lines *lines, const char *object)
{
	SCOPED(name_list_deinit) struct name_list all = { 0 }, writers = { 0 }, readers = { 0 };
	list_names(findings->dataset, rule, lines, NULL, &writers, &all);
	list_names(findings->dataset, rule, lines, &writers, &readers, &all);
	struct arena *arena = &findings->arena;
	const struct shared_line *worst = lines->at[0];
	return (struct parties){
		.all = name_list_text(&all, FINDING_NAMES_SHOWN, arena) ?: object,
		.writers = name_list_text(&writers, FINDING_NAMES_SHOWN, arena) ?: object,
		.readers = name_list_text(&readers, FINDING_NAMES_SHOWN, arena),
		.writer_count = writers.weights.len,
		.distance = distance_on(worst),
		.line_size = worst->size,
	};
}
