/* What must be counted for a selection. */
#include "decode/metric/selection.h"

static void add_event(void *context, const struct expr_step *step, const struct binding *binding)
{
	struct metric_need *need = context;
	if (!binding->event || step->op == EXPR_HAS_EVENT || binding->event->name.is_time)
		return;
	const struct event_name *name = &binding->event->name;
	vec_for_each(event, &need->events)
		if (str_eq(event->text, name->text) && event->is_latency == name->is_latency)
			return;
	vec_push(&need->events, (struct metric_event){ name->text, name->is_latency });
}

void metric_needs(struct metric_selection *selection, metric_need_vec *needs)
{
	selection_use_set(selection, NULL);
	vec_for_each(row, &selection->rows) {
		struct node *node = *row;
		for (unsigned i = 0, count = node_instances(selection, node); i < count; i++) {
			struct metric_need need = { .metric = node->entry };
			selection_use_instance(selection, i);
			formula_compute(selection, node, &node->value);
			formula_compute(selection, node, &node->threshold);
			selection->visit++;
			formula_visit(selection, &node->value, add_event, &need);
			formula_visit(selection, &node->threshold, add_event, &need);
			vec_push(needs, need);
		}
	}
}

void metric_need_vec_deinit(metric_need_vec *needs)
{
	vec_for_each(need, needs)
		vec_deinit(&need->events);
	vec_deinit(needs);
}
