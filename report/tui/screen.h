/* What is on the screen: the browser's pane, or in front of it a menu of keys or a page of text.
 * input.c changes it, pages.c opens its pages, and draw.c and rows.c draw it. */
#pragma once

#include "report/tui/browser.h"
#include "report/tui/text_page.h"

enum screen_mode { MODE_ROWS, MODE_SEARCH, MODE_MENU, MODE_PAGE };

struct menu {
	bool zooms;	     /* into the chosen row; otherwise it regroups the pane */
	struct buffer typed; /* the start of a key's name */
	VEC(const struct key *) keys;
	size_t cursor, top;
};

/* What top adds. */
struct live {
	bool paused, ended, failed;
	struct buffer news; /* why it has ended, or is not up to date */
	/* Of the samples shown. */
	bool is_whole;
	uint64_t span;			  /* in ns; 0 if it is not known */
	const struct notes *symbol_notes; /* may be NULL */
	/* The last lines from the memrec that top started, and from its command. */
	struct buffer notes, output;
	size_t note_count;
};

struct screen {
	struct live *live; /* borrowed; NULL in tui */
	struct browser browser;
	enum screen_mode mode;
	struct menu menu;
	VEC(struct text_page) pages; /* each was opened from the one before */
	struct advice *advice;	     /* once it has been asked for */
	bool done;

	/* As last drawn. */
	size_t body_height;
};

/* Lines [y, y + height) of the screen. */
struct area {
	size_t y, height, width;
};

/* tui.c */
void screen_deinit(struct screen *screen);
/* Opens the inputs, and browses them until the user quits. */
struct error *screen_browse(struct app *app, const struct query *start, struct live *live);

/* input.c */
struct error *screen_press(struct screen *screen, int press);
void screen_describe_keys(const struct screen *screen, struct document *document);

/* pages.c */
/* A page that cannot be made leaves the cause as the browser's message. A page of code is that of
 * the link under the cursor, or else of the chosen row. */
void screen_open_page(struct screen *screen, enum page_kind kind);
/* Has the open page show all, or again only what the zoom touches. */
void screen_toggle_zoom(struct screen *screen);
void screen_close_page(struct screen *screen);
/* Exchanges its browser for one that browser_init_at() made from its route. No page is open. */
void screen_renew(struct screen *screen, struct browser *browser);
/* The notes, and the reasons to doubt the event's shares. */
size_t screen_count_warnings(const struct screen *screen);

/* view_pages.c */
struct error *write_view(struct screen *screen, struct text_page *page);
void screen_forget_advice(struct screen *screen);

/* code_page.c. Source that is not to be had gives way to instructions, and `message` says why. */
struct error *write_code(const struct app *app, struct text_page *page, struct buffer *message);
bool key_is_place_in_code(const struct key *key);
/* Adds the conditions that are on other keys. */
void scope_put_surroundings(const struct filter *scope, struct filter *out);

/* draw.c. `status` replaces the last line, unless it is NULL. */
void screen_draw(struct screen *screen, const char *status);
/* Draws any bytes in exactly `width` columns, shortened as a name or padded. */
void draw_fitted(size_t y, size_t x, size_t width, enum ink ink, const char *text);
/* The first line to show of `count`, as close to `top` as keeps the cursor in view. */
size_t scroll_to(size_t top, size_t cursor, size_t count, size_t height);

/* rows.c. The headings go on the line above the area. */
void draw_rows(struct pane *pane, struct area area, bool headings);
/* Appends the levels of the chosen row, for which the columns may have had no room. */
void describe_chosen_levels(struct pane *pane, struct buffer *out);
