/* What to change: the findings, costliest first, what could not be examined, and what is left. */
#include "decode/name/demangle.h"
#include "report/analysis/advice.h"
#include "report/provenance/provenance.h"
#include "report/view/gaps.h"
#include "report/view/view.h"

#define LEAST_SHOWN 0.05 /* percent: less would read as 0.0 */

static void add_rows(const struct advice *advice, struct document *document)
{
	struct table *table = document_add_table(document, "rows", NULL);
	static const struct table_column columns[] = {
		{ "kind", NULL, COLUMN_TEXT },	   { "sym", NULL, COLUMN_TEXT },
		{ "object", NULL, COLUMN_TEXT },   { "share", NULL, COLUMN_PERCENT },
		{ "evidence", NULL, COLUMN_TEXT }, { "advice", NULL, COLUMN_TEXT },
		{ "srcline", NULL, COLUMN_TEXT },  { "samples", NULL, COLUMN_INTEGER },
		{ "symoff", NULL, COLUMN_TEXT },   { "symline", NULL, COLUMN_TEXT },
		{ "source", NULL, COLUMN_TEXT },
	};
	table_add_columns(table, columns, ARRAY_LEN(columns));
	vec_for_each(finding, &advice->findings)
		table_add_row(
			document, table,
			(struct cell[]){ cell_text(finding_name(finding->kind)),
					 cell_text(finding->sym), cell_text(finding->object),
					 cell_number(finding->share), cell_text(finding->evidence),
					 cell_text(finding_remedy(finding->kind)),
					 cell_text(finding->srcline),
					 cell_integer(finding->tally.samples),
					 cell_text(finding->symoff), cell_text(finding->symline),
					 provenance_source(document) });
}

static void put_place(const struct finding *finding, struct buffer *out)
{
	demangle_abridge(finding->sym ?: finding->symoff ?: "an unknown function", out);
	const char *line = finding->symline ?: finding->srcline;
	if (line)
		buffer_printf(out, " at %s", line);
	if (finding->srcline && !str_eq(finding->srcline, line))
		buffer_printf(out, " (inlined from %s)", finding->srcline);
	buffer_puts(out, ", on ");
	demangle_abridge(finding->object ?: "unknown data", out);
}

static void add_entry(const struct advice *advice, const struct finding *finding,
		      struct document *document)
{
	struct table *entry = document_add_table(
		document, NULL,
		arena_printf(&document->arena, "%td. %s: %.1f%% of the %s",
			     finding - advice->findings.at + 1, finding_name(finding->kind),
			     finding->share, scope_basis(&advice->scope)));
	entry->tone = TONE_ALERT;
	SCOPED(buffer_deinit) struct buffer place = { 0 };
	put_place(finding, &place);
	table_add_remark(document, entry, "Where: %s", buffer_str(&place));
	table_add_remark(document, entry, "Why: %s", finding->evidence);
	table_add_remark(document, entry, "Try: %s", finding_remedy(finding->kind));
}

/* Adds a table for scripts, and returns the same as a list for people. */
static const char *add_parts(const struct advice *advice, const struct remainder_parts *parts,
			     const char *name, const char *key, struct document *document)
{
	struct table *table = document_add_table(document, name, NULL);
	table_add_column(table, key, NULL, COLUMN_TEXT);
	table_add_column(table, "share", NULL, COLUMN_PERCENT);
	SCOPED(buffer_deinit) struct buffer list = { 0 };
	vec_for_each(part, parts) {
		double share = scope_share_of_cost(&advice->scope, part->cost);
		table_add_row(document, table,
			      (struct cell[]){ cell_text(part->name), cell_number(share) });
		if (list.len && share < LEAST_SHOWN)
			continue;
		buffer_puts(&list, list.len ? ", " : "");
		demangle_abridge(part->name ?: "[unknown]", &list);
		buffer_printf(&list, " %.1f%%", share);
	}
	return arena_strdup(&document->arena, buffer_str(&list));
}

static void add_remainder(const struct app *app, const struct advice *advice,
			  struct document *document)
{
	double share = advice_unexplained(advice);
	struct table *table = document_add_table(document, "unexplained", NULL);
	table_add_column(table, "share", NULL, COLUMN_PERCENT);
	table_add_row(document, table, (struct cell[]){ cell_number(share) });
	const char *functions = add_parts(advice, &advice->remaining_functions,
					  "unexplained_functions", "sym", document);
	const char *objects = add_parts(advice, &advice->remaining_objects, "unexplained_objects",
					"object", document);
	if (!advice->scope.total.samples)
		return;
	table->title = arena_printf(&document->arena, "Unexplained: %.1f%% of the %s", share,
				    scope_basis(&advice->scope));
	if (share >= LEAST_SHOWN) {
		table_add_remark(document, table, "Functions: %s", functions);
		table_add_remark(document, table, "Data: %s", objects);
	}
	if (app->settings->format == FORMAT_CSV && share >= LEAST_SHOWN)
		notes_add(app->notes, "%s; functions: %s; data: %s", table->title, functions,
			  objects);
}

void view_put_advice(const struct app *app, const struct advice *advice, struct document *document)
{
	add_rows(advice, document);
	vec_for_each(finding, &advice->findings)
		add_entry(advice, finding, document);
	if (!advice->findings.len)
		table_add_remark(document, document_add_table(document, NULL, NULL), "%s",
				 advice_describe_none(advice, &document->arena));
	gaps_add_table(app, &advice->scope, document);
	add_remainder(app, advice, document);
}

static struct error *run(struct app *app)
{
	TRY(app_open(app));
	SCOPED(advice_deinit)
	struct advice advice = { .percent_limit = app->settings->percent_limit };
	TRY(advice_make(app->dataset, &advice));
	SCOPED(document_deinit) struct document document = { 0 };
	provenance_describe(app, advice.sharing.totals, &document);
	view_put_advice(app, &advice, &document);
	return app_show(app, &document);
}

const struct view advise_view = {
	.name = "advise",
	.help = "faults that the samples prove, and what to change",
	.options = "format percent-limit",
	.run = run,
};
