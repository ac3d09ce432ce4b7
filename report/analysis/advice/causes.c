#include "report/analysis/advice/causes.h"

static int compare_savings(const void *left, const void *right)
{
	const struct symptom *a = left, *b = right;
	return COMPARE(b->saved, a->saved) ?: COMPARE(a->walk, b->walk);
}

/* A compiler makes several loops of one, and inlines it in several places. Without the code, all of
 * a function is one loop, and its objects are told apart instead. */
static bool are_one_loop(const struct reference *a, const struct reference *b, bool same_object)
{
	return (a->loop == b->loop && (a->loop->shape.id || same_object)) ||
	       (a->line && b->line && same_object && str_eq(a->line, b->line));
}

static bool nests_in(const struct reference *inner, const struct reference *outer)
{
	return inner->loop->function == outer->loop->function &&
	       (inner->loop == outer->loop ||
		(inner->loop->shape.id && inner->loop->outer.id == outer->loop->shape.id));
}

/* Without allocations all scattered data overlaps, and only a type tells it apart. */
static bool share_data(const struct walk *a, const struct walk *b)
{
	bool known = a->leader->motion != MOTION_SCATTERED || walk_has_blocks(a) ||
		     a->leader->loop->function == b->leader->loop->function;
	if (a->record && b->record)
		return a->record->shape == b->record->shape;
	return known && walks_overlap(a, b);
}

static bool share_cause(const struct walk *a, const struct walk *b, enum scope scope)
{
	return are_one_loop(a->leader, b->leader, a->object == b->object) ||
	       (scope == SCOPE_NEST &&
		(nests_in(a->leader, b->leader) || nests_in(b->leader, a->leader))) ||
	       (scope == SCOPE_DATA && share_data(a, b));
}

symptom_vec take_cause(symptom_vec *symptoms, enum scope scope)
{
	symptom_vec cause = { 0 };
	vec_sort(symptoms, compare_savings);
	vec_push(&cause, symptoms->at[0]);
	vec_drop_first(symptoms, 1);
	for (size_t i = 0; i < cause.len; i++) {
		size_t left = 0;
		vec_for_each(symptom, symptoms) {
			if (share_cause(cause.at[i].walk, symptom->walk, scope))
				vec_push(&cause, *symptom);
			else
				symptoms->at[left++] = *symptom;
		}
		symptoms->len = left;
	}
	vec_sort(&cause, compare_savings);
	return cause;
}
