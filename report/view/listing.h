/* Shows rows of a query's result as a table, whose cells are made on demand. The result must last
 * until the document has been drawn. */
#pragma once

#include "report/query/field.h"

struct listing;

/* A table of rows [first, first + rows), which are of one event, as yet without columns. */
struct listing *listing_create(struct document *document, struct table *table,
			       struct dataset *dataset, const struct result *result, size_t first,
			       size_t rows);

/* Each adds a column to the table, and returns it so that the caller may hide it from somebody. */
struct table_column *listing_add_event(struct listing *listing);
struct table_column *listing_add_key(struct listing *listing, size_t index);
struct table_column *listing_add_field(struct listing *listing, const struct field *field);
