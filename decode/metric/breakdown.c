/* Finds which metrics are parts of which, since pmu-events JSON has no key for that.
 *
 * In order of trust: MetricParent; Intel's groups, where tma_X_group holds the parts of tma_X; a
 * remainder (rest = whole - part - part) or a sum (whole = part + part); and the table below. */
#include "base/buffer.h"
#include "base/parse.h"
#include "decode/metric/selection.h"

/* The members of POWER9's cpi_breakdown that no formula in that group places. The first four are
 * where IBM's own cpi-breakdown tool has them. Those of thread_block_stall_cpi are what
 * other_thread_cmpl_stall subtracts from it. other_cpi subtracts none of the last three. */
static const struct {
	const char *part, *whole;
	bool overlaps;
} power9_parts[] = {
	{ "dcache_miss_stall_cpi", "lsu_stall_cpi", false },
	{ "emq_stall_cpi", "lsu_stall_cpi", false },
	{ "dmiss_l2l3_stall_cpi", "dcache_miss_stall_cpi", false },
	{ "dmiss_l3miss_stall_cpi", "dcache_miss_stall_cpi", false },
	{ "exception_stall_cpi", "thread_block_stall_cpi", false },
	{ "flush_any_thread_stall_cpi", "thread_block_stall_cpi", false },
	{ "lsu_flush_next_stall_cpi", "thread_block_stall_cpi", false },
	{ "mtfpscr_stall_cpi", "thread_block_stall_cpi", false },
	{ "nested_tbegin_stall_cpi", "thread_block_stall_cpi", false },
	{ "nested_tend_stall_cpi", "thread_block_stall_cpi", false },
	{ "spec_finish_stall_cpi", "thread_block_stall_cpi", false },
	{ "issue_hold_cpi", "run_cpi", true },
	{ "ntc_fin_cpi", "run_cpi", true },
	{ "run_cyc_cpi", "run_cpi", true },
};

struct addend {
	size_t step;
	int sign;
	const char *divisor; /* the name that it is divided by, or NULL */
	struct node *metric;
};

typedef VEC(struct addend) addend_vec;

static bool is_topdown(const struct node *node)
{
	return str_starts(node->entry->name, "tma_");
}

static void add_context(struct metric_selection *s, struct node *node)
{
	if (node->is_chosen || node->is_context)
		return;
	node_resolve(s, node);
	node->is_context = true;
	vec_push(&s->rows, node);
}

static bool attach(struct metric_selection *s, struct node *part, struct node *whole)
{
	if (!whole || part->parent)
		return false;
	for (const struct node *above = whole; above; above = above->parent)
		if (above == part)
			return false;
	part->parent = whole;
	add_context(s, part);
	add_context(s, whole);
	return true;
}

static bool same_unit(const struct node *a, const struct node *b)
{
	return a->entry->scale == b->entry->scale && str_eq(a->entry->unit, b->entry->unit);
}

static struct node *stated_parent(struct metric_selection *s, const struct node *node)
{
	const struct metric_entry *entry = node->entry;
	if (*entry->parent) {
		struct node *parent = node_find(s, entry->parent, entry->pmu);
		if (!parent && entry->is_users && !s->users_fault)
			s->users_fault =
				selection_text(s, "%s: metric %s: unknown MetricParent '%s'%s",
					       entry->file, entry->name, entry->parent,
					       selection_suggest(s, entry->parent, false));
		return parent;
	}
	SCOPED(str_vec_deinit) str_vec groups = { 0 };
	parse_split(entry->groups, ";", &s->arena, &groups);
	vec_for_each(group, &groups) {
		if (!str_starts(*group, "tma_") || !str_ends(*group, "_group"))
			continue;
		const char *name =
			arena_strndup(&s->arena, *group, strlen(*group) - strlen("_group"));
		struct node *parent = node_find(s, name, entry->pmu);
		if (parent)
			return parent;
	}
	return NULL;
}

/* For each PMU and formula without its spaces and brackets, a metric; a chosen one, if possible. */
struct spellings {
	struct strset texts;
	node_vec nodes;
};

static void list_spellings(const struct metric_selection *s, struct spellings *out)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	for (struct node *node = s->nodes; node->entry; node++) {
		text.len = 0;
		buffer_printf(&text, "%s\n", node->entry->pmu);
		for (const char *at = node->entry->formula; *at; at++)
			if (!strchr(" ()\\", *at))
				buffer_putc(&text, *at);
		size_t id = strset_caseless_id(&out->texts, buffer_str(&text));
		if (id == out->nodes.len)
			vec_push(&out->nodes, node);
		else if (node->is_chosen && !out->nodes.at[id]->is_chosen)
			out->nodes.at[id] = node;
	}
}

/* The metric whose whole formula is this event over this divisor, or NULL. */
static struct node *metric_of_event(const struct spellings *spellings, const struct node *user,
				    const char *event, const char *divisor)
{
	SCOPED(free_ptr)
	char *text =
		xasprintf("%s\n%s%s%s", user->entry->pmu, event, divisor ? "/" : "", divisor ?: "");
	size_t id = strset_caseless_find(&spellings->texts, text);
	return id < spellings->nodes.len ? spellings->nodes.at[id] : NULL;
}

/* Reads a formula as names that are added and subtracted, or fails. */
static bool read_addends(const struct formula *formula, addend_vec *addends)
{
	addend_vec pending = { 0 };
	bool is_sum = formula->steps.len > 0;
	vec_push(&pending, (struct addend){ .step = formula->steps.len - 1, .sign = 1 });
	while (is_sum && pending.len) {
		struct addend left = pending.at[--pending.len], right = left;
		const struct expr_step *step = &formula->steps.at[left.step];
		if (step->op == EXPR_NAME) {
			vec_push(addends, left);
			continue;
		}
		left.step = step->operands[0];
		right.step = step->operands[1];
		if (step->op == EXPR_ADD || step->op == EXPR_SUBTRACT) {
			right.sign *= step->op == EXPR_ADD ? 1 : -1;
			vec_push(&pending, right);
		} else {
			const struct expr_step *divisor = &formula->steps.at[right.step];
			is_sum = step->op == EXPR_DIVIDE && !left.divisor &&
				 divisor->op == EXPR_NAME;
			left.divisor = divisor->name;
		}
		vec_push(&pending, left);
	}
	vec_deinit(&pending);
	return is_sum && addends->len > 1;
}

static bool name_addends(const struct spellings *spellings, const struct node *node,
			 addend_vec *addends)
{
	vec_for_each(addend, addends) {
		addend->metric = addend->divisor ? NULL : node->value.bindings[addend->step].metric;
		if (!addend->metric)
			addend->metric = metric_of_event(spellings, node,
							 node->value.steps.at[addend->step].name,
							 addend->divisor);
		if (!addend->metric || !same_unit(addend->metric, node))
			return false;
	}
	return true;
}

/* Linux adds the stalls on data cache and ERAT misses to this remainder. IBM subtracts them. */
static bool has_wrong_signs(const struct node *node, const addend_vec *addends)
{
	bool adds = false;
	for (size_t i = 1; i < addends->len; i++)
		adds |= addends->at[i].sign > 0;
	return adds && str_eq(node->entry->name, "lsu_other_stall_cpi");
}

static void attach_by_formula(struct metric_selection *s, const struct spellings *spellings,
			      struct node *node)
{
	addend_vec addends = { 0 };
	bool is_sum = read_addends(&node->value, &addends);
	vec_for_each(addend, &addends)
		node->is_remainder |= is_sum && addend->sign < 0;
	if (is_sum && has_wrong_signs(node, &addends))
		node->caveat = "too high by twice dcache_miss_stall_cpi and emq_stall_cpi, which "
			       "the catalogue's formula adds and should subtract";
	if (is_sum && node->is_in_group && !is_topdown(node) &&
	    name_addends(spellings, node, &addends)) {
		struct node *whole = node->is_remainder ? addends.at[0].metric : node;
		vec_for_each(addend, &addends)
			if (!node->is_remainder || addend->sign < 0)
				attach(s, addend->metric, whole);
		attach(s, node, whole);
	}
	vec_deinit(&addends);
}

static void attach_by_table(struct metric_selection *s, struct node *node)
{
	if (!strstr(node->entry->groups, "cpi_breakdown"))
		return;
	for (size_t i = 0; i < ARRAY_LEN(power9_parts); i++)
		if (str_eq(node->entry->name, power9_parts[i].part) &&
		    attach(s, node, node_find(s, power9_parts[i].whole, node->entry->pmu)))
			node->overlaps = power9_parts[i].overlaps;
}

/* Among the parts of a whole, remainders follow what they are left over from. */
static int rank_of(const struct node *node)
{
	return !node->parent ? 0 : node->overlaps ? 2 : node->is_remainder;
}

static void put_in_order(struct metric_selection *s)
{
	struct node *node = NULL;
	for (int rank = 2; rank >= 0; rank--) {
		for (size_t i = s->rows.len; i--;) {
			struct node *row = s->rows.at[i];
			if (rank_of(row) != rank)
				continue;
			struct node **first = row->parent ? &row->parent->first_part : &node;
			row->next_part = *first;
			*first = row;
		}
	}
	for (s->rows.len = 0; node;) {
		vec_push(&s->rows, node);
		struct node *next = node->first_part;
		for (; !next && node; node = node->parent)
			next = node->next_part;
		node = next;
	}
}

void breakdown_arrange(struct metric_selection *s)
{
	/* The rows grow as context is added, and the context has parents too. */
	for (size_t i = 0; i < s->rows.len; i++)
		if (s->rows.at[i]->is_in_group || s->rows.at[i]->is_context)
			attach(s, s->rows.at[i], stated_parent(s, s->rows.at[i]));
	struct spellings spellings = { 0 };
	list_spellings(s, &spellings);
	for (size_t i = 0; i < s->rows.len; i++)
		attach_by_formula(s, &spellings, s->rows.at[i]);
	strset_deinit(&spellings.texts);
	vec_deinit(&spellings.nodes);
	for (size_t i = 0; i < s->rows.len; i++)
		if (s->rows.at[i]->is_in_group)
			attach_by_table(s, s->rows.at[i]);
	put_in_order(s);

	vec_for_each(row, &s->rows) {
		struct node *node = *row, *parent = node->parent;
		if (!parent)
			continue;
		node->depth = parent->depth + 1;
		/* Intel's levels mix slots and cycles, so a quotient of two would mean nothing.
		 */
		node->has_share = !is_topdown(node) && same_unit(node, parent) &&
				  (parent->has_share || !parent->parent);
		parent->has_share |= node->has_share;
	}
}
