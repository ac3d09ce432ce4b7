/* What to change: the findings, the greatest gain first, what could not be examined, and what is
 * left. */
#include "decode/name/demangle.h"
#include "report/analysis/advice/advice.h"
#include "report/provenance/provenance.h"
#include "report/view/view.h"

#define LEAST_SHOWN 0.05 /* percent: less would read as 0.0 */

static void put_findings(const struct advice *advice, struct document *document)
{
	struct table *table = document_add_table(document, "rows", NULL);
	static const struct table_column columns[] = {
		{ "kind", NULL, COLUMN_TEXT },	   { "sym", NULL, COLUMN_TEXT },
		{ "object", NULL, COLUMN_TEXT },   { "share", NULL, COLUMN_PERCENT },
		{ "evidence", NULL, COLUMN_TEXT }, { "advice", NULL, COLUMN_TEXT },
		{ "srcline", NULL, COLUMN_TEXT },  { "samples", NULL, COLUMN_INTEGER },
		{ "symoff", NULL, COLUMN_TEXT },   { "symline", NULL, COLUMN_TEXT },
		{ "source", NULL, COLUMN_TEXT },   { "gain", NULL, COLUMN_PERCENT },
		{ "speed_up", NULL, COLUMN_TEXT }, { "data", NULL, COLUMN_TEXT },
	};
	table_add_columns(table, columns, ARRAY_LEN(columns));
	vec_for_each(finding, &advice->findings.list)
		table_add_row(
			document, table,
			(struct cell[]){
				cell_text(rules[finding->rule]->name), cell_text(finding->sym),
				cell_text(object_of_data(advice->findings.dataset, finding->data)),
				cell_number(finding->share), cell_text(finding->evidence),
				cell_text(finding->remedy), cell_text(finding->srcline),
				cell_integer(finding->samples), cell_text(finding->symoff),
				cell_text(finding->symline), provenance_source(document),
				cell_number(finding->gain),
				cell_text(finding_speed_up(finding, &document->arena)),
				cell_text(finding->data) });
}

static void put_place(const struct finding *finding, struct buffer *out)
{
	demangle_abridge(finding->sym ?: finding->symoff ?: "an unknown function", out);
	const char *line = finding->user_line ?: finding->srcline;
	if (line)
		buffer_printf(out, " at %s", line);
	if (finding->srcline && !str_eq(finding->srcline, line))
		buffer_printf(out, " (inlined from %s)", finding->srcline);
	buffer_puts(out, ", on ");
	demangle_abridge(finding->data ?: "unknown data", out);
}

static void add_entry(const struct advice *advice, const struct finding *finding,
		      struct document *document)
{
	const char *speed_up = finding_speed_up(finding, &document->arena);
	struct table *entry = document_add_table(
		document, NULL,
		arena_printf(&document->arena, "%td. %s: %.1f%% of the %s%s%s",
			     finding - advice->findings.list.at + 1, rules[finding->rule]->name,
			     finding->share,
			     cost_name(advice->findings.dataset, advice->findings.total),
			     speed_up ? ". Mended, the run should be " : "", speed_up ?: ""));
	entry->tone = TONE_ALERT;
	SCOPED(buffer_deinit) struct buffer place = { 0 };
	put_place(finding, &place);
	table_add_remark(document, entry, "Where: %s", buffer_str(&place));
	table_add_remark(document, entry, "Why: %s", finding->evidence);
	table_add_remark(document, entry, "Try: %s", finding->remedy);
}

/* Adds a table for scripts, and returns the same as a list for people. */
static const char *add_parts(const struct advice *advice, const struct unexplained_parts *parts,
			     const char *name, const struct key *key, struct document *document)
{
	struct table *table = document_add_table(document, name, NULL);
	table_add_column(table, key->name, NULL, COLUMN_TEXT);
	table_add_column(table, "share", NULL, COLUMN_PERCENT);
	bool is_data = key == &keys[KEY_OBJECT];
	if (is_data)
		table_add_column(table, "data", NULL, COLUMN_TEXT);
	SCOPED(buffer_deinit) struct buffer list = { 0 };
	vec_for_each(part, parts) {
		table_add_row(document, table,
			      (struct cell[]){
				      cell_text(is_data ? object_of_data(advice->findings.dataset,
									 part->name)
							: part->name),
				      cell_number(part->share), cell_text(part->name) });
		if (list.len && part->share < LEAST_SHOWN)
			continue;
		buffer_puts(&list, list.len ? ", " : "");
		demangle_abridge(part->name ?: "[unknown]", &list);
		buffer_printf(&list, " %.1f%%", part->share);
	}
	return arena_strdup(&document->arena, buffer_str(&list));
}

const char *view_put_unexplained(const struct advice *advice, struct document *document)
{
	double share = advice->unexplained;
	struct table *table = document_add_table(document, "unexplained", NULL);
	table_add_column(table, "share", NULL, COLUMN_PERCENT);
	table_add_row(document, table, (struct cell[]){ cell_number(share) });
	const char *functions = add_parts(advice, &advice->unexplained_functions,
					  "unexplained_functions", &keys[KEY_SYM], document);
	const char *objects = add_parts(advice, &advice->unexplained_objects, "unexplained_objects",
					&keys[KEY_OBJECT], document);
	if (!advice->findings.total.samples)
		return NULL;
	table->title = arena_printf(&document->arena, "Unexplained: %.1f%% of the %s", share,
				    cost_name(advice->findings.dataset, advice->findings.total));
	if (share < LEAST_SHOWN)
		return NULL;
	table_add_remark(document, table, "Functions: %s", functions);
	table_add_remark(document, table, "Data: %s", objects);
	return arena_printf(&document->arena, "%s; functions: %s; data: %s", table->title,
			    functions, objects);
}

void view_put_advice(const struct app *app, const struct advice *advice, struct document *document)
{
	put_findings(advice, document);
	vec_for_each(finding, &advice->findings.list)
		add_entry(advice, finding, document);
	if (!advice->findings.list.len)
		table_add_remark(document, document_add_table(document, NULL, NULL), "%s",
				 advice_describe_none(advice, &document->arena));
	view_put_gaps(app, &advice->gaps, document);
	const char *unexplained = view_put_unexplained(advice, document);
	if (unexplained && app->settings->format == FORMAT_CSV)
		notes_add(app->notes, "%s", unexplained);
}

static struct error *run(struct app *app, struct document *document)
{
	TRY(app_open(app));
	SCOPED(advice_deinit) struct advice advice = { 0 };
	TRY(advice_make(app->dataset, app->settings->percent_limit, &advice));
	TRY(provenance_describe(app, advice.sharing.totals, document));
	view_put_advice(app, &advice, document);
	return view_put_pool_hint(app, document);
}

const struct view advise_view = {
	.name = "advise",
	.help = "faults that the samples prove, and what to change",
	.options = "format,percent-limit",
	.run = run,
};
