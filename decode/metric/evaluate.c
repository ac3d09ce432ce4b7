/* Turns computed formulas into results: a status, a verdict, a share, and the reasons for them. */
#include "base/buffer.h"
#include "decode/metric/selection.h"

#define MAX_REASONS 4
/* How far a share may leave 0 to 1 by rounding, and by counters that start a little apart. */
#define SHARE_SLACK 0.001

struct evidence {
	str_vec reasons;
	double coverage;
	bool has_default, is_partial;
	const struct node *impossible; /* the first impossible share that it comes from, or NULL */
};

static bool is_no_share(struct range share)
{
	return share.high < -SHARE_SLACK || share.low > 1 + SHARE_SLACK;
}

static bool is_impossible(const struct node *node, struct range value)
{
	const struct metric_entry *entry = node->entry;
	double scale = entry->scale / 100;
	return (*entry->unit == '%' || str_starts(entry->unit, "percent")) && scale > 0 &&
	       is_no_share((struct range){ value.low * scale, value.high * scale });
}

static void find_impossible(void *context, const struct expr_step *step UNUSED,
			    const struct binding *binding)
{
	const struct node **found = context;
	if (!*found && binding->metric && is_impossible(binding->metric, binding->value))
		*found = binding->metric;
}

static void gather(void *context, const struct expr_step *step, const struct binding *binding)
{
	struct evidence *evidence = context;
	find_impossible(&evidence->impossible, step, binding);
	if (binding->event && step->op == EXPR_NAME) {
		evidence->coverage = fmin(evidence->coverage, binding->event->reading.coverage);
		evidence->has_default |= binding->event->reading.is_default;
		evidence->is_partial |= binding->event->reading.is_partial;
	}
	if (!binding->note)
		return;
	vec_for_each(reason, &evidence->reasons)
		if (str_eq(*reason, binding->note))
			return;
	/* What the user can supply comes first, so that it is never among those left out. */
	vec_push(&evidence->reasons, binding->note);
	if (step->op == EXPR_PARAMETER) {
		const char **reasons = evidence->reasons.at;
		memmove(reasons + 1, reasons, (evidence->reasons.len - 1) * sizeof(*reasons));
		reasons[0] = binding->note;
	}
}

static void add_clause(struct buffer *note, const char *text)
{
	if (text)
		buffer_printf(note, "%s%s", note->len ? "; " : "", text);
}

static const char *explain(struct metric_selection *s, const struct node *node,
			   const struct metric_result *result, const str_vec *reasons,
			   const char *doubt)
{
	SCOPED(buffer_deinit) struct buffer note = { 0 };
	add_clause(&note, node->value.fault);
	add_clause(&note, doubt);
	for (size_t i = 0; i < MIN(reasons->len, MAX_REASONS); i++)
		add_clause(&note, reasons->at[i]);
	if (reasons->len > MAX_REASONS)
		buffer_printf(&note, "; and %zu more", reasons->len - MAX_REASONS);
	if (node->is_remainder && result->value_max < 0)
		add_clause(&note, result->coverage < 1
					  ? "negative: the parts exceed the whole, as multiplexed "
					    "events are counted at different times"
					  : "negative: the parts exceed the whole, so they overlap "
					    "or were counted at different times");
	if (node->overlaps && result->status != METRIC_MISSING)
		add_clause(&note, "overlaps the other parts");
	if (result->status != METRIC_MISSING)
		add_clause(&note, node->caveat);
	add_clause(&note, node->threshold.fault);
	return strset_keep(&s->texts, buffer_str(&note));
}

static double share_of(struct metric_selection *s, struct node *node, struct range value)
{
	if (!node->has_share)
		return NAN;
	struct node *root = node;
	while (root->parent)
		root = root->parent;
	struct range whole = formula_compute(s, root, &root->value);
	bool is_exact = value.low == value.high && whole.low == whole.high;
	return is_exact && whole.low != 0 ? value.low / whole.low : NAN;
}

static const char *name_of(struct metric_selection *s, const struct node *node)
{
	const char *name = node->entry->name;
	return node->wildcard ? selection_text(s, "%s_%u", name, s->instance) : name;
}

/* Linux writes "A if has_event(E) else 0" where it means that there is no value without E. Returns
 * E if the computed formula has come to that 0. */
static const struct event_use *lacking_event(const struct node *node)
{
	const struct formula *formula = &node->value;
	if (node->entry->is_users || !formula->steps.len)
		return NULL;
	const struct expr_step *steps = formula->steps.at, *step = vec_last(&formula->steps);
	const struct event_use *event = NULL;
	for (; step->op == EXPR_IF; step = &steps[step->operands[2]]) {
		size_t condition = step->operands[1];
		if (!range_is_zero(formula->bindings[condition].value))
			return NULL;
		event = steps[condition].op == EXPR_HAS_EVENT ? formula->bindings[condition].event
							      : NULL;
	}
	return step->op == EXPR_NUMBER && step->number == 0 ? event : NULL;
}

/* Withholds the verdict where an impossible share would decide it. Returns why, or NULL. `cause`
 * is one that the value comes from. */
static const char *doubt(struct metric_selection *s, struct node *node, struct range value,
			 const struct node *cause, struct metric_result *result)
{
	const char *why = NULL;
	/* A remainder has its own note. */
	bool is_odd_part = is_no_share(range_of(result->share)) && !node->overlaps &&
			   !(node->is_remainder && result->share < 0);
	if (is_impossible(node, value) || is_odd_part)
		why = selection_text(
			s, "this cannot be right, as a share lies between 0 and 100%%: %s",
			result->coverage < 1
				? "its events were counted at different times"
				: "the formula or its parameters do not fit these counts");
	else if (cause && result->status != METRIC_MISSING)
		why = selection_text(
			s, "this cannot be right, as it comes from %s, which is outside 0 to 100%%",
			cause->entry->name);
	result->is_impossible = why != NULL;
	if (!why && result->verdict != VERDICT_NONE) {
		s->visit++;
		formula_visit(s, &node->threshold, find_impossible, &cause);
		if (cause)
			why = selection_text(
				s, "no verdict, as its threshold uses %s, which cannot be right",
				cause->entry->name);
	}
	if (why)
		result->verdict = VERDICT_NONE;
	return why;
}

static struct metric_result evaluate(struct metric_selection *s, struct node *node)
{
	selection_use_group(s, node->entry->name);
	struct range value = formula_compute(s, node, &node->value);
	struct range threshold = formula_compute(s, node, &node->threshold);
	struct evidence evidence = { .coverage = NAN };
	s->visit++;
	const struct event_use *lacking = lacking_event(node);
	if (lacking) {
		value = threshold = RANGE_MISSING;
		vec_push(&evidence.reasons, lacking->reading.note);
	} else {
		formula_visit(s, &node->value, gather, &evidence);
	}

	struct metric_result result = {
		.metric = node->entry,
		.name = name_of(s, node),
		.status = METRIC_MISSING,
		.value = NAN,
		.value_max = NAN,
		.verdict = range_is_true(threshold)   ? VERDICT_FLAGGED
			   : range_is_zero(threshold) ? VERDICT_FINE
						      : VERDICT_NONE,
		.coverage = evidence.coverage,
		.depth = node->depth,
		.parent = node->parent ? name_of(s, node->parent) : "",
		.share = share_of(s, node, value),
		.is_context = node->is_context,
	};
	/* Adding 0 turns -0 into 0. */
	double low = value.low * node->entry->scale + 0.0;
	double high = value.high * node->entry->scale + 0.0;
	if (isfinite(low) && isfinite(high)) {
		result.value = fmin(low, high);
		result.value_max = fmax(low, high);
		result.status = low != high	       ? METRIC_BOUNDED
				: evidence.has_default ? METRIC_DEFAULT
						       : METRIC_OK;
	}
	if (evidence.is_partial && result.status != METRIC_MISSING) {
		result.status = METRIC_PARTIAL;
		result.verdict = VERDICT_NONE;
	}
	const char *why = doubt(s, node, value, evidence.impossible, &result);
	result.note = explain(s, node, &result, &evidence.reasons, why);
	vec_deinit(&evidence.reasons);
	return result;
}

void metric_evaluate(struct metric_selection *selection, const struct count_set *set,
		     metric_result_vec *results)
{
	results->len = 0;
	selection_use_set(selection, set);
	vec_for_each(row, &selection->rows)
		for (unsigned i = 0, count = node_instances(selection, *row); i < count; i++) {
			selection_use_instance(selection, i);
			vec_push(results, evaluate(selection, *row));
		}
}
