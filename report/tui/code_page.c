/* The pages of source and of instructions, which are those of `annotate`.
 *
 * A page's scope chooses its functions and the row that the cursor starts on. Its figures leave out
 * the scope's conditions on code, so that a line is seen among its neighbours. */
#include "report/key/caller.h"
#include "report/key/user_line.h"
#include "report/tui/screen.h"
#include "report/view/annotation.h"
#include "report/view/function_choice.h"

bool key_is_place_in_code(const struct key *key)
{
	return key == &keys[KEY_SYM] || key == &user_line_key || key_needs_calls(key);
}

void scope_put_surroundings(const struct filter *scope, struct filter *out)
{
	vec_for_each(condition, &scope->conditions)
		if (!key_is_place_in_code(condition->key))
			vec_push(&out->conditions, *condition);
}

struct linker {
	struct text_page *page;
	const struct result *figures;
	struct rowmap weights; /* of the scope's samples, by the words of their rows */
	const struct symbol *first_function;
	uint64_t most_weight;
	/* Of the line with that weight. */
	const char *path;
	bool has_text;
};

static void weigh(const struct result *chosen, struct rowmap *weights)
{
	const struct dataset *dataset = chosen->dataset;
	bool by_time = result_total(chosen).time;
	rowmap_init(weights, chosen->key_width, 1);
	for (size_t row = 0; row < result_rows(chosen); row++) {
		struct tally tally = result_tally(chosen, row);
		bool counts = dataset_counts_time(dataset,
						  &dataset->events.at[result_event(chosen, row)]);
		*rowmap_at(weights, result_words(chosen, row)) =
			1 + (by_time ? tally.time * counts : tally_cycles(tally) ?: tally.samples);
	}
}

static void add_link(void *context, struct annotation *annotation, const struct code_row *spot,
		     const struct table *table)
{
	struct linker *linker = context;
	struct text_page *page = linker->page;
	uint64_t weight = 0;
	vec_for_each(row, &spot->rows) {
		const uint64_t *own =
			rowmap_get(&linker->weights, result_words(linker->figures, *row));
		weight += own ? *own : 0;
	}
	linker->first_function = linker->first_function ?: annotation->symbol;
	if (annotation->symbol == linker->first_function && weight > linker->most_weight) {
		struct srcline_place place = spot->place;
		linker->most_weight = weight;
		linker->path = place.path ? arena_strdup(&page->document.arena, place.path) : NULL;
		linker->has_text = srcfile_texts_line(&annotation->texts, place.path, place.line);
		page->first_link = page->links.len;
	}
	const uint64_t *site = result_key(linker->figures, spot->rows.at[0], 0);
	struct link link = { table, table->rows,
			     .condition = condition_of_value(&keys[KEY_SYMOFF], site) };
	if (page->kind == PAGE_SOURCE)
		link.condition = condition_of_value(
			&user_line_key,
			&(uint64_t){ user_line_value(linker->figures->dataset, site) });
	vec_push(&page->links, link);
}

static bool has_callers(const struct dataset *dataset)
{
	vec_for_each(event, &dataset->events)
		if (event->columns & BIT(COL_CHAIN))
			return true;
	return false;
}

static struct error *write_listing(const struct app *app, struct linker *linker)
{
	struct text_page *page = linker->page;
	struct document *document = &page->document;
	struct query query = annotation_query(app->dataset);
	if (page->kind == PAGE_SOURCE)
		query.keys[0] = &user_site_key;
	query.filter = &page->scope;
	SCOPED(result_release) struct result *chosen = NULL;
	TRY(aggregate(app->dataset, &query, &chosen));
	SCOPED(u64_vec_deinit) u64_vec functions = { 0 };
	SCOPED(buffer_deinit) struct buffer rest = { 0 };
	TRY(choose_hottest_functions(app->dataset, chosen, &functions, &rest));

	SCOPED(filter_deinit) struct filter around = { 0 };
	scope_put_surroundings(&page->scope, &around);
	query.filter = around.conditions.len ? &around : NULL;
	SCOPED(result_release) struct result *wider = NULL;
	if (around.conditions.len < page->scope.conditions.len)
		TRY(aggregate(app->dataset, &query, &wider));
	linker->figures = wider ?: chosen;
	weigh(chosen, &linker->weights);
	view_put_code(app, linker->figures, &functions,
		      &(struct code_listing){ page->kind == PAGE_SOURCE, add_link, linker },
		      document);
	rowmap_deinit(&linker->weights);

	struct table *legend = *vec_last(&document->tables);
	if (page->kind == PAGE_SOURCE && has_callers(app->dataset))
		table_add_remark(document, legend,
				 "A line's figures include the libraries that it calls.");
	if (rest.len)
		table_add_remark(
			document, legend,
			"Only the hottest functions are shown: zoom in by sym for another.");
	return NULL;
}

struct error *write_code(const struct app *app, struct text_page *page, struct buffer *message)
{
	struct linker linker = { .page = page };
	TRY(write_listing(app, &linker));
	if (page->kind == PAGE_SOURCE && !linker.has_text) {
		if (linker.path)
			buffer_printf(message, "Cannot read %s: see i, and --source-map",
				      path_base(linker.path));
		else
			buffer_puts(message,
				    "No source line is known: that needs debug information (-g)");
		page->document.tables.len = page->links.len = page->first_link = 0;
		page->kind = PAGE_INSTRUCTIONS;
		TRY(write_listing(app, &(struct linker){ .page = page }));
	}
	page->caption = arena_printf(&page->document.arena, "%s, with %s%s",
				     page->kind == PAGE_SOURCE ? "Source" : "Instructions",
				     page->subject ? "only the samples of " : "all samples",
				     page->subject ?: "");
	return NULL;
}
