/* The keys and fields that the user chose with --sort and --fields. */
#pragma once

#include "report/query/field.h"

struct selection {
	struct query query;
	struct selected_key {
		const char *name; /* as the user spelled them: a name or an alias */
		size_t index;	  /* in the query */
	} keys[2 * QUERY_MOST_KEYS];
	size_t key_count;
	const struct field *fields[MOST_FIELDS]; /* beyond those that are always shown */
	size_t field_count;
	bool show_event;
	bool children; /* rows count their callees' samples too */
};

/* A column of figures. */
struct shown_field {
	const struct field *field;
	const char *heading;
	bool own; /* it leaves the children out */
};

enum { MOST_SHOWN_FIELDS = MOST_FIELDS + 2 };

/* Either list may be NULL. A key among the fields is grouped by, and a field among the keys is
 * shown; a name that is both is a key in `sort` and a field in `extra`. */
struct error *selection_parse(const char *sort, const char *extra, struct selection *selection);
/* Adds a key as if it had been given last, by that name or alias. */
struct error *selection_add_key(struct selection *selection, const struct key *key,
				const char *name);

/* Adds the fields that people want of a trace that has time, and counts `time` from the start. */
void selection_add_time(struct selection *selection, const struct dataset *dataset);

/* Lists the fields in the order in which people see them, and returns their number. */
size_t selection_fields(const struct selection *selection, bool tells_kernel, bool has_latency,
			struct shown_field out[MOST_SHOWN_FIELDS]);
