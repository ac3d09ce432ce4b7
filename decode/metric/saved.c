#include "decode/metric/saved.h"

#include <ctype.h>
#include <math.h>

#include "base/buffer.h"
#include "base/parse.h"
#include "fmt/trace/limits.h"

/* The keys are stored in traces. */
static const struct saved_field {
	enum definition_kind kind;
	bool is_number;
	const char *key;
	size_t offset;
} fields[] = {
#define FIELD(kind, type, name)                                                               \
	{                                                                                     \
		kind, __builtin_types_compatible_p(typeof(((struct type *)0)->name), double), \
			#name, offsetof(struct type, name)                                    \
	}
#define METRIC(name) FIELD(DEFINITION_METRIC, metric_entry, name)
#define EVENT(name) FIELD(DEFINITION_EVENT, event_entry, name)
	METRIC(name),
	METRIC(formula),
	METRIC(threshold),
	METRIC(groups),
	METRIC(parent),
	METRIC(pmu),
	METRIC(compat),
	METRIC(description),
	METRIC(constraint),
	METRIC(no_group),
	METRIC(unit),
	METRIC(scale),
	METRIC(file),
	EVENT(name),
	EVENT(pmu),
	EVENT(compat),
	EVENT(terms),
	EVENT(alias),
	EVENT(description),
	EVENT(counters),
	EVENT(unit),
	EVENT(scale),
	EVENT(latency_mean),
	FIELD(DEFINITION_GROUP, metric_group, name),
	FIELD(DEFINITION_GROUP, metric_group, description),
};

static void add_name(const char *name, struct saved_use *use)
{
	SCOPED(free_ptr) char *lower = str_lower(xstrdup(name));
	if (*lower)
		strset_keep(&use->names, lower);
}

static bool is_used(const struct saved_use *use, const char *name)
{
	SCOPED(free_ptr) char *lower = str_lower(xstrdup(name));
	return strset_find(&use->names, lower) != STRSET_ABSENT;
}

static void add_words(const char *formula, struct saved_use *use)
{
	SCOPED(buffer_deinit) struct buffer word = { 0 };
	bool is_parameter = false;
	for (const char *at = formula;; at++) {
		at += str_starts(at, "\\-");
		if (isalnum((uint8_t)*at) || *at == '_' || *at == '.' ||
		    (*at == '-' && at > formula && at[-1] == '\\')) {
			buffer_putc(&word, tolower((uint8_t)*at));
			continue;
		}
		if (word.len)
			strset_keep(is_parameter ? &use->parameters : &use->names,
				    buffer_str(&word));
		if (!*at)
			return;
		word.len = 0;
		is_parameter = *at == '#';
	}
}

void saved_find_use(const struct pmu_catalog *catalog, const metric_need_vec *needs,
		    struct saved_use *use)
{
	vec_for_each(need, needs)
		add_name(need->metric->name, use);
	for (size_t known = 0; known < use->names.strings.len;) {
		known = use->names.strings.len;
		vec_for_each(metric, &catalog->metrics) {
			if (!is_used(use, metric->name))
				continue;
			add_words(metric->formula, use);
			add_words(metric->threshold, use);
			add_name(metric->parent, use);
		}
	}
}

void saved_use_deinit(struct saved_use *use)
{
	strset_deinit(&use->names);
	strset_deinit(&use->parameters);
}

static void store(enum definition_kind kind, const void *entry, struct sideband *sideband)
{
	uint64_t id = sideband->definitions.len;
	for (const struct saved_field *field = fields; field < fields + ARRAY_LEN(fields);
	     field++) {
		if (field->kind != kind)
			continue;
		const void *place = (const char *)entry + field->offset;
		SCOPED(free_ptr)
		char *value = !field->is_number ? xstrdup(*(const char *const *)place)
			      : isnan(*(const double *)place)
				      ? NULL
				      : xasprintf("%.17g", *(const double *)place);
		if (value && *value)
			vec_push(&sideband->definitions,
				 (struct saved_definition){ kind, id, field->key,
							    sideband_keep(sideband, value) });
	}
}

void saved_store(const struct pmu_catalog *catalog, const metric_need_vec *needs,
		 struct sideband *sideband)
{
	SCOPED(saved_use_deinit) struct saved_use use = { 0 };
	SCOPED(saved_use_deinit) struct saved_use groups = { 0 };
	saved_find_use(catalog, needs, &use);
	vec_for_each(metric, &catalog->metrics)
		if (is_used(&use, metric->name)) {
			store(DEFINITION_METRIC, metric, sideband);
			add_words(metric->groups, &groups);
		}
	vec_for_each(event, &catalog->events)
		if (is_used(&use, event->name) || is_used(&use, event->alias))
			store(DEFINITION_EVENT, event, sideband);
	vec_for_each(group, &catalog->groups)
		if (is_used(&groups, group->name))
			store(DEFINITION_GROUP, group, sideband);
}

/* From `first` up to `end`, which are the rows of one entry. */
static void fill(const struct saved_definition *first, const struct saved_definition *end,
		 struct arena *arena, void *entry)
{
	for (const struct saved_field *field = fields; field < fields + ARRAY_LEN(fields);
	     field++) {
		if (field->kind != first->kind)
			continue;
		const char *value = "";
		for (const struct saved_definition *row = first; row < end; row++)
			if (str_eq(row->key, field->key))
				value = row->value;
		void *place = (char *)entry + field->offset;
		if (!field->is_number)
			*(const char **)place = arena_strdup(arena, value);
		else if (!parse_double(value, place))
			*(double *)place = NAN;
	}
}

#define SAME_ENTRY(a, b)                                                    \
	(!strcasecmp((a)->name, (b)->name) && str_eq((a)->pmu, (b)->pmu) && \
	 str_eq((a)->compat, (b)->compat))

static void restore_metric(const struct metric_entry *saved,
			   const struct pmu_catalog_options *options, struct strset *names,
			   struct pmu_catalog *catalog)
{
	size_t known = names->strings.len;
	bool is_new = strset_caseless_id(names, saved->name) == known;
	for (size_t i = 0; !is_new && i < catalog->metrics.len; i++) {
		struct metric_entry *metric = &catalog->metrics.at[i];
		if (metric->is_users && !strcasecmp(metric->name, saved->name))
			return;
		if (!SAME_ENTRY(metric, saved))
			continue;
		if (!options->directory)
			*metric = *saved;
		return;
	}
	vec_push(&catalog->metrics, *saved);
}

static void restore_event(const struct event_entry *saved, struct pmu_catalog *catalog)
{
	vec_for_each(event, &catalog->events) {
		if (!SAME_ENTRY(event, saved))
			continue;
		if (isnan(event->latency_mean))
			event->latency_mean = saved->latency_mean;
		return;
	}
	vec_push(&catalog->events, *saved);
}

struct error *saved_restore(const struct sideband *sideband,
			    const struct pmu_catalog_options *options, struct pmu_catalog *catalog)
{
	const struct saved_definition *rows = sideband->definitions.at;
	size_t entries = 0;
	SCOPED(strset_deinit) struct strset names = { 0 };
	vec_for_each(metric, &catalog->metrics)
		strset_caseless_id(&names, metric->name);
	for (size_t first = 0, end = 0; first < sideband->definitions.len; first = end) {
		/* An event or a group is compared with all the others. */
		if (++entries > LIMIT_EVENTS)
			return limit_passed("the number of saved definitions", LIMIT_EVENTS);
		while (end < sideband->definitions.len && rows[end].entry == rows[first].entry)
			end++;
		union {
			struct metric_entry metric;
			struct event_entry event;
			struct metric_group group;
		} entry;
		memset(&entry, 0, sizeof(entry));
		fill(rows + first, rows + end, &catalog->arena, &entry);
		if (rows[first].kind == DEFINITION_METRIC)
			restore_metric(&entry.metric, options, &names, catalog);
		else if (rows[first].kind == DEFINITION_EVENT)
			restore_event(&entry.event, catalog);
		else if (rows[first].kind == DEFINITION_GROUP)
			pmu_catalog_add_group(catalog, entry.group.name, entry.group.description);
	}
	return NULL;
}
