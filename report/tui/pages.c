/* The stack of pages, and those about the browser and the trace. */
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

static void aim_at_row(struct browser *browser, struct text_page *page)
{
	browser_put_zoom(browser, browser->panes.len, &page->scope);
	vec_for_each(pane, &browser->panes)
		if (!key_is_place_in_code(pane->key))
			page->subject =
				arena_printf(&page->document.arena, "%s%s%s", page->subject ?: "",
					     page->subject ? " > " : "", pane->zoom_label);
}

/* Away from a link, one page of code leads to the other of the same samples. */
static void aim_at_link(const struct text_page *from, struct text_page *page)
{
	const struct link *link = text_page_link(from);
	const char *subject = link && link->label ? link->label : from->subject;
	page->subject = subject ? arena_strdup(&page->document.arena, subject) : NULL;
	if (link) {
		scope_put_surroundings(&from->scope, &page->scope);
		vec_push(&page->scope.conditions, link->condition);
	} else {
		vec_append(&page->scope.conditions, &from->scope.conditions);
	}
}

static struct error *write_page(struct screen *screen, struct text_page *page)
{
	struct browser *browser = &screen->browser;
	if (page->kind == PAGE_HELP) {
		page->caption = "Help";
		write_help(screen, &page->document);
		return NULL;
	}
	if (page->kind == PAGE_INFO) {
		page->caption = "About the trace";
		return write_info(screen, &page->document);
	}
	if (text_page_is_view(page))
		return write_view(screen, page);
	if (screen->pages.len)
		aim_at_link(vec_last(&screen->pages), page);
	else
		aim_at_row(browser, page);
	return write_code(browser->app, page, &browser->message);
}

void screen_close_page(struct screen *screen)
{
	text_page_deinit(&screen->pages.at[--screen->pages.len]);
	if (!screen->pages.len)
		screen->mode = MODE_ROWS;
}

/* Pages do not pile up: a view starts afresh, and the others replace their like. */
static bool replaces(const struct text_page *page, const struct text_page *old)
{
	if (text_page_is_code(page))
		return old->kind == PAGE_INSTRUCTIONS || old->kind == page->kind;
	return text_page_is_view(page) || old->kind <= PAGE_INFO;
}

static void open_page(struct screen *screen, struct text_page page)
{
	struct error *err = write_page(screen, &page);
	if (err) {
		screen->browser.message.len = 0;
		buffer_printf(&screen->browser.message, "Cannot show that: %s", err->message);
		error_free(err);
		text_page_deinit(&page);
		return;
	}
	while (screen->pages.len && replaces(&page, vec_last(&screen->pages)))
		screen_close_page(screen);
	vec_push(&screen->pages, page);
	screen->mode = MODE_PAGE;
}

void screen_open_page(struct screen *screen, enum page_kind kind)
{
	struct text_page page = { .kind = kind };
	if (!text_page_is_code(&page) || screen->pages.len || browser_aim(&screen->browser))
		open_page(screen, page);
}

void screen_toggle_zoom(struct screen *screen)
{
	const struct text_page *page = vec_last(&screen->pages);
	open_page(screen, (struct text_page){ page->kind, .ignores_zoom = !page->ignores_zoom });
}

void screen_renew(struct screen *screen, struct browser *browser)
{
	browser_take_view(browser, &screen->browser);
	struct browser old = screen->browser;
	screen->browser = *browser;
	*browser = old;
	screen_forget_advice(screen);
}
