/* Puts a page together: page.html, with each {{FILE}} replaced by that file of this directory and
 * {{data}} by the documents as JSON. Nothing from a trace is ever written as markup. */
#pragma once

#include "base/notes.h"
#include "fmt/table/document.h"

struct page_file {
	const char *path, *text;
};

/* Made by scripts/embed. A NULL path ends it. */
extern const struct page_file builtin_page[];

/* Either document may be empty. */
void page_put(const struct document *samples, const struct document *counters,
	      const struct notes *notes, struct buffer *out);
