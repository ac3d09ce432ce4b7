/* Ties each name in a formula to a metric or an event, and finds the faults that parsing cannot. */
#include "base/buffer.h"
#include "decode/metric/selection.h"

bool node_applies(const struct metric_selection *s, const struct node *node)
{
	if (!*node->entry->compat || !s->pmus.len)
		return true;
	vec_for_each(pmu, &s->pmus)
		if (pmu_identifier_matches(node->entry->compat, pmu->identifier))
			return true;
	return false;
}

struct node *node_find(struct metric_selection *s, const char *name, const char *pmu)
{
	struct node *best = NULL;
	int best_fit = 0;
	size_t id = strset_caseless_find(&s->names, name);
	for (struct node *node = id == STRSET_ABSENT ? NULL : s->named[id]; node;
	     node = node->namesake) {
		const char *its = node->entry->pmu;
		int fit = str_eq(its, pmu) ? 4 : !*its ? 3 : str_eq(its, "cpu_core") ? 2 : 1;
		if (fit < 4 && pmu_is_hybrid(its) && pmu_is_hybrid(pmu))
			continue;
		fit += node_applies(s, node) ? 4 : 0;
		if (fit >= best_fit) {
			best = node;
			best_fit = fit;
		}
	}
	return best;
}

const char *selection_suggest(struct metric_selection *s, const char *name, bool events)
{
	SCOPED(words_deinit) struct words names = { 0 };
	pmu_catalog_list_metrics(s->catalog, !events, &names);
	for (size_t i = 0; events && i < s->catalog->events.len; i++)
		words_add(&names, s->catalog->events.at[i].name, NULL);
	for (size_t i = 0; events && i < s->counted.len; i++)
		words_add(&names, s->counted.at[i]->text, NULL);
	return selection_text(s, "%s", suggest_word(name, &names));
}

static const char *describe_fault(struct metric_selection *s, const struct node *node,
				  const struct formula *formula, struct error *err)
{
	const struct metric_entry *entry = node->entry;
	const char *text = selection_text(s, "%s%s%s %s: %s", entry->file, *entry->file ? ": " : "",
					  formula == &node->value ? "metric" : "the threshold of",
					  entry->name, err->message);
	error_free(err);
	return text;
}

static struct error *unknown_name(struct metric_selection *s, const struct formula *formula,
				  const struct expr_step *step)
{
	bool has_dash = formula->text[step->end] == '-' ||
			(step->start && formula->text[step->start - 1] == '-');
	return expr_error(formula->text, step->start,
			  "unknown name '%.*s': it is no metric, and no event of the catalogue or "
			  "the counts%s%s",
			  (int)(step->end - step->start), formula->text + step->start,
			  selection_suggest(s, step->name, true),
			  has_dash ? "; a - in a name is written \\- (in JSON, \\\\-)" : "");
}

static struct error *cycle(struct metric_selection *s, const struct formula *formula,
			   const struct expr_step *step, const struct node *again)
{
	SCOPED(buffer_deinit) struct buffer path = { 0 };
	vec_for_each(node, &s->path)
		if (path.len || *node == again)
			buffer_printf(&path, "%s -> ", (*node)->entry->name);
	return expr_error(formula->text, step->start, "a cycle of metrics: %s%s", buffer_str(&path),
			  again->entry->name);
}

static bool is_event(struct metric_selection *s, struct event_use *event)
{
	return event->name.is_known || selection_read(s, event)->presence != READING_ABSENT;
}

/* Without counts, only the machine can tell. */
static bool is_unknown(struct metric_selection *s, struct event_use *event)
{
	return !is_event(s, event) &&
	       (s->set || (s->probe && !s->probe(s->probe_context, event->name.text)));
}

/* A metric may be named after an event that it or another metric uses. */
static struct node *metric_meant(struct metric_selection *s, const struct node *user,
				 const struct formula *formula, const char *name)
{
	struct node *metric = node_find(s, name, user->entry->pmu);
	if (!metric)
		return NULL;
	bool is_doubtful =
		metric == user ? formula == &user->value : !str_eq(metric->entry->name, name);
	return is_doubtful && is_event(s, selection_event(s, name, user->entry->pmu)) ? NULL
										      : metric;
}

static struct error *bind_metric(struct metric_selection *s, struct node *node,
				 struct formula *formula, const struct expr_step *step,
				 struct node *used)
{
	if (used->state == NODE_READING)
		return cycle(s, formula, step, used);
	if (s->path.len <= EXPR_MAX_DEPTH)
		node_resolve(s, used);
	if (used->state == NODE_UNREAD || used->height >= EXPR_MAX_DEPTH)
		return expr_error(formula->text, step->start,
				  "metrics use one another more than %d deep", EXPR_MAX_DEPTH);
	formula->fault = used->value.fault;
	if (formula == &node->value) {
		node->height = MAX(node->height, used->height + 1);
		node->wildcard = node->wildcard ? node->wildcard : used->wildcard;
	}
	return NULL;
}

static struct error *bind_names(struct metric_selection *s, struct node *node,
				struct formula *formula)
{
	TRY(expr_parse(formula->text, &s->arena, &formula->steps));
	formula->bindings = arena_alloc(&s->arena, formula->steps.len * sizeof(struct binding));
	bool has_guard = false;
	vec_for_each(step, &formula->steps)
		has_guard |= step->op == EXPR_HAS_EVENT;

	for (size_t i = 0; i < formula->steps.len && !formula->fault; i++) {
		const struct expr_step *step = &formula->steps.at[i];
		struct binding *binding = &formula->bindings[i];
		if (step->op == EXPR_NAME)
			binding->metric = metric_meant(s, node, formula, step->name);
		if (binding->metric) {
			TRY(bind_metric(s, node, formula, step, binding->metric));
			continue;
		}
		if (!step->name || step->op == EXPR_PARAMETER || step->op == EXPR_CPUID)
			continue;
		binding->event = selection_event(s, step->name, node->entry->pmu);
		binding->is_wildcard = strchr(step->name, '?');
		if (binding->is_wildcard && formula == &node->value)
			node->wildcard = step->name;
		/* A name that has_event() asks about need not exist. */
		for (size_t j = 0; has_guard && j < formula->steps.len; j++)
			binding->is_guarded |=
				formula->steps.at[j].op == EXPR_HAS_EVENT &&
				strcasecmp(formula->steps.at[j].name, step->name) == 0;
		if (node->entry->is_users && !binding->is_guarded && is_unknown(s, binding->event))
			return unknown_name(s, formula, step);
	}
	return NULL;
}

static void resolve_formula(struct metric_selection *s, struct node *node, struct formula *formula,
			    const char *text)
{
	formula->text = text;
	struct error *err = bind_names(s, node, formula);
	if (err)
		formula->fault = describe_fault(s, node, formula, err);
	if (formula->fault)
		vec_deinit(&formula->steps);
	if (formula->fault && node->entry->is_users && !s->users_fault)
		s->users_fault = formula->fault;
}

void node_resolve(struct metric_selection *s, struct node *node)
{
	if (node->state != NODE_UNREAD)
		return;
	node->state = NODE_READING;
	vec_push(&s->path, node);
	resolve_formula(s, node, &node->value, node->entry->formula);
	s->path.len--;
	node->state = NODE_READ;
}

void node_resolve_threshold(struct metric_selection *s, struct node *node)
{
	if (*node->entry->threshold && !node->threshold.text && !node->value.fault)
		resolve_formula(s, node, &node->threshold, node->entry->threshold);
}
