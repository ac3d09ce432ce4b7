/* Fields: the figures that can be shown for a group of samples. */
#pragma once

#include "fmt/table/document.h"
#include "report/query/aggregate.h"

enum { MOST_FIELDS = 64 };

struct field {
	const char *name, *heading, *help;
	const struct key *facet; /* what it is computed from, or NULL */
	enum column_type type;
	unsigned param;
	struct cell (*value)(const struct field *field, const struct result *result, size_t row);
};

/* The first of all_fields[], which code names. */
/* clang-format off */
enum field_id {
	FIELD_OVERHEAD, FIELD_SAMPLES, FIELD_WEIGHT, FIELD_PERIOD, FIELD_COST,
	FIELD_SECONDS, FIELD_STALL, FIELD_KERNEL, FIELD_FOOTPRINT,
	FIELD_MEAN, FIELD_MEDIAN, FIELD_P90, FIELD_P99,
};
/* clang-format on */

extern const struct field all_fields[];

/* For sums and settings in which 0 means that none was given. */
static inline struct cell cell_if_any(uint64_t value)
{
	return value ? cell_integer(value) : cell_unknown();
}

/* The same for a time in ns. */
static inline struct cell cell_seconds(uint64_t time)
{
	return time ? cell_number((double)time / 1e9) : cell_unknown();
}

void field_list(struct words *out);

/* NULL if there is none. Letter case does not matter. */
const struct field *field_find(const char *name);
/* The field that gives a tier's share. */
const struct field *field_of_tier(unsigned tier);
