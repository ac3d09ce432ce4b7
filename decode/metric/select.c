/* Which metrics a list of names and groups stands for. */
#include "base/parse.h"
#include "decode/metric/selection.h"

static bool in_group(const struct metric_entry *entry, const char *group)
{
	return parse_list_has(entry->groups, ';', group) || strcasecmp(group, "all") == 0;
}

/* Whether the counts are all from the other kind of core. */
static bool is_idle_half(const struct metric_selection *s, const char *pmu)
{
	bool has_other = false;
	vec_for_each(name, &s->counted) {
		if (str_eq((*name)->pmu, pmu))
			return false;
		has_other |= pmu_is_hybrid((*name)->pmu);
	}
	return has_other && pmu_is_hybrid(pmu);
}

static bool has_counted_event(struct metric_selection *s, struct node *node)
{
	node_resolve(s, node);
	if (node->value.visited_in == s->visit)
		return false;
	node->value.visited_in = s->visit;
	for (size_t i = 0; i < node->value.steps.len; i++) {
		const struct binding *binding = &node->value.bindings[i];
		if (binding->metric && has_counted_event(s, binding->metric))
			return true;
		if (binding->event && !binding->event->name.is_time &&
		    selection_read(s, binding->event)->presence != READING_ABSENT)
			return true;
	}
	return false;
}

static bool is_at_hand(struct metric_selection *s, struct node *node)
{
	if (*node->entry->compat && !s->pmus.len) {
		s->visit++;
		return has_counted_event(s, node);
	}
	return !is_idle_half(s, node->entry->pmu);
}

static void choose(struct metric_selection *s, struct node *node, bool by_group)
{
	node_resolve(s, node);
	node->is_in_group |= by_group;
	if (!node->is_chosen)
		vec_push(&s->rows, node);
	node->is_chosen = true;
}

static struct error *choose_named(struct metric_selection *s, const char *name)
{
	const struct node *elsewhere = NULL;
	/* What the counts say nothing of is taken only if the name would otherwise give nothing. */
	for (int is_last_try = 0; is_last_try <= 1; is_last_try++) {
		bool found = false;
		for (size_t i = 0; i < s->catalog->metrics.len; i++) {
			struct node *node = &s->nodes[i];
			bool by_name = strcasecmp(node->entry->name, name) == 0;
			if (!by_name && !in_group(node->entry, name))
				continue;
			if (!node_applies(s, node)) {
				elsewhere = node;
				continue;
			}
			if (!is_last_try && !is_at_hand(s, node))
				continue;
			choose(s, node, !by_name);
			if (by_name && node->value.fault)
				return error_new(ERR_FORMAT, "%s", node->value.fault);
			found = true;
		}
		if (found)
			return NULL;
	}
	if (elsewhere)
		return error_new(ERR_UNSUPPORTED,
				 "%s needs a PMU whose identifier matches '%s', and there is none",
				 name, elsewhere->entry->compat);
	const char *model = s->catalog->model, *cpuid = s->catalog->cpuid;
	if (*cpuid && !*model)
		return error_new(ERR_USAGE,
				 "unknown metric or group '%s'%s; no catalogue here is for the CPU "
				 "%s, and --catalog adds Linux's",
				 name, selection_suggest(s, name, false), cpuid);
	return error_new(ERR_USAGE, "unknown metric or group '%s'%s%s%s", name,
			 *model ? " for " : "", model, selection_suggest(s, name, false));
}

/* Saved output does not say whether CPUs or tasks were counted, but its clock shows it. */
static void deduce_target(struct metric_selection *s)
{
	bool of_cpus = false, of_tasks = false;
	vec_for_each(name, &s->counted) {
		of_cpus |= str_eq((*name)->name, "cpu-clock");
		of_tasks |= str_eq((*name)->name, "task-clock");
	}
	if ((of_cpus || of_tasks) && isnan(selection_parameter(s, "target_cpu")))
		vec_push(&s->parameters, (struct count_parameter){ "target_cpu", !of_tasks });
}

static struct metric_selection *selection_create(const struct pmu_catalog *catalog,
						 const struct counts *counts)
{
	struct metric_selection *s = xcalloc(1, sizeof(*s));
	s->catalog = catalog;
	s->nodes = xcalloc(catalog->metrics.len + 1, sizeof(*s->nodes));
	s->named = xcalloc(catalog->metrics.len, sizeof(*s->named));
	for (size_t i = catalog->metrics.len; i--;) {
		struct node **first =
			&s->named[strset_caseless_id(&s->names, catalog->metrics.at[i].name)];
		s->nodes[i] = (struct node){ .entry = &catalog->metrics.at[i], .namesake = *first };
		*first = &s->nodes[i];
	}
	vec_append(&s->parameters, &counts->parameters);
	vec_append(&s->parameters, &catalog->parameters);
	vec_append(&s->pmus, &counts->pmus);
	selection_use_set(s, counts->sets.len ? vec_last(&counts->sets) : NULL);
	deduce_target(s);
	return s;
}

void metric_selection_destroy(struct metric_selection *selection)
{
	if (!selection)
		return;
	for (size_t i = 0; selection->nodes[i].entry; i++) {
		vec_deinit(&selection->nodes[i].value.steps);
		vec_deinit(&selection->nodes[i].threshold.steps);
	}
	free(selection->nodes);
	free(selection->named);
	strset_deinit(&selection->names);
	strset_deinit(&selection->grouped);
	vec_deinit(&selection->rows);
	vec_deinit(&selection->path);
	vec_deinit(&selection->parameters);
	vec_deinit(&selection->pmus);
	vec_deinit(&selection->events);
	vec_deinit(&selection->counted);
	strset_deinit(&selection->spellings);
	strset_deinit(&selection->texts);
	arena_deinit(&selection->arena);
	free(selection);
}

struct error *metric_select(const struct pmu_catalog *catalog, const str_vec *names,
			    const struct counts *counts, event_probe *exists, void *context,
			    struct notes *notes, struct metric_selection **out)
{
	struct metric_selection *s = *out = selection_create(catalog, counts);
	s->probe = exists;
	s->probe_context = context;
	vec_for_each(name, names)
		TRY(choose_named(s, *name));
	breakdown_arrange(s);
	vec_for_each(row, &s->rows)
		node_resolve_threshold(s, *row);
	if (s->users_fault)
		return error_new(ERR_FORMAT, "%s", s->users_fault);
	vec_for_each(row, &s->rows) {
		const char *fault = (*row)->value.fault ?: (*row)->threshold.fault;
		if (fault)
			notes_add(notes, "%s", fault);
	}
	return NULL;
}
