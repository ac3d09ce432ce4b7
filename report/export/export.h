/* `memrep export`: each format is a file that defines `NAME_export`, and a name in export.c. What
 * it writes gets its name only once that has succeeded. */
#pragma once

#include "report/query/aggregate.h"
#include "report/view/view.h"

enum { EXPORT_MOST_KEYS = 16 };

struct export_job {
	struct app *app; /* its dataset is open */
	const struct export_format *format;
	int fd;
	struct export_key {
		const char *name; /* the key's name or alias, whichever the user gave */
		const struct key *key;
	} keys[EXPORT_MOST_KEYS]; /* from --sort and --fields */
	size_t key_count;
};

struct export_format {
	const char *name, *help;
	struct error *(*write)(const struct export_job *job);
	bool (*has_column)(const char *name); /* one that every file has; may be NULL */
	/* One that it adds on request, although that is no sort key; may be NULL. */
	const struct key *(*find_column)(const char *name);
	bool binary;
	bool whole_trace; /* it converts one recording as it is: no merging, no filters */
	bool one_value;	  /* it has room for one number, which --weight-by picks */
};

void export_list_formats(struct words *out);

/* Warns of what the file cannot say: losses, and reasons not to trust an event's shares. `totals`
 * has what was written of each of the dataset's events. */
void export_note_caveats(const struct export_job *job, const struct tally *totals);
