/* Works a formula out, and finds which of its parts decided the result. */
#include "base/parse.h"
#include "decode/event/pmu_match.h"
#include "decode/metric/selection.h"

#define MAX_INSTANCES 4096

void selection_use_instance(struct metric_selection *s, unsigned instance)
{
	s->epoch += instance != s->instance;
	s->instance = instance;
}

unsigned node_instances(struct metric_selection *s, const struct node *node)
{
	if (!node->wildcard)
		return 1;
	double known = 1;
	if (strstr(node->wildcard, "hv_24x7")) {
		known = selection_parameter(s, "num_packages");
		if (strstr(node->wildcard, "core=?"))
			known = selection_parameter(s, "num_cores") / known;
	}
	/* Saved output has no topology, but shows how many were counted. */
	unsigned count = known >= 1 ? fmin(known, MAX_INSTANCES) : 1;
	for (; count < MAX_INSTANCES; count++) {
		selection_use_instance(s, count);
		struct event_use *event = selection_event(s, node->wildcard, node->entry->pmu);
		if (selection_read(s, event)->presence == READING_ABSENT)
			break;
	}
	return count;
}

static bool cpuid_matches(struct metric_selection *s, const char *pattern)
{
	uint64_t wanted, midr;
	if (parse_u64(pattern, &wanted) && parse_u64(s->catalog->cpuid, &midr))
		return midr_matches(wanted, midr);
	return pmu_identifier_matches(selection_text(s, "%s(-[0-9A-Fa-f]+)?", pattern),
				      s->catalog->cpuid);
}

static double has_event(struct metric_selection *s, struct binding *binding)
{
	const struct event_name *name = &binding->event->name;
	if (!s->set)
		return s->probe ? s->probe(s->probe_context, name->text) : NAN;
	const struct reading *reading = selection_read(s, binding->event);
	if (reading->presence != READING_ABSENT)
		return reading->presence == READING_PRESENT;
	if (!name->entry)
		binding->note = selection_text(
			s, "%s is not among the counts, and is taken not to exist", name->text);
	return name->entry != NULL;
}

static double source_count(struct metric_selection *s, struct binding *binding)
{
	const struct reading *reading = selection_read(s, binding->event);
	if (range_is_missing(reading->value)) {
		binding->note = reading->note;
		return NAN;
	}
	double count =
		isnan(reading->sources) ? selection_parameter(s, "source_count") : reading->sources;
	if (isnan(count))
		binding->note =
			selection_text(s,
				       "the number of PMUs summed into %s is not known: give "
				       "--param source_count=VALUE",
				       binding->event->name.text);
	return count;
}

/* How many counters of each PMU instance are in a count. An uncore PMU has one on every die. */
static double counters_per_source(const struct metric_selection *s, const struct event_name *name)
{
	if (!s->set || !str_starts(name->entry ? name->entry->pmu : name->home, "uncore_"))
		return NAN;
	if (*s->set->place)
		return str_starts(s->set->place, "CPU") ? 1 : NAN;
	return strstr(name->terms, CPU_TERM) ? NAN : selection_parameter(s, "num_dies");
}

static double aggregated(struct metric_selection *s, struct binding *binding)
{
	const struct event_name *name = &binding->event->name;
	double count = selection_parameter(s, "aggr_nr"), each = counters_per_source(s, name);
	if (isnan(count) && !isnan(each))
		count = source_count(s, binding) * each;
	if (isnan(count) && !range_is_missing(selection_read(s, binding->event)->value))
		binding->note =
			selection_text(s,
				       "the number of counters summed into %s is not known: "
				       "give --param aggr_nr=VALUE",
				       name->text);
	else if (isnan(count))
		binding->note = binding->event->reading.note;
	return count;
}

static struct range compute_leaf(struct metric_selection *s, const struct expr_step *step,
				 struct binding *binding)
{
	double value = step->number;
	switch (step->op) {
	case EXPR_NAME:
		if (binding->metric)
			return formula_compute(s, binding->metric, &binding->metric->value);
		binding->note = selection_read(s, binding->event)->note;
		return binding->event->reading.value;
	case EXPR_PARAMETER:
		value = selection_parameter(s, step->name);
		if (isnan(value))
			binding->note = selection_text(s, "#%s is not known: give --param %s=VALUE",
						       step->name, step->name);
		return range_of(value);
	case EXPR_SOURCE_COUNT:
		return range_of(source_count(s, binding));
	case EXPR_AGGREGATED:
		return range_of(aggregated(s, binding));
	case EXPR_HAS_EVENT:
		return range_of(has_event(s, binding));
	case EXPR_CPUID:
		if (*s->catalog->cpuid)
			return range_of(cpuid_matches(s, step->name));
		binding->note = "the CPU is not known: give --cpuid";
		return RANGE_MISSING;
	default:
		binding->note = isnan(value) ? "the formula gives NaN here" : NULL;
		return range_of(value);
	}
}

static bool is_literal_zero(const struct formula *formula, size_t index)
{
	return formula->steps.at[index].op == EXPR_NUMBER && formula->steps.at[index].number == 0;
}

/* Parts that make up their whole exactly must not leave a remainder of -1e-17. */
static bool is_rounding_error(struct range rest, double whole)
{
	return rest.low == rest.high && whole != trunc(whole) &&
	       fabs(rest.low) < 1e-14 * fabs(whole);
}

static struct range compute_operator(struct metric_selection *s, const struct formula *formula,
				     const struct expr_step *step, struct binding *binding)
{
	/* "0 * slots" is there only to have the event counted. */
	if (step->op == EXPR_MULTIPLY && (is_literal_zero(formula, step->operands[0]) ||
					  is_literal_zero(formula, step->operands[1])))
		return range_of(0);
	struct range operands[3] = { 0 };
	bool is_complete = true;
	for (unsigned i = 0; i < step->arity; i++) {
		operands[i] = formula->bindings[step->operands[i]].value;
		is_complete &= !range_is_missing(operands[i]);
	}
	struct range result = range_apply(step->op, operands);
	if (step->op == EXPR_SUBTRACT && is_rounding_error(result, operands[0].low))
		return range_of(0);
	if (result.low == INFINITY || result.high == -INFINITY) {
		binding->note = "a value is too large to compute";
		return RANGE_MISSING;
	}
	if (is_complete && range_is_missing(result)) {
		const struct expr_step *divisor = &formula->steps.at[step->operands[1]];
		size_t len = divisor->end - divisor->start;
		binding->note =
			selection_text(s, "division by zero: %.*s%s is 0", (int)MIN(len, 60),
				       formula->text + divisor->start, len > 60 ? "..." : "");
	}
	return result;
}

struct range formula_compute(struct metric_selection *s, struct node *node, struct formula *formula)
{
	if (!formula->steps.len)
		return RANGE_MISSING;
	for (size_t i = 0; formula->computed_in != s->epoch && i < formula->steps.len; i++) {
		const struct expr_step *step = &formula->steps.at[i];
		struct binding *binding = &formula->bindings[i];
		if (binding->is_wildcard)
			binding->event = selection_event(s, step->name, node->entry->pmu);
		binding->note = NULL;
		binding->value = step->arity ? compute_operator(s, formula, step, binding)
					     : compute_leaf(s, step, binding);
	}
	formula->computed_in = s->epoch;
	return formula->bindings[formula->steps.len - 1].value;
}

static bool operand_matters(const struct metric_selection *s, const struct formula *formula,
			    size_t index, unsigned which)
{
	const struct expr_step *step = &formula->steps.at[index];
	struct range result = formula->bindings[index].value;
	struct range operand = formula->bindings[step->operands[which]].value;
	if (step->op == EXPR_IF && which != 1) {
		struct range condition = formula->bindings[step->operands[1]].value;
		if (which == 0 ? range_is_zero(condition) : range_is_true(condition))
			return false;
		if (s->set && range_is_missing(condition))
			return false;
	}
	if (!s->set)
		return true;
	if (range_is_missing(result) || range_is_missing(operand))
		return range_is_missing(result) && range_is_missing(operand);
	if (step->op != EXPR_MULTIPLY)
		return true;
	/* Times 0, it makes no difference what a latency was. Of two zeros, one has to count. */
	return !range_is_zero(formula->bindings[step->operands[!which]].value) ||
	       (which == 0 && range_is_zero(operand));
}

void formula_visit(struct metric_selection *s, struct formula *formula, step_visitor *visit,
		   void *context)
{
	size_t len = formula->steps.len;
	if (!len || formula->visited_in == s->visit)
		return;
	formula->visited_in = s->visit;
	formula->bindings[len - 1].matters = true;
	for (size_t i = len; i--;) {
		const struct expr_step *step = &formula->steps.at[i];
		for (unsigned which = 0; which < step->arity; which++)
			formula->bindings[step->operands[which]].matters =
				formula->bindings[i].matters &&
				operand_matters(s, formula, i, which);
	}
	for (size_t i = 0; i < len; i++) {
		const struct binding *binding = &formula->bindings[i];
		if (binding->matters && binding->metric)
			formula_visit(s, &binding->metric->value, visit, context);
		if (binding->matters)
			visit(context, &formula->steps.at[i], binding);
	}
}
