/* Draws a frame: provenance, event and breadcrumb above; rows, menu or page; details and status
 * below. A small screen loses the other lines before it loses the provenance. */
#include <math.h>

#include "base/human.h"
#include "base/text/shorten.h"
#include "base/text/text.h"
#include "fmt/trace/outcome.h"
#include "report/provenance/provenance.h"
#include "report/tui/screen.h"

/* The least height at which each line is shown. */
enum {
	FOR_STATUS = 3,
	FOR_LIVE = 4,
	FOR_BREADCRUMB = 5,
	FOR_HEADINGS = 6,
	FOR_EVENT = 8,
	FOR_DETAILS = 14
};

void draw_fitted(size_t y, size_t x, size_t width, enum ink ink, const char *text)
{
	SCOPED(buffer_deinit) struct buffer line = { 0 };
	size_t used = shorten_name(&line, text, width);
	buffer_fill(&line, ' ', width - MIN(used, width));
	terminal_put(y, x, ink, buffer_str(&line));
}

/* For text whose start matters most. Returns where it ends. */
static size_t draw_clipped(size_t y, size_t x, enum ink ink, const char *text)
{
	SCOPED(buffer_deinit) struct buffer line = { 0 };
	size_t used = text_put_printable(&line, text);
	terminal_put(y, x, ink, buffer_str(&line));
	return x + used;
}

size_t scroll_to(size_t top, size_t cursor, size_t count, size_t height)
{
	top = MIN(top, count - MIN(count, height));
	top = MIN(top, cursor);
	return cursor >= top + height ? cursor + 1 - MAX(height, 1) : top;
}

static bool borrows_simulated_levels(const struct dataset *dataset)
{
	vec_for_each(event, &dataset->events)
		if (dataset_joins(dataset, event) && event->provenance == FROM_SIMULATOR)
			return true;
	return false;
}

static void draw_provenance(const struct screen *screen)
{
	static const char *const sources[] = { [FROM_UNKNOWN] = "unknown source",
					       [FROM_HARDWARE] = "hardware samples",
					       [FROM_SOFTWARE] = "software events",
					       [FROM_SIMULATOR] = "simulated, not measured",
					       [FROM_TIMER] = "timer samples" };
	const struct app *app = screen->browser.app;
	const struct dataset *dataset = app->dataset;
	enum provenance source = browser_event(&screen->browser)->provenance;
	size_t x = draw_clipped(0, 0, source == FROM_HARDWARE ? INK_STRONG : INK_CAUTION,
				sources[source]);
	const struct pane *pane = browser_pane(&screen->browser);
	if (pane_borrows_levels(pane))
		x = draw_clipped(0, x, INK_CAUTION,
				 borrows_simulated_levels(dataset)
					 ? "; levels simulated, not measured"
					 : "; levels from hardware samples");
	else if (dataset_joins(dataset, browser_event(&screen->browser)))
		x = draw_clipped(0, x, INK_CAUTION, "; seconds measured by a timer");

	SCOPED(buffer_deinit) struct buffer text = { 0 };
	uint64_t lost = dataset_lost_samples(dataset);
	uint64_t all_losses = 0;
	for (enum loss_kind kind = 0; kind < LOSS_KIND_COUNT; kind++)
		all_losses += dataset_losses(dataset, kind);
	size_t warnings = screen_count_warnings(screen);
	bool abnormal = false, incomplete = false;
	vec_for_each(input, &dataset->inputs) {
		abnormal |= outcome_is_abnormal(&input->trace->sideband);
		incomplete |= outcome_why_incomplete(&input->trace->sideband) != NULL;
	}
	if (incomplete || abnormal)
		buffer_puts(&text, incomplete ? "  incomplete" : "  ended abnormally");
	if (lost)
		buffer_printf(&text, "  %s lost", human_count(lost).text);
	if (all_losses > lost)
		buffer_puts(&text, "  gaps in sampling");
	if (warnings)
		buffer_printf(&text, "  %zu warning%s", warnings, plural(warnings));
	buffer_puts(&text, text.len ? " (i)" : "");
	x = draw_clipped(0, x, INK_ALERT, buffer_str(&text));

	text.len = 0;
	if (dataset->filter)
		buffer_printf(&text, "  %s", (const char *)app->filter.description.data);
	const char *path = dataset->inputs.at[0].trace->path;
	buffer_printf(&text, "  %s", screen->live ? path : path_base(path));
	if (dataset->inputs.len > 1)
		buffer_printf(&text, " and %zu more", dataset->inputs.len - 1);
	draw_clipped(0, x, INK_PLAIN, buffer_str(&text));
}

static void draw_live(struct live *live, size_t y)
{
	enum ink ink = live->failed		     ? INK_ALERT
		       : live->ended || live->paused ? INK_CAUTION
						     : INK_STRONG;
	size_t x = draw_clipped(y, 0, ink,
				live->failed   ? "Failed"
				: live->ended  ? "Ended"
				: live->paused ? "Paused"
					       : "Live");
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	if (live->ended && live->paused)
		buffer_puts(&text, " and paused");
	if (live->news.len)
		buffer_printf(&text, ": %s", buffer_str(&live->news));
	x = draw_clipped(y, x, ink, buffer_str(&text));
	text.len = 0;
	if (live->span)
		buffer_printf(&text, "  %s %.*f s of samples",
			      live->is_whole ? "all"
			      : live->paused ? "showing"
					     : "the last",
			      live->span < 1000000000 ? 3 : 1, (double)live->span / 1e9);
	else if (live->is_whole && live->ended)
		buffer_puts(&text, "  all its samples");
	if (live->note_count)
		buffer_printf(&text, "  %zu note%s from memrec (i)", live->note_count,
			      plural(live->note_count));
	draw_clipped(y, x, INK_PLAIN, buffer_str(&text));
}

static void draw_event(const struct browser *browser, size_t y, size_t width)
{
	const struct pane *pane = browser_pane(browser);
	struct tally total = pane_total(pane);
	SCOPED(buffer_deinit) struct buffer figures = { 0 };
	size_t events = browser_count_events(browser, pane->dataset->events.len);
	if (events > 1)
		buffer_printf(&figures, " (%zu of %zu)",
			      browser_count_events(browser, pane->event + 1), events);
	buffer_printf(&figures, ": %s sample%s", human_count(total.samples).text,
		      plural(total.samples));
	size_t brief = figures.len;
	uint64_t unsampled = dataset_time_without_samples(pane->dataset);
	if (total.time)
		buffer_printf(&figures, ", %s s of %s",
			      human_seconds((double)total.time / 1e9).text,
			      dataset_time_name(pane->dataset));
	if (total.time && unsampled && browser->panes.len == 1)
		buffer_printf(
			&figures, "; %s s more %s", human_seconds((double)unsampled / 1e9).text,
			dataset_models_time(pane->dataset) ? "not recorded" : "in the kernel");
	if (!total.time && total.weight)
		buffer_printf(&figures, ", %s %s", human_count(tally_cycles(total)).text,
			      latency_unit(browser_event(browser)));

	/* A figure is left out rather than cut. */
	enum { LEAST_NAME_WIDTH = 16 };
	if (LEAST_NAME_WIDTH + figures.len > width)
		figures.len = LEAST_NAME_WIDTH + brief > width ? 0 : brief;
	SCOPED(buffer_deinit) struct buffer line = { 0 };
	text_put_shortened(&line, browser_event(browser)->name, width - figures.len);
	buffer_put(&line, figures.data, figures.len);
	terminal_put(y, 0, INK_PLAIN, buffer_str(&line));
}

static void draw_breadcrumb(const struct browser *browser, size_t y, size_t width)
{
	enum { LEAST_LABEL_WIDTH = 12, AROUND_LABELS = 32 };
	const struct pane *pane = browser_pane(browser);
	size_t depth = browser->panes.len - 1;
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	for (size_t room = width;; room--) {
		size_t used = text.len = 0;
		buffer_puts(&text, "All");
		for (size_t i = 0; i < depth; i++) {
			buffer_puts(&text, " > ");
			used += 3 + shorten_name(&text, browser->panes.at[i].zoom_label, room);
		}
		if (used + AROUND_LABELS <= width || room <= LEAST_LABEL_WIDTH)
			break;
	}
	buffer_printf(&text, ", by %s", pane->key->name);
	double share = pane_share(pane_total(pane), browser_total(browser));
	if (depth && !isnan(share))
		buffer_printf(&text, " (%.2f%% of all)", share);
	SCOPED(buffer_deinit) struct buffer line = { 0 };
	text_put_shortened(&line, buffer_str(&text), width);
	terminal_put(y, 0, INK_ACCENT, buffer_str(&line));
}

static void draw_menu(struct menu *menu, struct area area)
{
	SCOPED(buffer_deinit) struct buffer line = { 0 };
	menu->top = scroll_to(menu->top, menu->cursor, menu->keys.len, area.height);
	for (size_t i = menu->top; i < MIN(menu->top + area.height, menu->keys.len); i++) {
		const struct key *key = menu->keys.at[i];
		bool chosen = i == menu->cursor;
		line.len = 0;
		buffer_printf(&line, "%c %-15s %-*s", chosen ? '>' : ' ', key->name,
			      (int)area.width, key->help);
		terminal_put(area.y + i - menu->top, 0, chosen ? INK_INVERSE : INK_PLAIN,
			     buffer_str(&line));
	}
}

/* A table's title and headings stay in view, in the place of its first rows there. */
static void draw_page(struct text_page *page, struct area area)
{
	enum { AHEAD = 3 }; /* lines that are kept in view around the cursor */
	size_t margin = page->links.len > 0;
	text_page_lay_out(page, area.width - MIN(margin, area.width), area.height);
	size_t count = page->lines.len, ahead = area.height > 3 * AHEAD ? AHEAD : 0;
	const struct link *link = text_page_link(page);
	if (margin) {
		size_t last = link && page->cursor == link->line ? link->end - 1 : page->cursor;
		page->top = scroll_to(page->top, MIN(last + ahead, count - 1), count, area.height);
		page->top = scroll_to(page->top, page->cursor - MIN(page->cursor, ahead), count,
				      area.height);
	}
	page->top = MIN(page->top, count - MIN(count, area.height));
	for (size_t i = page->top; i < MIN(page->top + area.height, count); i++) {
		const struct page_line *line = &page->lines.at[i];
		size_t y = area.y + i - page->top;
		bool chosen = margin && i == page->cursor;
		const struct page_line *first = &page->lines.at[MIN(page->top + 1, count - 1)];
		if (ahead && first->table && i <= page->top + 1 && !chosen)
			line = &page->lines.at[i == page->top ? first->title : first->headings];
		if (chosen)
			draw_fitted(y, 0, area.width, INK_INVERSE, ">");
		terminal_put(y, margin, chosen ? INK_INVERSE : line->ink, line->text);
	}
}

static void draw_details(struct pane *pane, size_t y, size_t width)
{
	SCOPED(buffer_deinit) struct buffer levels = { 0 };
	describe_chosen_levels(pane, &levels);
	if (pane->shown.len)
		draw_fitted(y, 0, width, INK_STRONG,
			    pane_label(pane, pane->shown.at[pane->cursor]));
	draw_clipped(y + 1, 0, INK_PLAIN, buffer_str(&levels));
}

/* A hint or a figure is left out rather than cut. Two spaces part them. */
static void drop_last_items(struct buffer *line, size_t width)
{
	for (size_t end = width; end && line->len > width; end--)
		if (str_starts(buffer_str(line) + end, "  "))
			line->len = end;
}

static void draw_code_details(const struct text_page *page, size_t y, size_t width)
{
	SCOPED(buffer_deinit) struct buffer code = { 0 };
	SCOPED(buffer_deinit) struct buffer figures = { 0 };
	text_page_describe_row(page, &code, &figures);
	drop_last_items(&figures, width);
	draw_clipped(y, 0, INK_STRONG, buffer_str(&code));
	draw_clipped(y + 1, 0, INK_PLAIN, buffer_str(&figures));
}

static void put_page_status(struct screen *screen, struct buffer *out)
{
	const struct text_page *page = vec_last(&screen->pages);
	buffer_puts(out, "q back  ");
	if (screen->browser.message.len) {
		buffer_puts(out, buffer_str(&screen->browser.message));
		return;
	}
	if (text_page_is_code(page))
		buffer_printf(out, "%s  n next with samples  a advise  c c2c  t layout  ",
			      page->kind == PAGE_SOURCE ? "d instructions" : "v source");
	else if (page->links.len)
		buffer_puts(out, text_page_link(page) ? "Enter source  n next  " : "n next  ");
	if (text_page_is_view(page) && screen->browser.panes.len > 1)
		buffer_puts(out, page->ignores_zoom ? "Tab only the zoom  " : "Tab show all  ");
	if (!text_page_is_code(page) && page->top + screen->body_height < page->lines.len)
		buffer_puts(out, "Down more");
}

static void put_status(struct screen *screen, struct buffer *out)
{
	struct browser *browser = &screen->browser;
	struct pane *pane = browser_pane(browser);
	if (screen->mode == MODE_PAGE) {
		put_page_status(screen, out);
	} else if (screen->mode == MODE_MENU) {
		buffer_printf(out, "%s by: %s_  Enter choose  Esc back",
			      screen->menu.zooms ? "Zoom in" : "Group",
			      buffer_str(&screen->menu.typed));
	} else if (screen->mode == MODE_SEARCH) {
		buffer_printf(out, "/%s_  %s row%s  Enter keep  Esc clear",
			      buffer_str(&pane->search), human_count(pane->shown.len).text,
			      plural(pane->shown.len));
	} else {
		buffer_printf(out, "%zu/%zu  ", MIN(pane->cursor + 1, pane->shown.len),
			      pane->shown.len);
		if (pane->search.len)
			buffer_printf(out, "/%s  ", buffer_str(&pane->search));
		if (pane->order.column != PANE_OVERHEAD || pane->order.reversed)
			buffer_printf(out, "sorted by %s%s  ",
				      pane_heading(pane, pane->order.column),
				      pane->order.reversed ? ", reversed" : "");
		if (browser->message.len)
			buffer_puts(out, buffer_str(&browser->message));
		else
			buffer_printf(out,
				      "? help  q quit  %sEnter zoom  v source  a advise  c c2c  t "
				      "layout  / search  s sort  g group",
				      !screen->live	     ? ""
				      : screen->live->paused ? "p resume  "
				      : screen->live->ended  ? ""
							     : "p pause  ");
	}
}

void screen_draw(struct screen *screen, const char *status)
{
	struct terminal_size size = terminal_begin();
	struct pane *pane = browser_pane(&screen->browser);
	bool on_page = screen->mode == MODE_PAGE, on_rows = !on_page && screen->mode != MODE_MENU;
	size_t y = 1, end = MAX(size.height, 1) - (size.height >= FOR_STATUS);
	draw_provenance(screen);
	bool live = screen->live && size.height >= FOR_LIVE;
	if (live && !on_page)
		draw_live(screen->live, y++);
	size_t height = size.height - live;
	bool headings = on_rows && height >= FOR_HEADINGS;
	if (!on_page && height >= FOR_EVENT)
		draw_event(&screen->browser, y++, size.width);
	const struct text_page *page = on_page ? vec_last(&screen->pages) : NULL;
	if (page && height >= FOR_BREADCRUMB)
		draw_fitted(y++, 0, size.width, INK_ACCENT, page->caption);
	if (page ? text_page_is_view(page) && !page->ignores_zoom &&
			    screen->browser.panes.len > 1 && height >= FOR_EVENT
		 : height >= FOR_BREADCRUMB)
		draw_breadcrumb(&screen->browser, y++, size.width);
	y += headings;
	if (on_rows && size.height >= FOR_DETAILS) {
		end -= 2;
		draw_details(pane, end, size.width);
	}

	bool details_code = page && text_page_is_code(page) && size.height >= FOR_DETAILS;
	end -= details_code ? 2 : 0;

	struct area body = { y, end - y, size.width };
	screen->body_height = body.height;
	if (on_rows)
		draw_rows(pane, body, headings);
	else if (on_page)
		draw_page(vec_last(&screen->pages), body);
	else
		draw_menu(&screen->menu, body);
	if (details_code)
		draw_code_details(page, end, size.width);

	SCOPED(buffer_deinit) struct buffer line = { 0 };
	if (status)
		buffer_puts(&line, status);
	else
		put_status(screen, &line);
	if (!screen->browser.message.len && (on_page || screen->mode == MODE_ROWS))
		drop_last_items(&line, size.width);
	buffer_fill(&line, ' ', size.width);
	if (size.height >= FOR_STATUS)
		draw_clipped(size.height - 1, 0, INK_INVERSE, buffer_str(&line));
	terminal_show();
}
