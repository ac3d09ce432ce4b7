/* What to change: the findings, costliest first, and the rules that could not be tried. */
#include <math.h>

#include "decode/symbol/demangle.h"
#include "report/analysis/advice.h"
#include "report/view/provenance.h"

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
			     finding->share, advice->basis));
	entry->tone = TONE_ALERT;
	SCOPED(buffer_deinit) struct buffer place = { 0 };
	put_place(finding, &place);
	table_add_remark(document, entry, "Where: %s", buffer_str(&place));
	table_add_remark(document, entry, "Why: %s", finding->evidence);
	table_add_remark(document, entry, "Try: %s", finding_remedy(finding->kind));
}

static void add_not_evaluated(const struct invocation *invocation, const struct advice *advice,
			      struct document *document)
{
	struct table *table = document_add_table(document, "not_evaluated", NULL);
	table_add_column(table, "kind", NULL, COLUMN_TEXT);
	table_add_column(table, "reason", NULL, COLUMN_TEXT);
	bool tried = false;
	for (enum finding_kind kind = 0; kind < FINDING_KINDS; kind++)
		tried |= !advice->not_evaluated[kind];
	if (!tried)
		table_add_remark(document, table, "No rule can be tried on these samples.");
	else if (!advice->findings.len)
		table_add_remark(document, table, "No rule found a fault above %g%% of the %s.",
				 fmax(ADVICE_LEAST_SHARE, invocation->settings->percent_limit),
				 advice->basis);
	if (tried &&
	    (double)advice->total.samples * ADVICE_LEAST_SHARE < 100 * ADVICE_FEWEST_SAMPLES)
		table_add_remark(document, table,
				 "With so few samples, smaller faults go unseen. Record for "
				 "longer, or with a smaller -c.");
	for (enum finding_kind kind = 0; kind < FINDING_KINDS; kind++) {
		const char *why = advice->not_evaluated[kind];
		if (!why)
			continue;
		table_add_row(document, table,
			      (struct cell[]){ cell_text(finding_name(kind)), cell_text(why) });
		table_add_remark(document, table, "%s was not evaluated: %s", finding_name(kind),
				 why);
		if (invocation->settings->format == FORMAT_CSV)
			notes_add(invocation->notes, "%s", *vec_last(&table->remarks));
	}
}

void view_put_advice(const struct invocation *invocation, struct advice *advice,
		     struct document *document)
{
	while (advice->findings.len &&
	       vec_last(&advice->findings)->share < invocation->settings->percent_limit)
		advice->findings.len--;
	add_rows(advice, document);
	vec_for_each(finding, &advice->findings)
		add_entry(advice, finding, document);
	add_not_evaluated(invocation, advice, document);
}

static struct error *run(struct invocation *invocation)
{
	TRY(invocation_open(invocation));
	SCOPED(advice_deinit) struct advice advice = { 0 };
	TRY(advice_make(invocation->dataset, &advice));
	SCOPED(document_deinit) struct document document = { 0 };
	provenance_describe(invocation, advice.sharing.totals, &document);
	view_put_advice(invocation, &advice, &document);
	return invocation_show(invocation, &document);
}

const struct view advise_view = {
	.name = "advise",
	.help = "faults that the samples prove, and what to change",
	.options = "format percent-limit",
	.run = run,
};
