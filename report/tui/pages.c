/* The pages of text. Each is a document, as a view would print it. */
#include "report/analysis/advice/advice.h"
#include "report/provenance/provenance.h"
#include "report/tui/screen.h"

static void write_help(struct document *document)
{
	static const char *const meanings[] = {
		"Overhead is a row's share of the latency in this zoom, or of the events if they "
		"have none. Mean is the mean latency. Both weigh each sample by its period.",
		"L1, L2 and so on are shares of the row's accesses whose level is known. Where "
		"they "
		"do not fit, Levels has a letter for each tenth: 1, 2, 3 for the caches, f for a "
		"fill buffer, R for local RAM, c for a remote cache, X for remote RAM, o for other "
		"levels, and m for a miss.",
	};
	screen_describe_keys(document);
	for (size_t i = 0; i < ARRAY_LEN(meanings); i++)
		table_add_remark(document, document_add_table(document, NULL, NULL), "%s",
				 meanings[i]);
}

static struct table *add_warnings(const struct browser *browser, struct document *document)
{
	struct table *table = document_add_table(document, NULL, "Warnings");
	provenance_warnings(browser->app->dataset, browser_event(browser), browser_total(browser),
			    &document->arena, &table->remarks);
	SCOPED(str_vec_deinit) str_vec notes = notes_sorted(browser->app->notes);
	vec_for_each(note, &notes)
		table_add_remark(document, table, "%s", *note);
	return table;
}

size_t screen_count_warnings(const struct screen *screen)
{
	SCOPED(document_deinit) struct document document = { 0 };
	return add_warnings(&screen->browser, &document)->remarks.len;
}

static struct error *write_info(const struct browser *browser, struct document *document)
{
	TRY(provenance_describe(browser->app, browser->panes.at[0].result, document));
	document_add_table(document, NULL,
			   provenance_event_title(browser->app->dataset, browser_event(browser),
						  browser_total(browser), document));
	struct table *warnings = add_warnings(browser, document);
	if (!warnings->remarks.len)
		warnings->title = "There are no warnings.";
	return NULL;
}

static struct error *write_advice(const struct app *app, struct document *document)
{
	SCOPED(advice_deinit) struct advice advice = { 0 };
	TRY(advice_make(app->dataset, app->settings->percent_limit, &advice));
	view_put_advice(app, &advice, document);
	return NULL;
}

struct error *screen_open_page(struct screen *screen, enum page_kind kind)
{
	struct document *document = &screen->pages[kind];
	/* Warnings come as the user explores. The other pages never change. */
	if (kind == PAGE_INFO) {
		document_deinit(document);
		*document = (struct document){ 0 };
		TRY(write_info(&screen->browser, document));
	} else if (kind == PAGE_HELP && !document->tables.len) {
		write_help(document);
	} else if (!document->tables.len) {
		TRY(write_advice(screen->browser.app, document));
	}
	screen->mode = MODE_PAGE;
	screen->page = kind;
	screen->page_top = 0;
	return NULL;
}
