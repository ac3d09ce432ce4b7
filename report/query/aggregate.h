/* Groups samples by event and keys, in parallel and exactly.
 *
 * A facet breaks each group down by one more key without splitting the group: its levels, say, or
 * its latencies, from which exact percentiles follow. */
#pragma once

#include "report/key/key.h"
#include "report/query/tally.h"

enum { QUERY_MOST_KEYS = 24, QUERY_MOST_FACETS = 8 };

struct query {
	const struct key *keys[QUERY_MOST_KEYS];
	size_t key_count;
	const struct key *facets[QUERY_MOST_FACETS];
	size_t facet_count;
	const struct filter *filter; /* applied after the dataset's; may be NULL */
	bool unfiltered;	     /* the dataset's does not apply */
	bool of_totals;		     /* not of samples: see totals_scan() */
	bool means;		     /* also sum `timed`, for tally_mean() */
	bool times;		     /* also sum that and `time`, and order the rows by time */
	/* Its rows will go below those of a coarser result, so its last key is the one that tells
	 * them apart. */
	bool nests;
	bool by_cost; /* order them as without `times` */
	/* Events of one source that tell the same, as loads and stores do, count as the first. */
	bool pools_events;
	/* Those that are joined to a timer count as that too. It goes with join_remainder(). */
	bool pools_joined;
	const struct sweep *beside; /* to be run in the same pass; may be NULL */
};

/* The event under which the query counts this one's samples. */
size_t query_event(const struct query *query, const struct dataset *dataset, size_t index);

/* The place of the key by whose time the rows go before all else, or SIZE_MAX. */
size_t query_time_key(const struct query *query);

/* A key or facet that the query already has is not added again. Both return its place. */
size_t query_add_key(struct query *query, const struct key *key);
size_t query_add_facet(struct query *query, const struct key *key);

struct facet_bin {
	uint64_t value[KEY_MOST_WORDS];
	struct tally tally;
};

/* In ascending order of value, so an unknown one is last. */
struct facet_bins {
	const struct facet_bin *at;
	size_t len;
};

/* An event's rows are [first, first + rows). */
struct event_span {
	size_t first, rows;
	struct tally total;
};

/* Rows are ordered by event, by query_time_key(), then by falling time, cycles and events, then by
 * key. */
struct result {
	struct dataset *dataset;
	struct query query;
	struct event_span *spans; /* by event */
	/* Among result_words(): where each key's value is, and how many come before the tally. */
	size_t key_offsets[QUERY_MOST_KEYS], key_width;

	/* For this folder alone. */
	size_t sum_width;
	struct partial **partials; /* by worker, while sweeping */
	struct rowmap groups;	   /* not to be searched: see merge_all() */
	uint32_t *order;	   /* the group of each row */
	struct facet {
		struct facet_bin *bins;
		size_t *ends; /* by group */
	} facets[QUERY_MOST_FACETS];
};

struct error *aggregate(struct dataset *dataset, const struct query *query, struct result **out);
/* Answers all the queries, each with its own filter, from one sweep. */
struct error *aggregate_all(struct dataset *dataset, const struct query *queries, size_t count,
			    struct result **out);
/* What the same query would give with only `count` of its keys, from `first` on. Reads no samples.
 */
struct result *result_coarsen(const struct result *fine, size_t first, size_t count);
/* To regroup rows in any other way: begin a result with so many of fine's first keys and
 * perhaps one more, add rows of `fine` under the words of their groups, and end it. A row may go
 * into several groups, or none: shares stay those of fine's totals. */
struct result *result_begin(const struct result *fine, size_t count, const struct key *more);
/* The group's number. They count from 0. */
size_t result_group(struct result *result, const uint64_t *words);
void result_add(struct result *result, size_t group, const struct result *fine, size_t row);
void result_end(struct result *result, const struct result *fine);
void result_destroy(struct result *result);
/* A guard for SCOPED(). */
void result_release(struct result **result);

size_t result_rows(const struct result *result);
size_t result_event(const struct result *result, size_t row);
const uint64_t *result_key(const struct result *result, size_t row, size_t key);
bool result_put_label(const struct result *result, size_t row, size_t key, struct buffer *out);
struct tally result_tally(const struct result *result, size_t row);
/* Its tally_overhead() of its event's total. */
double result_overhead(const struct result *result, size_t row);
/* Its percentage of what its event's rows are ordered by: their time, or else the same. */
double result_share(const struct result *result, size_t row);
/* A row as it is stored: its event, its keys' values, and its tally. Fastest when
 * rows are asked for in order. */
const uint64_t *result_words(const struct result *result, size_t row);
/* Empty unless `key` is one of the query's facets. */
struct facet_bins result_facet(const struct result *result, size_t row, const struct key *key);
/* For each row of `finer`, whose keys from `first` on are the same, the row that holds its samples,
 * or ROWMAP_ABSENT. The caller frees it. */
size_t *result_parents(const struct result *result, const struct result *finer, size_t first);

/* Some of an event's rows, counted from its first, that have among them the longest label of each
 * key and the largest of each sum. False if it cannot find few. */
bool result_extreme_rows(const struct result *result, size_t event, u64_vec *rows);

/* Of all events. Time that was joined to other events' samples counts once. */
struct tally result_total(const struct result *result);
/* The CPU time that shares are taken of, in ns, with what could not be sampled. */
uint64_t result_run_time(const struct result *result);
/* The event with the most cycles, or else the most samples. Events of accesses come first. */
size_t result_costliest_event(const struct result *result);
/* The event with the most time among those that have these capabilities; SIZE_MAX if none has any.
 */
size_t result_slowest_event(const struct result *result, unsigned capabilities);
