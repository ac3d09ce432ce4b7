#include "report/view/gaps.h"

void gaps_add_table(const struct app *app, const struct gaps *gaps, struct document *document)
{
	struct table *table = document_add_table(document, "not_evaluated", NULL);
	table_add_column(table, "kind", NULL, COLUMN_TEXT);
	table_add_column(table, "reason", NULL, COLUMN_TEXT);
	table_add_column(table, "share", NULL, COLUMN_PERCENT);
	vec_for_each(gap, &gaps->list) {
		const char *text = gaps_describe(gaps, gap, &document->arena);
		table_add_remark(document, table, "%s", text);
		if (gap->rule)
			table_add_row(document, table,
				      (struct cell[]){ cell_text(gap->rule), cell_text(gap->reason),
						       cell_number(gap->share) });
		if (app->settings->format == FORMAT_CSV ||
		    (app->settings->format != FORMAT_TABLE && !gap->rule))
			notes_add(app->notes, "%s", text);
	}
}
