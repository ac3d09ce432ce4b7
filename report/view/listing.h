/* Shows rows of a query's result as a table, whose cells are made on demand. The result must last
 * until the document has been drawn. */
#pragma once

#include "report/app/selection.h"

struct listing;

/* For a result whose rows take in their children: the same rows without them. */
struct own_rows {
	struct result *result;
	size_t *of_row; /* ROWMAP_ABSENT where a row has no samples of its own */
};

/* Takes over `own`. */
void own_rows_init(struct own_rows *rows, struct result *own, const struct result *with_children);
void own_rows_deinit(struct own_rows *rows);
struct cell shown_field_cell(struct shown_field shown, const struct result *result,
			     const struct own_rows *own, size_t row);

/* A table, as yet without columns, of an event's rows that have at least `percent` of overhead. */
struct listing *listing_create(struct document *document, struct table *table,
			       const struct result *result, struct event_span span, double percent);

/* Each adds a column to the table, and returns it so that the caller may hide it from somebody. */
struct table_column *listing_add_event(struct listing *listing);
struct table_column *listing_add_key(struct listing *listing, size_t index);
struct table_column *listing_add_field(struct listing *listing, const struct field *field);
/* `own` is needed only for a field that leaves the children out, and must last as the result does.
 */
struct table_column *listing_add_shown(struct listing *listing, struct shown_field shown,
				       const struct own_rows *own);
