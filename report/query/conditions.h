/* Turns the filter options into a filter. */
#pragma once

#include "report/query/filter.h"

/* As typed. Each of a list's items is itself a comma-separated list. */
struct filter_options {
	str_vec comms, dsos, symbols, pids, tids, cpus, levels, types;
	str_vec where;	/* KEY=VALUE,... */
	str_vec events; /* a name each, since it may hold commas */
	const char *time;
	uint64_t min_latency;
};

struct error *filter_parse(const struct filter_options *options, struct filter *filter);

/* A filter for one value of one option. */
struct filter_value {
	struct filter filter;
	/* A name may hold commas, so each list of values comes first as one name. */
	bool is_list;
	size_t list; /* the index of that */
};

typedef VEC(struct filter_value) filter_values;

/* Appends one for each value that was typed. The caller ends the filters, even after a failure. */
struct error *filter_parse_values(const struct filter_options *options, filter_values *out);

/* Makes it the dataset's, once that is open. */
struct error *filter_attach(const struct filter_options *options, const struct filter *filter,
			    struct dataset *dataset);
/* The words that --level takes. */
void filter_list_levels(struct words *out);
