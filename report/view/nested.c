/* The histogram as a tree, for people: --hierarchy nests the keys, and -g puts callers below rows.
 */
#include "report/app/selection.h"
#include "report/provenance/provenance.h"
#include "report/query/tree.h"
#include "report/view/view.h"

/* Callers are shown while they are among a row's first few, or have this share of the event. */
enum { FIRST_CALLERS = 3, FRAMES_SHOWN = 6 };
#define CALLER_PERCENT 0.5

struct nested {
	struct dataset *dataset;
	const struct tree *tree;
	const struct key *callers;
	const struct field *fields[MOST_FIELDS];
	size_t field_count;
	struct tree_node *nodes; /* those shown */
};

/* Whether the node is a call chain below a row. */
static bool is_chain(const struct nested *nested, struct tree_node node)
{
	const struct query *query = result_query(nested->tree->results[node.depth]);
	return node.depth && query->keys[query->key_count - 1] == nested->callers;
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
	struct tree_node node = nested->nodes[row];
	const struct result *result = nested->tree->results[node.depth];
	if (column < nested->field_count)
		return nested->fields[column]->value(nested->fields[column], result, node.row);

	const struct query *query = result_query(result);
	size_t first = node.depth ? query->key_count - 1 : 0;
	buffer_fill(scratch, ' ', 3 * node.depth);
	buffer_puts(scratch, is_chain(nested, node) ? "<- " : "");
	for (size_t k = first; k < query->key_count; k++) {
		buffer_puts(scratch, k > first ? "  " : "");
		if (!key_put_label(query->keys[k], nested->dataset, result_key(result, node.row, k),
				   scratch))
			buffer_puts(scratch, "[unknown]");
	}
	if (is_chain(nested, node))
		shorten_chain(scratch);
	return cell_text(buffer_str(scratch));
}

static void add_columns(struct nested *nested, const struct selection *selection, bool has_latency,
			struct document *document, struct table *table)
{
	nested->field_count = selection_fields(selection, has_latency, nested->fields);
	for (size_t i = 0; i < nested->field_count; i++)
		table_add_column(table, NULL, nested->fields[i]->heading, nested->fields[i]->type);
	SCOPED(buffer_deinit) struct buffer heading = { 0 };
	for (size_t k = 0; k < selection->query.key_count; k++)
		buffer_printf(&heading, "%s%s", k ? " / " : "", selection->query.keys[k]->heading);
	table_add_column(table, NULL, arena_strdup(&document->arena, buffer_str(&heading)),
			 COLUMN_TEXT);
}

static void add_event(const struct app *app, const struct selection *selection,
		      const struct tree *tree, size_t index, struct document *document)
{
	const struct event *event = &app->dataset->events.at[index];
	struct tally total = result_span(tree->results[0], index).total;
	struct table *table = document_add_table(
		document, NULL, provenance_event_title(app->dataset, event, total, document));
	struct nested *nested = table->context = arena_alloc(&document->arena, sizeof(*nested));
	*nested = (struct nested){ .dataset = app->dataset,
				   .tree = tree,
				   .callers = &keys[KEY_CALLERS],
				   .nodes = arena_alloc(&document->arena,
							tree->nodes.len * sizeof(*nested->nodes)) };
	table->produce = produce;
	table->jobs = app->dataset->jobs;
	add_columns(nested, selection, total.weight, document, table);

	bool hid_callers = false;
	vec_for_each(node, &tree->nodes) {
		const struct result *result = tree->results[node->depth];
		double overhead = tally_overhead(result_tally(result, node->row), total);
		if (result_event(result, node->row) != index ||
		    overhead < app->settings->percent_limit)
			continue;
		if (node->depth + 1 == tree->depth_count && is_chain(nested, *node) &&
		    node->rank >= FIRST_CALLERS && overhead < CALLER_PERCENT)
			hid_callers = true;
		else
			nested->nodes[table->rows++] = *node;
	}
	if (hid_callers)
		table_add_remark(document, table,
				 "Past a row's first %d call chains, those under %.1f%% are left "
				 "out; --format=csv has all.",
				 FIRST_CALLERS, CALLER_PERCENT);
	provenance_add_caveats(event, total, document, table);
}

struct error *view_nested(struct app *app, const struct selection *selection)
{
	size_t keys_given = selection->query.key_count;
	SCOPED(tree_deinit) struct tree tree = { 0 };
	TRY(tree_build(app->dataset, &selection->query,
		       app->settings->hierarchy ? 1 : keys_given - 1, &tree));
	SCOPED(document_deinit) struct document document = { 0 };
	provenance_describe(app, tree.results[0], &document);
	provenance_note_gaps(app, tree.results[tree.depth_count - 1]);
	for (size_t i = 0; i < app->dataset->events.len; i++)
		if (result_span(tree.results[0], i).rows)
			add_event(app, selection, &tree, i, &document);
	return app_show(app, &document);
}
