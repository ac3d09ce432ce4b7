/* Turns the filter options into a filter. */
#pragma once

#include "report/query/filter.h"

/* As typed. Each of a list's items is itself a comma-separated list. */
struct filter_options {
	str_vec comms, dsos, symbols, pids, tids, cpus, levels, types;
	str_vec where; /* KEY=VALUE,... */
	const char *time;
	uint64_t min_latency;
};

/* `span` is the time of the first and of the last sample, for times given in percent. */
struct error *filter_parse(const struct filter_options *options, struct value_range span,
			   struct filter *filter);
/* Whether filter_parse() will look at `span`. */
bool filter_needs_span(const struct filter_options *options);
/* The words that --level takes. */
void filter_list_levels(struct words *out);
