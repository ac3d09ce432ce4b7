/* `memrep export`: each format is a row in export.c and a function that writes to a descriptor.
 * The file gets its name only once that function has succeeded. */
#pragma once

#include "report/query/aggregate.h"
#include "report/view/view.h"

enum { EXPORT_MOST_KEYS = 16 };

struct export_job {
	struct invocation *invocation; /* its dataset is open */
	int fd;
	struct export_key {
		const char *name; /* the key's name or alias, whichever the user gave */
		const struct key *key;
	} keys[EXPORT_MOST_KEYS]; /* from --sort and --fields */
	size_t key_count;
};

void export_list_formats(struct words *out);

struct error *export_memrec(const struct export_job *job);
struct error *export_pprof(const struct export_job *job);
struct error *export_folded(const struct export_job *job);
struct error *export_csv(const struct export_job *job);

/* Whether every CSV has a column of this name. */
bool export_csv_has_column(const char *name);

/* Warns of what the file cannot say: losses, and reasons not to trust an event's shares. `totals`
 * has what was written of each of the dataset's events. */
void export_note_caveats(const struct export_job *job, const struct tally *totals);

struct error *view_export(struct invocation *invocation);
