/* Shows rows of a query's result as a table, whose cells are made on demand. The result must last
 * until the document has been drawn. */
#pragma once

#include "report/query/field.h"

struct listing;

/* A table, as yet without columns, of an event's rows that have at least `percent` of overhead. */
struct listing *listing_create(struct document *document, struct table *table,
			       const struct result *result, struct event_span span, double percent);

/* Each adds a column to the table, and returns it so that the caller may hide it from somebody. */
struct table_column *listing_add_event(struct listing *listing);
struct table_column *listing_add_key(struct listing *listing, size_t index);
struct table_column *listing_add_field(struct listing *listing, const struct field *field);
