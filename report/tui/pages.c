/* The pages of text. Each is a document, as a view would print it. */
#include "report/analysis/advice/advice.h"
#include "report/provenance/provenance.h"
#include "report/tui/screen.h"

static void write_help(const struct screen *screen, struct document *document)
{
	static const char *const meanings[] = {
		"Overhead is a row's share of the latency in this zoom, or of the events if they "
		"have none. Mean is the mean latency. Both weigh each sample by its period.",
		"Where time is known, Overhead is the share of Seconds, the CPU time. Stall is the "
		"part of it that the simulator has waiting for memory, Kernel the part that the "
		"kernel spent on the code's behalf, and Footprint an estimate of the bytes over "
		"which the row's addresses range.",
		"L1, L2 and so on are shares of the row's accesses whose level is known. Where "
		"they "
		"do not fit, Levels has a letter for each tenth: 1, 2, 3 for the caches, f for a "
		"fill buffer, R for local RAM, c for a remote cache, X for remote RAM, o for other "
		"levels, and m for a miss.",
	};
	screen_describe_keys(screen, document);
	for (size_t i = 0; i < ARRAY_LEN(meanings); i++)
		table_add_remark(document, document_add_table(document, NULL, NULL), "%s",
				 meanings[i]);
}

static void add_notes(const struct notes *notes, struct document *document, struct table *table)
{
	SCOPED(str_vec_deinit) str_vec texts = notes_sorted(notes);
	vec_for_each(text, &texts)
		table_add_remark(document, table, "%s", *text);
}

static struct table *add_warnings(const struct screen *screen, struct document *document)
{
	const struct browser *browser = &screen->browser;
	struct table *table = document_add_table(document, NULL, "Warnings");
	provenance_warnings(browser->app->dataset, browser_event(browser), browser_total(browser),
			    &document->arena, &table->remarks);
	add_notes(browser->app->notes, document, table);
	if (screen->live && screen->live->symbol_notes)
		add_notes(screen->live->symbol_notes, document, table);
	return table;
}

size_t screen_count_warnings(const struct screen *screen)
{
	SCOPED(document_deinit) struct document document = { 0 };
	return add_warnings(screen, &document)->remarks.len;
}

static void add_lines(const char *title, struct buffer *lines, struct document *document)
{
	struct table *table = lines->len ? document_add_table(document, NULL, title) : NULL;
	for (const char *line = buffer_str(lines), *end; (end = strchr(line, '\n')); line = end + 1)
		table_add_remark(document, table, "%.*s", (int)(end - line), line);
}

static struct error *write_info(const struct screen *screen, struct document *document)
{
	const struct browser *browser = &screen->browser;
	TRY(provenance_describe(browser->app, browser->panes.at[0].result, document));
	document_add_table(document, NULL,
			   provenance_event_title(browser->app->dataset, browser_event(browser),
						  browser_total(browser), document));
	struct table *warnings = add_warnings(screen, document);
	if (!warnings->remarks.len)
		warnings->title = "There are no warnings.";
	if (screen->live) {
		add_lines("What memrec said", &screen->live->notes, document);
		add_lines("The command's last output", &screen->live->output, document);
	}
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
	/* Warnings come as the user explores. The other pages change only with the samples. */
	if (kind == PAGE_INFO) {
		document_deinit(document);
		*document = (struct document){ 0 };
		TRY(write_info(screen, document));
	} else if (kind == PAGE_HELP && !document->tables.len) {
		write_help(screen, document);
	} else if (!document->tables.len) {
		TRY(write_advice(screen->browser.app, document));
	}
	screen->mode = MODE_PAGE;
	screen->page = kind;
	screen->page_top = 0;
	return NULL;
}

void screen_renew(struct screen *screen, struct browser *browser)
{
	browser_take_view(browser, &screen->browser);
	struct browser old = screen->browser;
	screen->browser = *browser;
	*browser = old;
	for (size_t i = 0; i < PAGE_KINDS; i++) {
		document_deinit(&screen->pages[i]);
		screen->pages[i] = (struct document){ 0 };
	}
}
