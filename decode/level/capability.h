/* What an event's samples can tell. Code asks this, and never which source an event is from: that
 * only serves to say where figures came from. It all follows from what the trace stores. */
#pragma once

#include "fmt/trace/sideband.h"

/* A single sample may still lack what its event can tell. */
enum capability {
	CAP_LEVELS = 1 << 0, /* and whatever else data_src has, such as snoops and TLB results */
	CAP_LATENCY = 1 << 1,
	CAP_DATA_ADDRESS = 1 << 2,
	CAP_STRIDES = 1 << 3,
	/* Its ip made the access, and is not some way after it. COL_EXACT_IP overrules this. */
	CAP_EXACT_IP = 1 << 4,
	/* Its data_src is in no driver's dialect. */
	CAP_PLAIN_DATA_SRC = 1 << 5,
	/* The level LFB means a prefetched line. Otherwise it has other causes too. */
	CAP_PREFETCH_MARKS = 1 << 6,
	/* HITM is a model's verdict, and no measured transfer. */
	CAP_MODELLED_CONTENTION = 1 << 7,
	/* Some levels follow only from the sampled instruction. */
	CAP_LEVELS_FROM_CODE = 1 << 8,
	/* Each thread's stack is a mapping with MAPPING_STACK. */
	CAP_DECLARED_STACKS = 1 << 9,
	/* Its periods are measured nanoseconds of CPU time. */
	CAP_CLOCK = 1 << 10,
	/* It lands where time passes, and the instruction and its address were worked out from the
	 * registers. It has COL_ADDR_KIND and COL_ACTIVITY. */
	CAP_STALLS = 1 << 11,
	/* It has COL_DURATION and COL_STALL. */
	CAP_MODELLED_TIME = 1 << 12,
};

unsigned event_capabilities(const struct event *event);

/* Whether it has all of these. */
static inline bool event_has(const struct event *event, unsigned capabilities)
{
	return !(capabilities & ~event_capabilities(event));
}
