/* The side-band's tables, described as data so that one writer and one reader serve them all. A
 * field's column ID is its place in the list, so new fields go at the end. */
#pragma once

#include "fmt/native/chunk.h"
#include "fmt/trace/sideband.h"

struct stored_field {
	size_t offset;
	bool is_string;
};

struct stored_table {
	size_t vec_offset, row_size; /* where the rows are in a side-band, and how large */
	const struct stored_field *fields;
	size_t field_count;
	enum chunk_kind kind;
	bool vital; /* written again at the end, since nothing makes sense without it */
};

extern const struct stored_table stored_tables[];
extern const size_t stored_table_count;

/* NULL for a kind that is no side-band table, or that this version does not know. */
const struct stored_table *stored_table_find(uint64_t kind);

const void *stored_table_rows(const struct stored_table *table, const struct sideband *sideband,
			      size_t *count);
/* Makes the table at least `count` rows long, adding blank rows, and returns its first row. */
void *stored_table_extend(const struct stored_table *table, struct sideband *sideband,
			  size_t count);
