/* Warnings: what went wrong without stopping the work. Library code adds them, and a program shows
 * them. Each text is kept once. Any thread may add. The zero value is an empty list. */
#pragma once

#include "base/strset.h"

struct notes {
	struct strset set;   /* set.strings lists them in order of arrival */
	VEC(bool) withdrawn; /* by ID in `set` */
	bool has_loss;
};

void notes_deinit(struct notes *notes);
/* Does nothing if `notes` is NULL. */
void notes_add(struct notes *notes, const char *format, ...) PRINTF_LIKE(2, 3);
/* For one that says that a part of an input is missing, so that it is no whole record of its run.
 */
void notes_add_loss(struct notes *notes, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds each text of `from`, which has none that was withdrawn. */
void notes_add_all(struct notes *notes, const struct notes *from);
/* Adds `text` in place of `old`. Either may be NULL. */
void notes_replace(struct notes *notes, const char *old, const char *text);
/* The texts in alphabetical order, which does not depend on how threads ran. The caller frees the
 * vector; the strings stay the list's. */
str_vec notes_sorted(const struct notes *notes);
