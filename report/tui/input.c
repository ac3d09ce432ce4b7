/* What each key does. */
#include "report/key/user_line.h"
#include "report/tui/screen.h"

enum action {
	DO_UP,
	DO_DOWN,
	DO_PAGE_UP,
	DO_PAGE_DOWN,
	DO_FIRST,
	DO_LAST,
	DO_ZOOM,
	DO_BACK,
	DO_ZOOM_BY,
	DO_REGROUP,
	DO_SEARCH,
	DO_SORT_RIGHT,
	DO_SORT_LEFT,
	DO_REVERSE,
	DO_EVENT,
	DO_PAUSE,
	DO_SOURCE,
	DO_INSTRUCTIONS,
	DO_ADVICE,
	DO_C2C,
	DO_LAYOUT,
	DO_INFO,
	DO_HELP,
	DO_NEXT_LINK,
	DO_PREVIOUS_LINK,
	DO_QUIT,
	DO_NOTHING
};

/* clang-format off */
static const struct {
	int presses[4];
	const char *names, *help;
} bindings[DO_NOTHING] = {
	[DO_UP] = { { PRESS_UP, 'k' }, "Up, k", "the row above" },
	[DO_DOWN] = { { PRESS_DOWN, 'j' }, "Down, j", "the row below" },
	[DO_PAGE_UP] = { { PRESS_PAGE_UP, 'b' }, "PgUp, b", "a page up" },
	[DO_PAGE_DOWN] = { { PRESS_PAGE_DOWN, ' ' }, "PgDn, Space", "a page down" },
	[DO_FIRST] = { { PRESS_HOME }, "Home", "the first row" },
	[DO_LAST] = { { PRESS_END }, "End", "the last row" },
	[DO_ZOOM] = { { PRESS_ENTER, PRESS_RIGHT, 'l' }, "Enter, Right, l",
		      "zoom in: level, function, your line, data, source" },
	[DO_BACK] = { { PRESS_LEFT, PRESS_BACKSPACE, PRESS_ESCAPE, 'h' }, "Left, Backspace, Esc, h",
		      "go back" },
	[DO_ZOOM_BY] = { { 'z' }, "z", "zoom in, by a key that you choose" },
	[DO_REGROUP] = { { 'g' }, "g", "group these samples by another key" },
	[DO_SEARCH] = { { '/' }, "/", "search: Enter keeps the matches, Esc clears" },
	[DO_SORT_RIGHT] = { { 's', '>' }, "s, >", "sort by the next column" },
	[DO_SORT_LEFT] = { { 'S', '<' }, "S, <", "sort by the previous column" },
	[DO_REVERSE] = { { 'r' }, "r", "reverse the order" },
	[DO_EVENT] = { { 'e', '\t' }, "e, Tab", "the next event; on a page, all or only the zoom" },
	[DO_PAUSE] = { { 'p' }, "p", "keep this picture while the recording goes on; again to resume" },
	[DO_SOURCE] = { { 'v' }, "v", "view the source of the chosen row" },
	[DO_INSTRUCTIONS] = { { 'd' }, "d", "disassemble it: the instructions" },
	[DO_ADVICE] = { { 'a' }, "a", "advise: this zoom's findings, and what to change" },
	[DO_C2C] = { { 'c' }, "c", "c2c: its contended cache lines" },
	[DO_LAYOUT] = { { 't' }, "t", "layout: its structs and their hot fields" },
	[DO_INFO] = { { 'i', 'w' }, "i, w", "warnings, losses and where the samples came from" },
	[DO_HELP] = { { '?' }, "?", "this help" },
	[DO_NEXT_LINK] = { { 'n' }, "n", "on a page, the next row that leads to code" },
	[DO_PREVIOUS_LINK] = { { 'N' }, "N", "the previous one" },
	[DO_QUIT] = { { 'q' }, "q", "close a page, or quit" },
};
/* clang-format on */

void screen_describe_keys(const struct screen *screen, struct document *document)
{
	struct table *table = document_add_table(document, NULL, NULL);
	table_add_column(table, NULL, "Key", COLUMN_TEXT);
	table_add_column(table, NULL, "Action", COLUMN_TEXT);
	for (size_t i = 0; i < ARRAY_LEN(bindings); i++)
		if (i != DO_PAUSE || screen->live)
			table_add_row(document, table,
				      (struct cell[]){ cell_text(bindings[i].names),
						       cell_text(bindings[i].help) });
}

static enum action action_of(int press)
{
	for (enum action action = 0; press && action < DO_NOTHING; action++)
		for (size_t i = 0; i < ARRAY_LEN(bindings->presses); i++)
			if (bindings[action].presses[i] == press)
				return action;
	return DO_NOTHING;
}

/* Moves among `count` places, if the action is a movement. */
static void move(const struct screen *screen, enum action action, size_t count, size_t *place)
{
	const size_t steps[] = { 1, MAX(screen->body_height, 1), count };
	if (action > DO_LAST || !count)
		return;
	size_t step = steps[action / 2];
	bool back = action == DO_UP || action == DO_PAGE_UP || action == DO_FIRST;
	*place = back ? *place - MIN(*place, step) : MIN(*place + step, count - 1);
}

static void move_cursor(const struct screen *screen, enum action action, struct pane *pane)
{
	move(screen, action, pane->shown.len, &pane->cursor);
	if (action <= DO_LAST)
		pane->holds_row = action != DO_FIRST;
}

/* False if the key is not for a line of text. */
static bool edit(struct buffer *text, int press)
{
	if (press == PRESS_BACKSPACE && text->len) {
		while (--text->len && (text->data[text->len] & 0xc0) == 0x80)
			;
		return true;
	}
	if (press < ' ' || press > UINT8_MAX)
		return false;
	buffer_putc(text, press);
	return true;
}

static void fill_menu(struct screen *screen)
{
	struct menu *menu = &screen->menu;
	const char *typed = buffer_str(&menu->typed);
	menu->keys.len = menu->cursor = 0;
	for (size_t i = 0; i <= KEY_COUNT; i++) {
		const struct key *key = i < KEY_COUNT ? &keys[i] : &user_line_key;
		if (menu->zooms && browser_has_key(&screen->browser, key))
			continue;
		if (str_eq(key->name, typed))
			menu->cursor = menu->keys.len;
		if (str_starts(key->name, typed))
			vec_push(&menu->keys, key);
	}
}

static void open_menu(struct screen *screen, bool zooms)
{
	if (zooms && !pane_chosen(browser_pane(&screen->browser)))
		return;
	browser_pane(&screen->browser)->holds_row |= zooms;
	screen->mode = MODE_MENU;
	screen->menu.zooms = zooms;
	screen->menu.typed.len = 0;
	fill_menu(screen);
}

static void show_busy(struct screen *screen)
{
	screen_draw(screen, "Reading the samples...");
}

/* False if the action is for no page. */
static bool open_page(struct screen *screen, enum action action)
{
	static const enum page_kind kinds[] = {
		[DO_SOURCE] = PAGE_SOURCE, [DO_INSTRUCTIONS] = PAGE_INSTRUCTIONS,
		[DO_ADVICE] = PAGE_ADVICE, [DO_C2C] = PAGE_C2C,
		[DO_LAYOUT] = PAGE_LAYOUT, [DO_INFO] = PAGE_INFO,
		[DO_HELP] = PAGE_HELP
	};
	if (action < DO_SOURCE || action > DO_HELP)
		return false;
	if (action < DO_INFO)
		show_busy(screen);
	screen_open_page(screen, kinds[action]);
	return true;
}

/* The way ends in the code. Where there is none to show, the user chooses how it goes on. */
static struct error *zoom(struct screen *screen)
{
	size_t depth = screen->browser.panes.len;
	show_busy(screen);
	TRY(browser_zoom(&screen->browser, NULL));
	if (screen->browser.panes.len > depth)
		return NULL;
	screen->browser.message.len = 0;
	screen_open_page(screen, PAGE_SOURCE);
	if (!screen->pages.len)
		open_menu(screen, true);
	return NULL;
}

static void sort_by_neighbour(struct pane *pane, unsigned step)
{
	do
		pane->order.column = (pane->order.column + step) % PANE_COLUMNS;
	while (!(pane->columns & BIT(pane->order.column)));
	pane->order.reversed = false;
}

static void clear_search(struct pane *pane)
{
	pane->search.len = 0;
	pane_arrange(pane);
}

static struct error *press_on_rows(struct screen *screen, int press)
{
	struct pane *pane = browser_pane(&screen->browser);
	enum action action = action_of(press);
	switch (action) {
	case DO_ZOOM:
		return zoom(screen);
	case DO_BACK:
		if (press == PRESS_ESCAPE && pane->search.len)
			clear_search(pane);
		else
			browser_back(&screen->browser);
		break;
	case DO_ZOOM_BY:
	case DO_REGROUP:
		open_menu(screen, action == DO_ZOOM_BY);
		break;
	case DO_SEARCH:
		screen->mode = MODE_SEARCH;
		clear_search(pane);
		break;
	case DO_SORT_RIGHT:
	case DO_SORT_LEFT:
	case DO_REVERSE:
		if (action == DO_REVERSE)
			pane->order.reversed = !pane->order.reversed;
		else
			sort_by_neighbour(pane, action == DO_SORT_RIGHT ? 1 : PANE_COLUMNS - 1);
		pane_arrange(pane);
		pane->cursor = 0;
		pane->holds_row = false;
		break;
	case DO_EVENT:
		browser_next_event(&screen->browser);
		break;
	case DO_PAUSE:
		if (screen->live)
			screen->live->paused = !screen->live->paused;
		break;
	case DO_QUIT:
		screen->done = true;
		break;
	default:
		if (!open_page(screen, action))
			move_cursor(screen, action, pane);
	}
	return NULL;
}

static void press_in_search(struct screen *screen, int press)
{
	struct pane *pane = browser_pane(&screen->browser);
	if (edit(&pane->search, press)) {
		pane_arrange(pane);
	} else if (press == PRESS_ENTER) {
		screen->mode = MODE_ROWS;
	} else if (press == PRESS_ESCAPE || press == PRESS_BACKSPACE) {
		screen->mode = MODE_ROWS;
		clear_search(pane);
	} else {
		move_cursor(screen, action_of(press), pane);
	}
}

static struct error *press_in_menu(struct screen *screen, int press)
{
	struct menu *menu = &screen->menu;
	enum action action = action_of(press);
	if (edit(&menu->typed, press)) {
		fill_menu(screen);
	} else if (action == DO_BACK) {
		screen->mode = MODE_ROWS;
	} else if (action == DO_ZOOM && menu->keys.len) {
		screen->mode = MODE_ROWS;
		show_busy(screen);
		const struct key *key = menu->keys.at[menu->cursor];
		return menu->zooms ? browser_zoom(&screen->browser, key)
				   : browser_regroup(&screen->browser, key);
	} else {
		move(screen, action, menu->keys.len, &menu->cursor);
	}
	return NULL;
}

/* What the action means on this page, where it asks for code. */
static enum action action_for_code(const struct text_page *page, enum action action)
{
	if (page->kind == PAGE_SOURCE)
		return DO_INSTRUCTIONS;
	if (page->kind == PAGE_INSTRUCTIONS)
		return action == DO_ZOOM ? DO_NOTHING : DO_SOURCE;
	return !text_page_link(page) ? DO_NOTHING : action == DO_ZOOM ? DO_SOURCE : action;
}

static void press_on_page(struct screen *screen, int press)
{
	struct text_page *page = vec_last(&screen->pages);
	enum action action = action_of(press);
	if (action == DO_BACK || action == DO_QUIT || (press == PRESS_ENTER && !page->links.len)) {
		screen_close_page(screen);
	} else if (action == DO_ZOOM || action == DO_SOURCE || action == DO_INSTRUCTIONS) {
		open_page(screen, action_for_code(page, action));
	} else if (action == DO_EVENT && text_page_is_view(page) && screen->browser.panes.len > 1) {
		show_busy(screen);
		screen_toggle_zoom(screen);
	} else if (action == DO_NEXT_LINK || action == DO_PREVIOUS_LINK) {
		text_page_seek_link(page, action == DO_NEXT_LINK);
	} else if (!open_page(screen, action)) {
		if (!page->links.len || action > DO_DOWN)
			move(screen, action, page->lines.len, &page->top);
		move(screen, action, page->lines.len, &page->cursor);
	}
}

struct error *screen_press(struct screen *screen, int press)
{
	screen->done = press == PRESS_HANGUP;
	if (screen->done || press == PRESS_NOTHING || press == PRESS_TIMEOUT)
		return NULL;
	screen->browser.message.len = 0;
	switch (screen->mode) {
	case MODE_SEARCH:
		press_in_search(screen, press);
		return NULL;
	case MODE_MENU:
		return press_in_menu(screen, press);
	case MODE_PAGE:
		press_on_page(screen, press);
		return NULL;
	default:
		return press_on_rows(screen, press);
	}
}
