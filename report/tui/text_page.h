/* A page of text in front of the rows: a document, as a view would print it.
 *
 * Some of its rows and tables are links, each to the code of the samples that pass a condition. A
 * page with links has a cursor; the others only scroll. */
#pragma once

#include "fmt/table/document.h"
#include "report/query/filter.h"
#include "report/tui/terminal.h"

enum page_kind {
	PAGE_HELP,
	PAGE_INFO,
	PAGE_ADVICE,
	PAGE_C2C,
	PAGE_LAYOUT,
	PAGE_SOURCE,
	PAGE_INSTRUCTIONS
};

#define WHOLE_TABLE SIZE_MAX /* as a link's row */

/* The conditions here own no memory, so they can be copied. */
struct link {
	const struct table *table;
	size_t row;
	struct condition condition;
	const char *label; /* what it is about; may be NULL */
	size_t line, end;  /* where it was last drawn */
};

struct page_line {
	const char *text;
	enum ink ink;
	/* For a row of a table, and else NULL: its place, and the lines that its table begins with.
	 */
	const struct table *table;
	size_t row, title, headings;
};

struct text_page {
	enum page_kind kind;
	const char *caption;
	struct document document;
	VEC(struct link) links; /* in the order of the page */
	size_t first_link;	/* the cursor starts there */
	bool ignores_zoom;
	/* On a page of code: the samples that it was opened for, and what its figures are of. */
	struct filter scope;
	const char *subject;

	/* As last drawn. */
	size_t width;
	char *text;
	VEC(struct page_line) lines;
	size_t cursor, top;
};

void text_page_deinit(struct text_page *page);

static inline bool text_page_is_code(const struct text_page *page)
{
	return page->kind == PAGE_SOURCE || page->kind == PAGE_INSTRUCTIONS;
}

/* Whether it is that of `advise`, `c2c` or `layout`. */
static inline bool text_page_is_view(const struct text_page *page)
{
	return page->kind > PAGE_INFO && !text_page_is_code(page);
}

/* Makes its lines, unless it has them for that width. */
void text_page_lay_out(struct text_page *page, size_t width, size_t height);
/* The link under the cursor, or NULL. */
const struct link *text_page_link(const struct text_page *page);
/* For a row of code under the cursor: appends its text and its figures, which the table may have
 * had no room for. */
void text_page_describe_row(const struct text_page *page, struct buffer *code,
			    struct buffer *figures);
/* Moves the cursor to the next or the previous link, round the ends. */
void text_page_seek_link(struct text_page *page, bool forward);
