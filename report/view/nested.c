/* The histogram as a tree, for people: --hierarchy nests the keys, and -g puts calls below rows. */
#include "report/app/selection.h"
#include "report/calls/branches.h"
#include "report/calls/calls.h"
#include "report/provenance/provenance.h"
#include "report/view/listing.h"
#include "report/view/view.h"

enum { FIRST_CALLERS = 3 }; /* that a bare -g shows of even the smallest row */

#define NO_ROW UINT32_MAX
#define BRANCH UINT32_MAX

/* Each depth groups by one key more than the one above. It is a result of its own, so percentiles
 * and shares are exact at all of them. */
struct depth {
	struct result *result;
	struct own_rows own;	/* with --children */
	uint32_t *first_child;	/* by row of the depth above */
	uint32_t *next_sibling; /* by row */
};

struct tree {
	const struct app *app;
	struct depth depths[QUERY_MOST_KEYS];
	size_t deepest;
	bool children;

	struct calls calls;
	call_members *members; /* by row of the deepest; NULL without -g */
	enum call_part part;
	struct branches branches;
	struct result *figures; /* of those lines, by their number */
	size_t *row_of_line;
};

/* A row of a depth, or with the depth BRANCH one of the branches' lines. */
struct node {
	uint32_t depth, row;
};

/* One event's table. */
struct nested {
	struct tree *tree;
	struct shown_field fields[MOST_SHOWN_FIELDS];
	size_t field_count;
	VEC(struct node) nodes; /* by row of the table */
};

static void release_tree(void *context)
{
	struct tree *tree = context;
	for (size_t row = 0; tree->members && row < result_rows(tree->depths[tree->deepest].result);
	     row++)
		vec_deinit(&tree->members[row]);
	free(tree->members);
	for (struct depth *depth = tree->depths; depth <= tree->depths + tree->deepest; depth++) {
		result_destroy(depth->result);
		own_rows_deinit(&depth->own);
		free(depth->first_child);
		free(depth->next_sibling);
	}
	calls_deinit(&tree->calls);
	branches_deinit(&tree->branches);
	result_destroy(tree->figures);
	free(tree->row_of_line);
}

static void link_rows(const struct result *parents, struct depth *depth)
{
	depth->first_child = xcalloc(result_rows(parents), sizeof(uint32_t));
	depth->next_sibling = xcalloc(result_rows(depth->result), sizeof(uint32_t));
	memset(depth->first_child, 0xff, result_rows(parents) * sizeof(uint32_t));
	SCOPED(free_ptr) size_t *parent_of = result_parents(parents, depth->result, 0);
	for (size_t row = result_rows(depth->result); row--;) {
		depth->next_sibling[row] = depth->first_child[parent_of[row]];
		depth->first_child[parent_of[row]] = row;
	}
}

static struct cell produce_branch(const struct nested *nested, size_t index, size_t column,
				  struct buffer *scratch)
{
	const struct tree *tree = nested->tree;
	const struct branch_line *line = &tree->branches.lines.at[index];
	if (column == nested->field_count) {
		buffer_fill(scratch, ' ', 3 * (tree->deepest + 1));
		branches_put_line(&tree->branches, index, scratch);
		return cell_text(buffer_str(scratch));
	}
	const struct field *field = nested->fields[column].field;
	if (line->kind == LINE_CONTINUED || nested->fields[column].own)
		return cell_text("");
	if (field == &all_fields[FIELD_OVERHEAD] && tree->branches.style.shape == CALLS_FRACTAL)
		return cell_number(line->of_parent);
	return field->value(field, tree->figures, tree->row_of_line[index]);
}

static struct cell produce(void *context, size_t row, size_t column, struct buffer *scratch)
{
	const struct nested *nested = context;
	struct node node = nested->nodes.at[row];
	if (node.depth == BRANCH)
		return produce_branch(nested, node.row, column, scratch);
	const struct depth *depth = &nested->tree->depths[node.depth];
	if (column < nested->field_count)
		return shown_field_cell(nested->fields[column], depth->result, &depth->own,
					node.row);

	const struct query *query = &depth->result->query;
	size_t first = node.depth ? query->key_count - 1 : 0;
	buffer_fill(scratch, ' ', (size_t)3 * node.depth);
	buffer_puts(scratch, query->key_count ? "" : "[all]");
	for (size_t k = first; k < query->key_count; k++) {
		buffer_puts(scratch, k > first ? "  " : "");
		if (!result_put_label(depth->result, node.row, k, scratch))
			buffer_puts(scratch, "[unknown]");
	}
	return cell_text(buffer_str(scratch));
}

static void add_columns(struct nested *nested, const struct selection *selection,
			const struct event *event, struct tally total, struct document *document,
			struct table *table)
{
	const struct tree *tree = nested->tree;
	nested->field_count = selection_fields(selection, !dataset_joins(tree->app->dataset, event),
					       total.weight, nested->fields);
	for (size_t i = 0; i < nested->field_count; i++)
		table_add_column(table, NULL, nested->fields[i].heading,
				 nested->fields[i].field->type);
	SCOPED(buffer_deinit) struct buffer heading = { 0 };
	for (size_t k = 0; k < selection->query.key_count; k++)
		buffer_printf(&heading, "%s%s", k ? " / " : "", selection->query.keys[k]->heading);
	if (tree->members)
		buffer_printf(&heading, "%s%s", heading.len ? " / " : "",
			      tree->part >= PART_FROM_MEMBER ? "Callees" : "Callers");
	table_add_column(table, NULL, arena_strdup(&document->arena, buffer_str(&heading)),
			 COLUMN_TEXT);
}

static void count_for_line(void *context, size_t line, size_t stack)
{
	struct tree *tree = context;
	const uint64_t words[] = { result_event(tree->calls.stacks, stack), line };
	result_add(tree->figures, result_group(tree->figures, words), tree->calls.stacks, stack);
}

static void add_branches(struct nested *nested, size_t row)
{
	struct tree *tree = nested->tree;
	const struct result *stacks = tree->calls.stacks;
	struct tally total =
		stacks->spans[result_event(tree->depths[tree->deepest].result, row)].total;
	SCOPED(call_tree_deinit)
	struct call_tree paths = branches_tree(&tree->branches);
	vec_for_each(member, &tree->members[row])
		calls_add_path(
			&tree->calls, *member, tree->part,
			calls_amount(&tree->calls, result_tally(stacks, member->stack), total),
			&paths);
	tree->branches.pruned |= !paths.paths.len;
	size_t line = tree->branches.lines.len;
	branches_add(&tree->branches, &paths, calls_amount(&tree->calls, total, total));
	for (; line < tree->branches.lines.len; line++)
		vec_push(&nested->nodes, (struct node){ BRANCH, line });
}

/* Adds the node and its descendants, unless it is too small. */
static void add_node(struct nested *nested, struct node node)
{
	const struct tree *tree = nested->tree;
	const struct depth *depth = &tree->depths[node.depth];
	if (result_share(depth->result, node.row) < tree->app->settings->percent_limit)
		return;
	vec_push(&nested->nodes, node);
	if (node.depth < tree->deepest)
		for (uint32_t row = depth[1].first_child[node.row]; row != NO_ROW;
		     row = depth[1].next_sibling[row])
			add_node(nested, (struct node){ node.depth + 1, row });
	else if (tree->members)
		add_branches(nested, node.row);
}

static void add_event(struct tree *tree, const struct selection *selection, size_t index,
		      struct document *document)
{
	const struct dataset *dataset = tree->app->dataset;
	const struct event *event = &dataset->events.at[index];
	struct event_span span = tree->depths[0].result->spans[index];
	struct table *table = document_add_table(
		document, NULL, provenance_event_title(dataset, event, span.total, document));
	struct nested *nested = table->context = arena_alloc(&document->arena, sizeof(*nested));
	*nested = (struct nested){ .tree = tree };
	document_own(document, vec_release, &nested->nodes);
	table->produce = produce;
	table->jobs = dataset->jobs;
	add_columns(nested, selection, event, span.total, document, table);
	tree->branches.pruned = tree->branches.cut = false;
	for (size_t row = span.first; row < span.first + span.rows; row++)
		add_node(nested, (struct node){ 0, row });
	table->rows = nested->nodes.len;
	if (tree->children || tree->branches.from_outermost)
		view_explain_callers(tree->app, &tree->calls, index, document, table);
	SCOPED(buffer_deinit) struct buffer legend = { 0 };
	branches_explain(&tree->branches, "the event", &legend);
	if (legend.len)
		table_add_remark(document, table, "%s", buffer_str(&legend));
	provenance_caveats(event, span.total, &document->arena, &table->remarks);
}

static bool names_function(const struct query *query, enum call_grain grain)
{
	for (size_t k = 0; k < query->key_count; k++)
		if (query->keys[k] == &keys[KEY_SYMOFF] ||
		    (query->keys[k] == &keys[KEY_SYM] && grain == GRAIN_FUNCTION))
			return true;
	return false;
}

/* As in perf, a row with children has its callees below it, unless the callee is to come first. */
static void prepare_branches(struct tree *tree, const struct query *query)
{
	static const struct key line_number = { .name = "line" };
	const struct settings *settings = tree->app->settings;
	struct call_style style = settings_call_style(settings);
	bool down = style.order ? style.order == ORDER_CALLER : tree->children;
	bool callees = down && tree->children;
	bool from_row = names_function(query, style.grain) && style.shape < CALLS_FLAT &&
			(callees || !down);
	tree->part = callees	? from_row ? PART_CALLEES : PART_FROM_MEMBER
		     : from_row ? PART_CALLERS
				: PART_WHOLE;
	bool shows_first = !style.given && !tree->children;
	tree->branches = (struct branches){ tree->app->dataset,
					    style,
					    down,
					    from_row,
					    .always = shows_first ? FIRST_CALLERS : 0,
					    .count = count_for_line,
					    .context = tree };
	double least =
		shows_first || style.shape == CALLS_FRACTAL ? 0 : call_style_threshold(&style);
	tree->members = calls_members(&tree->calls, tree->depths[tree->deepest].result,
				      MAX(least, settings->percent_limit));
	tree->figures = result_begin(tree->calls.stacks, 0, &line_number);
}

static void finish_branches(struct tree *tree)
{
	result_end(tree->figures, tree->calls.stacks);
	tree->row_of_line = xcalloc(tree->branches.lines.len, sizeof(*tree->row_of_line));
	for (size_t row = 0; row < result_rows(tree->figures); row++)
		tree->row_of_line[*result_key(tree->figures, row, 0)] = row;
}

static void sum_depth(struct tree *tree, size_t index, size_t key_count)
{
	struct depth *depth = &tree->depths[index];
	if (tree->children) {
		depth->result = calls_rows_with_children(&tree->calls, key_count);
		own_rows_init(&depth->own, calls_own_rows(&tree->calls, key_count), depth->result);
	} else if (!depth->result) {
		depth->result = result_coarsen(
			index < tree->deepest ? depth[1].result : tree->calls.stacks, 0, key_count);
	}
	if (index < tree->deepest)
		link_rows(depth->result, depth + 1);
}

struct error *view_nested(struct app *app, const struct selection *selection,
			  struct document *document)
{
	const struct query *query = &selection->query;
	struct call_style style = settings_call_style(app->settings);
	size_t top_keys = app->settings->hierarchy ? MIN(query->key_count, 1) : query->key_count;
	struct tree *tree = arena_alloc(&document->arena, sizeof(*tree));
	*tree = (struct tree){ app, .deepest = query->key_count - top_keys,
			       .children = selection->children };
	document_own(document, release_tree, tree);
	if (style.shown || tree->children)
		TRY(calls_find(app->dataset, query, tree->children,
			       style.shown && style.grain != GRAIN_FUNCTION, &tree->calls));
	else
		TRY(aggregate(app->dataset, query, &tree->depths[tree->deepest].result));
	for (size_t depth = tree->deepest + 1; depth--;)
		sum_depth(tree, depth, top_keys + depth);
	const struct result *all = tree->calls.stacks ?: tree->depths[tree->deepest].result;
	TRY(provenance_describe(app, all, document));
	provenance_note_gaps(app, all);
	if (!result_rows(tree->depths[0].result))
		provenance_note_no_samples(app);

	if (style.shown)
		prepare_branches(tree, query);
	for (size_t i = 0; i < app->dataset->events.len; i++)
		if (tree->depths[0].result->spans[i].rows)
			add_event(tree, selection, i, document);
	if (style.shown)
		finish_branches(tree);
	return NULL;
}
