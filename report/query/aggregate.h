/* Groups samples by event and keys, in parallel and exactly.
 *
 * A facet breaks each group down by one more key without splitting the group: its levels, say, or
 * its latencies, from which exact percentiles follow. */
#pragma once

#include "report/key/key.h"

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
	/* Events of one source that tell the same, as loads and stores do, count as the first. */
	bool pools_events;
	/* Those that are joined to a timer count as that too. It goes with join_remainder(). */
	bool pools_joined;
};

/* The event under which the query counts this one's samples. */
size_t query_event(const struct query *query, const struct dataset *dataset, size_t index);

/* A key or facet that the query already has is not added again. Both return its place. */
size_t query_add_key(struct query *query, const struct key *key);
size_t query_add_facet(struct query *query, const struct key *key);

/* Samples stand for different numbers of events: under -F the kernel keeps changing the period, and
 * merged files have their own. So every share and mean goes by `period` and `cost`, and the raw
 * sums tell only how much evidence there is. */
struct tally {
	uint64_t samples;
	uint64_t weight; /* the sum of latencies; 0 if no sample gave one */
	uint64_t period; /* how many events the samples stand for; 0 if not known */
	uint64_t cost;	 /* how many cycles: the sum of latency times period */
	uint64_t timed;	 /* tally_events() of the samples that gave a latency */
	uint64_t time;	 /* CPU time in ns, as slice_time() gives it; 0 if not known */
	uint64_t stall;	 /* of that, as slice_stall() gives it */
};

/* A tally's members, as they follow a row's keys in result_words(). */
enum { SUM_SAMPLES, SUM_WEIGHT, SUM_PERIOD, SUM_COST, SUM_TIMED, SUM_TIME, SUM_STALL, SUMS };

void tally_add(struct tally *sum, struct tally more);
/* Multiplies the raw sums by `of_samples`, and those that go by periods by `of_events`. Both are
 * from 0 to 1. */
struct tally tally_scale(struct tally tally, double of_samples, double of_events);

/* What shares are made of. Where the periods are not known, the samples count alike. */
static inline uint64_t tally_events(struct tally tally)
{
	return tally.period ?: tally.samples;
}

static inline uint64_t tally_cycles(struct tally tally)
{
	return tally.period ? tally.cost : tally.weight;
}

/* The part's share of the cycles in percent, or of the events if the whole has no latency. */
double tally_overhead(struct tally part, struct tally whole);
/* The mean latency, or NAN if no sample gave one. */
double tally_mean(struct tally tally);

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

/* Rows are ordered by event, then by falling time, cycles and events, then by key. */
struct result {
	struct dataset *dataset;
	struct query query;
	struct event_span *spans; /* by event */
	/* Among result_words(): where each key's value is, and how many come before the tally. */
	size_t key_offsets[QUERY_MOST_KEYS], key_width;

	/* For aggregate.c alone. */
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
/* A row as it is stored: its event, its keys' values, and its tally. Fastest when
 * rows are asked for in order. */
const uint64_t *result_words(const struct result *result, size_t row);
/* Empty unless `key` is one of the query's facets. */
struct facet_bins result_facet(const struct result *result, size_t row, const struct key *key);
/* For each row of `finer`, whose keys from `first` on are the same, the row that holds its samples,
 * or ROWMAP_ABSENT. The caller frees it. */
size_t *result_parents(const struct result *result, const struct result *finer, size_t first);

/* Of all events. Time that was joined to other events' samples counts once. */
struct tally result_total(const struct result *result);
/* The CPU time that shares are taken of, in ns, with what could not be sampled. */
uint64_t result_run_time(const struct result *result);
/* The event with the most cycles, or else the most samples. Events of accesses come first. */
size_t result_costliest_event(const struct result *result);
/* The event with the most time among those that have these capabilities; SIZE_MAX if none has any.
 */
size_t result_slowest_event(const struct result *result, unsigned capabilities);
