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
/* Makes it the dataset's, once that is open. */
struct error *filter_attach(const struct filter_options *options, const struct filter *filter,
			    struct dataset *dataset);
/* The words that --level takes. */
void filter_list_levels(struct words *out);
