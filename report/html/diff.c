/* What `memrep diff` says of two traces, by function, data and level, and the old one's findings.
 */
#include "report/analysis/advice/advice.h"
#include "report/html/tables.h"
#include "report/view/view.h"

#define LEAST_COMPARED 0.5 /* percent of either run */

static struct error *compare_by(const struct app *app, const char *key, struct document *document)
{
	struct settings settings = *app->settings;
	settings.inputs = (str_vec){ 0 };
	settings.format = FORMAT_TABLE;
	settings.sort = key;
	settings.percent_limit = LEAST_COMPARED;
	return diff_view.run(&(struct app){ .settings = &settings, .notes = app->notes }, document);
}

static struct error *add_old_findings(struct app *old, struct document *document)
{
	SCOPED(advice_deinit) struct advice advice = { 0 };
	TRY(app_open(old));
	TRY(advice_make(old->dataset, 0, &advice));
	struct table *table = page_table(document, "old_findings", "kind sym symoff data share");
	vec_for_each(finding, &advice.findings.list)
		table_add_row(document, table,
			      (struct cell[]){ cell_text(rules[finding->rule]->name),
					       page_name(document, finding->sym),
					       page_name(document, finding->symoff),
					       page_name(document, finding->data),
					       cell_number(finding->share) });
	return NULL;
}

struct error *page_put_diff(const struct app *app, struct page *page)
{
	TRY(compare_by(app, "sym", &page->diff));
	size_t facts = page->diff.facts.len;
	if (dataset_has(app->dataset, CAP_DATA_ADDRESS))
		TRY(compare_by(app, "data", &page->diff));
	if (dataset_has(app->dataset, CAP_LEVELS))
		TRY(compare_by(app, "mem", &page->diff));
	page->diff.facts.len = facts; /* each has told them */

	struct settings settings = *app->settings;
	settings.inputs = (str_vec){ settings.operands.at, 1, 1 };
	struct app old = { .settings = &settings, .notes = app->notes };
	struct error *err = add_old_findings(&old, &page->samples);
	app_close(&old);
	return err;
}
