#include "report/app/selection.h"

#include <strings.h>

#include "base/parse.h"

static struct error *unknown_name(const char *name, bool among_fields)
{
	SCOPED(words_deinit) struct words words = { 0 };
	(among_fields ? field_list : key_list)(&words);
	words_add(&words, "event", NULL);
	const char *valid = words_join(&words);
	/* Either option takes both kinds. */
	(among_fields ? key_list : field_list)(&words);
	return error_new(ERR_USAGE, "unknown %s '%s'%s; valid are: %s%s",
			 among_fields ? "field" : "sort key", name, suggest_word(name, &words),
			 valid, among_fields ? ", and the sort keys" : "");
}

static void add_field(struct selection *selection, const struct field *field)
{
	for (size_t i = 0; i < selection->field_count; i++)
		if (selection->fields[i] == field)
			return;
	if (field > &all_fields[FIELD_WEIGHT]) /* the first three are always shown */
		selection->fields[selection->field_count++] = field;
	bool ranks = field == &all_fields[FIELD_SECONDS] || field == &all_fields[FIELD_STALL];
	if (ranks || (field == &all_fields[FIELD_KERNEL] && !selection->query.times)) {
		selection->query.times = true;
		selection->query.by_cost = !ranks;
	}
	if (field->facet)
		query_add_facet(&selection->query, field->facet);
}

static bool has_key(const struct selection *selection, const char *name)
{
	for (size_t i = 0; i < selection->key_count; i++)
		if (!strcasecmp(selection->keys[i].name, name))
			return true;
	return false;
}

struct error *selection_add_key(struct selection *selection, const struct key *key,
				const char *name)
{
	if (selection->query.key_count == QUERY_MOST_KEYS)
		return error_new(ERR_USAGE, "more than %d sort keys", QUERY_MOST_KEYS);
	name = key_spelling(key, name);
	if (!has_key(selection, name))
		selection->keys[selection->key_count++] =
			(struct selected_key){ name, query_add_key(&selection->query, key) };
	return NULL;
}

static struct error *add_list(struct selection *selection, const char *list, bool prefer_fields)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec names = { 0 };
	parse_split(list, ",", &arena, &names);
	if (!names.len)
		return unknown_name("", prefer_fields);
	vec_for_each(name, &names) {
		/* perf calls the count "sample". */
		const struct field *field =
			field_find(strcasecmp(*name, "sample") ? *name : "samples");
		const struct key *key = key_find(*name);
		if (!strcasecmp(*name, "event"))
			selection->show_event = true;
		else if (!strcasecmp(*name, "overhead_children"))
			selection->children = true;
		else if (key && (!field || !prefer_fields || has_key(selection, *name)))
			TRY(selection_add_key(selection, key, *name));
		else if (field)
			add_field(selection, field);
		else
			return unknown_name(*name, prefer_fields);
	}
	return NULL;
}

struct error *selection_parse(const char *sort, const char *extra, struct selection *selection)
{
	*selection = (struct selection){ 0 };
	if (sort)
		TRY(add_list(selection, sort, false));
	return extra ? add_list(selection, extra + (*extra == '+'), true) : NULL;
}

void selection_add_time(struct selection *selection, const struct dataset *dataset)
{
	for (size_t k = 0; k < selection->query.key_count; k++)
		if (selection->query.keys[k] == &keys[KEY_TIME])
			selection->query.keys[k] = &time_for_people;
	/* Rows that nobody asked to have by time stay in the order of their overhead. */
	bool by_cost = !selection->query.times || selection->query.by_cost;
	if (dataset_has(dataset, CAP_CLOCK))
		add_field(selection, &all_fields[FIELD_SECONDS]);
	if (dataset->joined.len && dataset_has_stall(dataset))
		add_field(selection, &all_fields[FIELD_STALL]);
	selection->query.by_cost = by_cost;
	if (dataset_has(dataset, CAP_STALLS))
		add_field(selection, &all_fields[FIELD_KERNEL]);
}

static struct shown_field plain(const struct field *field)
{
	return (struct shown_field){ field, .heading = field->heading };
}

size_t selection_fields(const struct selection *selection, bool tells_kernel, bool has_latency,
			struct shown_field out[MOST_SHOWN_FIELDS])
{
	const struct field *overhead = &all_fields[FIELD_OVERHEAD];
	size_t count = 0;
	if (selection->children) {
		out[count++] = (struct shown_field){ overhead, "Children", false };
		out[count++] = (struct shown_field){ overhead, "Self", true };
	} else {
		out[count++] = plain(overhead);
	}
	out[count++] = plain(&all_fields[FIELD_SAMPLES]);
	if (has_latency)
		out[count++] = plain(&all_fields[FIELD_WEIGHT]);
	for (size_t i = 0; i < selection->field_count; i++) {
		const struct field *field = selection->fields[i];
		if (tells_kernel || field != &all_fields[FIELD_KERNEL])
			out[count++] = plain(field);
		if (selection->children && field == &all_fields[FIELD_SECONDS])
			out[count++] = (struct shown_field){ field, "Self seconds", true };
	}
	return count;
}
