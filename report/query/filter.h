/* Which samples a sweep lets through. Each condition tests the value of one key, and all must hold.
 * The zero value lets everything through. */
#pragma once

#include "report/key/key.h"

struct condition {
	const struct key *key;
	/* A value passes if it is in one of the ranges, has one of the labels, or `test` says so.
	 */
	VEC(struct value_range) ranges;
	str_vec labels;
	bool (*test)(const struct condition *condition, struct dataset *dataset,
		     const uint64_t *value);
	uint64_t param;			/* for `test` */
	const char *name;		/* likewise; borrowed */
	uint64_t value[KEY_MOST_WORDS]; /* see condition_of_value() */
};

struct filter {
	VEC(struct condition) conditions;
	struct buffer description; /* as the user gave it */
	struct arena arena;
};

void filter_deinit(struct filter *filter);
/* Valid until the next one is added. */
struct condition *filter_add(struct filter *filter, const struct key *key);
/* A condition that just this value passes, even if it is unknown or shares its label. */
struct condition condition_of_value(const struct key *key, const uint64_t *value);
void filter_add_value(struct filter *filter, const struct key *key, const uint64_t *value);

/* BIT() of each column that the conditions read. */
uint64_t filter_columns(const struct filter *filter);
bool condition_accepts(const struct condition *condition, struct dataset *dataset,
		       const uint64_t *value);
/* Tells of each of the slice's rows whether it passes. All do if the filter is NULL. */
void filter_test(const struct filter *filter, struct slice *slice, bool passes[SCAN_ROWS]);
/* Replaces the rows of `kept` with those of the slice that pass. */
void filter_apply(const struct filter *filter, struct slice *slice, struct batch *kept);
