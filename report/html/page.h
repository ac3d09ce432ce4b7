/* Puts a page together: page.html, with each {{FILE}} replaced by that file in web/ and
 * {{data}} by the documents as JSON. Nothing from a trace is ever written as markup. */
#pragma once

#include "base/notes.h"
#include "fmt/table/document.h"

struct page_file {
	const char *path, *text;
};

/* Made by scripts/embed. A NULL path ends it. */
extern const struct page_file builtin_page[];

/* Any of them may be empty. */
struct page {
	struct document samples, counters; /* tables for the scripts, which know them by name */
	struct document structs, phases,
		diff; /* other views' tables, with all that people see of them */
};

void page_deinit(struct page *page);
void page_put(const struct page *page, const struct notes *notes, struct buffer *out);
