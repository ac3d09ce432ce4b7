/* Names in less room than they need.
 *
 * A name gives up what says least first: templates' arguments and parameter lists, from the
 * innermost out; the function in a site such as "table (init, db.c:82)"; outer namespaces; the far
 * end of a list or of a chain "a <- b <- c"; the inner members of a.b.c; the class; the site's
 * file. Only then does it lose its middle. All text is made printable, and widths are in terminal
 * columns. */
#pragma once

#include "base/buffer.h"
#include "base/strset.h"

/* Appends the name in at most `width` columns, and returns how many it takes. */
size_t shorten_name(struct buffer *out, const char *name, size_t width);

/* Names that are shown together, so that no two of them may come out alike. Those that would keep
 * the words in which they differ, or failing that get a number. Starts as zeros, but for `width`.
 */
struct short_names {
	size_t width;
	struct strset whole;
	str_vec shown; /* by ID in `whole` */
	struct arena arena;
};

void short_names_deinit(struct short_names *names);
void short_names_add(struct short_names *names, const char *name);
/* Call it once, after the last name is added. */
void short_names_settle(struct short_names *names);
/* As shorten_name(), which is what a name that was not added gets. Any thread may call it. */
size_t short_names_put(const struct short_names *names, const char *name, struct buffer *out);
