/* The sums that are kept of a group of samples. */
#pragma once

#include <stdint.h>

/* Samples stand for different numbers of events: under -F the kernel keeps changing the period, the
 * simulator samples misses more densely, and merged files have their own. So every share and mean
 * goes by `period` and `cost`, and the raw sums tell only how much evidence there is. */
struct tally {
	uint64_t samples;
	uint64_t weight;   /* the sum of latencies; 0 if no sample gave one */
	uint64_t period;   /* how many events the samples stand for; 0 if not known */
	uint64_t cost;	   /* how many cycles: the sum of latency times period */
	uint64_t timed;	   /* tally_events() of the samples that gave a latency */
	uint64_t time;	   /* CPU time in ns, as slice_time() gives it; 0 if not known */
	uint64_t stall;	   /* of that, waiting for memory */
	uint64_t modelled; /* the part of `time` whose stall is known */
};

/* A tally's members, as they follow a row's keys in result_words(). */
enum {
	SUM_SAMPLES,
	SUM_WEIGHT,
	SUM_PERIOD,
	SUM_COST,
	SUM_TIMED,
	SUM_TIME,
	SUM_STALL,
	SUM_MODELLED,
	SUMS
};

void tally_add(struct tally *sum, struct tally more);
void tally_subtract(struct tally *sum, struct tally part);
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
/* The percentage of the time that was spent waiting for memory; NAN if that is not known of most.
 */
double tally_stall_share(struct tally tally);
