/* The histogram as a tree, for people: --hierarchy nests the keys, and -g puts callers below rows.
 */
#include "report/app/selection.h"
#include "report/provenance/provenance.h"
#include "report/view/view.h"

/* Callers are shown while they are among a row's first few, or have this share of the event. */
enum { FIRST_CALLERS = 3, FRAMES_SHOWN = 6 };
#define CALLER_PERCENT 0.5

#define NO_ROW UINT32_MAX

/* Each depth groups by one key more than the one above. It is a result of its own, so percentiles
 * and shares are exact at all of them. */
struct depth {
	struct result *result;
	uint32_t *first_child;	/* by row of the depth above */
	uint32_t *next_sibling; /* by row */
};

struct tree {
	struct depth depths[QUERY_MOST_KEYS];
	size_t deepest;
};

struct node {
	uint32_t depth, row;
};

/* One event's table. */
struct nested {
	const struct app *app;
	const struct tree *tree;
	struct table *table;
	const struct field *fields[MOST_FIELDS];
	size_t field_count;
	struct node *nodes; /* by row of the table */
	bool hid_callers;
};

static void release_tree(void *context)
{
	struct tree *tree = context;
	for (struct depth *depth = tree->depths; depth <= tree->depths + tree->deepest; depth++) {
		result_destroy(depth->result);
		free(depth->first_child);
		free(depth->next_sibling);
	}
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

/* Whether the node is a call chain below a row. */
static bool is_chain(const struct nested *nested, struct node node)
{
	const struct query *query = &nested->tree->depths[node.depth].result->query;
	return node.depth && query->keys[query->key_count - 1] == &keys[KEY_CALLERS];
}

/* An interpreter's chains run to thousands of characters. */
static void shorten_chain(struct buffer *line)
{
	size_t frames = 0, cut = 0;
	const char *text = buffer_str(line);
	for (const char *at = text; (at = strstr(at, "<- ")); at++)
		if (frames++ == FRAMES_SHOWN)
			cut = at - text;
	if (frames <= FRAMES_SHOWN + 1)
		return;
	line->len = cut;
	buffer_printf(line, "<- (%zu more)", frames - FRAMES_SHOWN);
}

static struct cell produce(void *context, size_t row, size_t column, struct buffer *scratch)
{
	const struct nested *nested = context;
	struct node node = nested->nodes[row];
	const struct result *result = nested->tree->depths[node.depth].result;
	if (column < nested->field_count)
		return nested->fields[column]->value(nested->fields[column], result, node.row);

	const struct query *query = &result->query;
	size_t first = node.depth ? query->key_count - 1 : 0;
	buffer_fill(scratch, ' ', 3 * node.depth);
	buffer_puts(scratch, is_chain(nested, node) ? "<- " : "");
	for (size_t k = first; k < query->key_count; k++) {
		buffer_puts(scratch, k > first ? "  " : "");
		if (!result_put_label(result, node.row, k, scratch))
			buffer_puts(scratch, "[unknown]");
	}
	if (is_chain(nested, node))
		shorten_chain(scratch);
	return cell_text(buffer_str(scratch));
}

static void add_columns(struct nested *nested, const struct selection *selection, bool tells_kernel,
			bool has_latency, struct document *document, struct table *table)
{
	nested->field_count =
		selection_fields(selection, tells_kernel, has_latency, nested->fields);
	for (size_t i = 0; i < nested->field_count; i++)
		table_add_column(table, NULL, nested->fields[i]->heading, nested->fields[i]->type);
	SCOPED(buffer_deinit) struct buffer heading = { 0 };
	for (size_t k = 0; k < selection->query.key_count; k++)
		buffer_printf(&heading, "%s%s", k ? " / " : "", selection->query.keys[k]->heading);
	table_add_column(table, NULL, arena_strdup(&document->arena, buffer_str(&heading)),
			 COLUMN_TEXT);
}

/* Adds the node and its descendants, unless it is too small. `rank` is among its siblings. */
static void add_node(struct nested *nested, struct node node, size_t rank)
{
	const struct depth *depth = &nested->tree->depths[node.depth];
	double overhead = result_overhead(depth->result, node.row);
	bool is_leaf = node.depth == nested->tree->deepest;
	if (overhead < nested->app->settings->percent_limit)
		return;
	if (is_leaf && is_chain(nested, node) && rank >= FIRST_CALLERS &&
	    overhead < CALLER_PERCENT) {
		nested->hid_callers = true;
		return;
	}
	nested->nodes[nested->table->rows++] = node;
	uint32_t row = is_leaf ? NO_ROW : depth[1].first_child[node.row];
	for (size_t child = 0; row != NO_ROW; row = depth[1].next_sibling[row])
		add_node(nested, (struct node){ node.depth + 1, row }, child++);
}

static void add_event(const struct app *app, const struct selection *selection,
		      const struct tree *tree, size_t index, struct document *document)
{
	const struct event *event = &app->dataset->events.at[index];
	struct event_span span = tree->depths[0].result->spans[index];
	struct table *table = document_add_table(
		document, NULL, provenance_event_title(app->dataset, event, span.total, document));
	size_t most = 0;
	for (size_t depth = 0; depth <= tree->deepest; depth++)
		most += tree->depths[depth].result->spans[index].rows;
	struct nested *nested = table->context = arena_alloc(&document->arena, sizeof(*nested));
	*nested = (struct nested){ app, tree, table,
				   .nodes = arena_alloc(&document->arena,
							most * sizeof(*nested->nodes)) };
	table->produce = produce;
	table->jobs = app->dataset->jobs;
	add_columns(nested, selection, !dataset_joins(app->dataset, event), span.total.weight,
		    document, table);
	for (size_t rank = 0; rank < span.rows; rank++)
		add_node(nested, (struct node){ 0, span.first + rank }, rank);
	if (nested->hid_callers)
		table_add_remark(document, table,
				 "Past a row's first %d call chains, those under %.1f%% are left "
				 "out; --format=csv has all.",
				 FIRST_CALLERS, CALLER_PERCENT);
	provenance_caveats(event, span.total, &document->arena, &table->remarks);
}

struct error *view_nested(struct app *app, const struct selection *selection,
			  struct document *document)
{
	size_t top_keys = app->settings->hierarchy ? 1 : selection->query.key_count - 1;
	struct tree *tree = arena_alloc(&document->arena, sizeof(*tree));
	document_own(document, release_tree, tree);
	struct depth *depths = tree->depths;
	tree->deepest = selection->query.key_count - top_keys;
	TRY(aggregate(app->dataset, &selection->query, &depths[tree->deepest].result));
	for (size_t depth = tree->deepest; depth--;) {
		depths[depth].result =
			result_coarsen(depths[depth + 1].result, 0, top_keys + depth);
		link_rows(depths[depth].result, &depths[depth + 1]);
	}
	TRY(provenance_describe(app, depths[0].result, document));
	provenance_note_gaps(app, depths[tree->deepest].result);
	for (size_t i = 0; i < app->dataset->events.len; i++)
		if (depths[0].result->spans[i].rows)
			add_event(app, selection, tree, i, document);
	return NULL;
}
