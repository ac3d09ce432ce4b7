#include "report/view/view.h"

#include "decode/level/data_src.h"
#include "report/analysis/gaps.h"
#include "report/analysis/pool_hint.h"
#include "report/provenance/provenance.h"

struct error *view_run(const struct view *view, struct app *app)
{
	SCOPED(document_deinit) struct document document = { 0 };
	TRY(view->run(app, &document));
	return document.facts.len ? app_show(app, &document) : NULL;
}

static void release_result(void *result)
{
	result_destroy(result);
}

struct error *view_query(struct app *app, const struct query *query, struct document *document,
			 const struct result **out)
{
	struct result *result;
	TRY(aggregate(app->dataset, query, &result));
	document_own(document, release_result, result);
	*out = result;
	return provenance_describe(app, result, document);
}

const char *view_level_name(const struct event *event, uint64_t place, struct arena *arena)
{
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	place_put_name(place, &name);
	if (event_has(event, CAP_PREFETCH_MARKS) && place_level(place) == LEVEL_LFB)
		buffer_puts(&name, " (prefetched)");
	return arena_strdup(arena, buffer_str(&name));
}

struct error *view_put_pool_hint(const struct app *app, struct document *document)
{
	const char *hint;
	TRY(pool_hint_find(app->dataset, &document->arena, &hint));
	if (hint && app->settings->format == FORMAT_TABLE)
		table_add_remark(document, document_add_table(document, NULL, NULL), "%s", hint);
	else if (hint)
		notes_add(app->notes, "%s", hint);
	return NULL;
}

void view_put_gaps(const struct app *app, const struct gaps *gaps, struct document *document)
{
	struct table *table = document_add_table(document, "not_evaluated", NULL);
	table_add_column(table, "kind", NULL, COLUMN_TEXT);
	table_add_column(table, "reason", NULL, COLUMN_TEXT);
	table_add_column(table, "share", NULL, COLUMN_PERCENT);
	vec_for_each(gap, &gaps->list) {
		const char *text = gaps_describe(gaps, gap, &document->arena);
		if (gap->rule)
			table_add_row(document, table,
				      (struct cell[]){ cell_text(gap->rule), cell_text(gap->reason),
						       cell_number(gap->share) });
		if (!text)
			continue;
		table_add_remark(document, table, "%s", text);
		if (app->settings->format == FORMAT_CSV ||
		    (app->settings->format != FORMAT_TABLE && !gap->rule))
			notes_add(app->notes, "%s", text);
	}
}
