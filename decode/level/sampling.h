/* What an event samples: with which hardware, what its period counts, and what it leaves out.
 *
 * All of it follows from the event's attr and from the machine that recorded it. The name counts
 * only where those do not tell, since a user may give an event any name. */
#pragma once

#include "decode/level/dialect.h"

enum period_unit {
	PERIOD_ACCESSES,
	PERIOD_OPERATIONS, /* of any kind: only the samples of loads and stores stand for accesses
			    */
	PERIOD_CYCLES,
	PERIOD_NANOSECONDS,
	PERIOD_EVENTS, /* anything else */
};

/* "accesses", "cycles". */
const char *period_unit_name(enum period_unit unit);

/* Whether the periods of the loads and stores among the samples add up to a number of accesses. */
static inline bool period_gives_accesses(enum period_unit unit)
{
	return unit == PERIOD_ACCESSES || unit == PERIOD_OPERATIONS;
}

/* Why an event's samples are no fair choice among all loads, or among all stores. */
enum sample_filter {
	SAMPLED_SLOW_LOADS,
	SAMPLED_SLOW_OPERATIONS,
	SAMPLED_L3_MISSES,
	SAMPLED_STREAMING_STORES,
	SAMPLED_BY_SPE_EVENTS,
	SAMPLED_BY_SPE_SOURCE,
	SAMPLED_BY_THRESHOLD,
	SAMPLED_BY_OUTCOME, /* the event is itself a kind of access, such as a miss */
	SAMPLE_FILTERS
};

/* "ldlat", "l3missonly": the term that sets it, where there is one. */
const char *sample_filter_name(enum sample_filter filter);

struct event_sampling {
	enum sampler sampler;
	enum period_unit unit; /* what the periods of its samples count */
	uint64_t filters;      /* BIT() of each enum sample_filter */
	uint64_t min_latency;  /* in cycles: faster accesses were not sampled; or 0 */
};

struct event_sampling event_sampling(const struct machine *machine, const struct event *event);
enum dialect event_dialect(const struct machine *machine, const struct event *event);
