/* What an event samples: with which hardware, what its period counts, and what it leaves out.
 *
 * All of it follows from the event's attr and from the machine that recorded it. The name counts
 * only where those do not tell, since a user may give an event any name. */
#pragma once

#include "fmt/trace/sideband.h"

enum sampler { SAMPLER_OTHER, SAMPLER_INTEL, SAMPLER_IBS, SAMPLER_SPE, SAMPLER_POWER };

enum sampler sampler_of(const struct machine *machine, const struct event *event);
/* Whether it is the store event of Intel's efficient cores. */
bool event_is_atom_stores(const struct machine *machine, const struct event *event);

enum period_unit {
	PERIOD_ACCESSES,
	PERIOD_OPERATIONS, /* of any kind: only the samples of loads and stores stand for accesses
			    */
	PERIOD_CYCLES,
	PERIOD_NANOSECONDS,
	PERIOD_EVENTS, /* anything else */
};

/* What the periods of the event's samples count. */
enum period_unit event_period_unit(const struct machine *machine, const struct event *event);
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

/* BIT() of each filter that the event has. */
uint64_t event_sample_filters(const struct machine *machine, const struct event *event);
/* "ldlat", "l3missonly": the term that sets it, where there is one. */
const char *sample_filter_name(enum sample_filter filter);
/* In cycles: faster accesses were not sampled. 0 if there is no such limit. */
uint64_t event_min_latency(const struct machine *machine, const struct event *event);
