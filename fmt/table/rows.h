/* The walk over a table's cells that all formats share.
 *
 * A format only says how one cell is spelled. Blocks of rows are drawn on as many threads as the
 * table allows and written in order, and a cell that recurs is copied instead of made again. */
#pragma once

#include "fmt/table/render.h"

/* A column that is shown. */
struct shown_column {
	const struct table_column *column;
	size_t index; /* in the table */
	bool first;
};

struct row_style {
	/* Appends a cell, with what parts it from the one before. Returns how many of the last
	 * bytes are padding, which no line ends with. Threads call it at once. */
	size_t (*put_cell)(const struct row_style *style, const struct shown_column *slot,
			   struct cell cell, struct buffer *out);
	const void *context;
	bool for_people; /* columns are known by their headings, not their names */
	bool header;	 /* those come first, as a row */
	const char *start, *end, *between; /* around rows; each may be NULL */
};

void rows_print(const struct table *table, const struct row_style *style, struct printer *printer);
/* Prints nothing, and gives the most that put_cell() returned in each column. The caller frees it.
 */
size_t *rows_measure(const struct table *table, const struct row_style *style);
