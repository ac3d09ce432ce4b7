/* The addresses and times for which an answer holds. A lookup starts from EXTENT_ALL, and each step
 * that could have gone another way narrows it. Both ends of a span are included. */
#pragma once

#include "base/vec.h"

struct span {
	uint64_t first, last;
};

struct extent {
	struct span addr, time;
};

#define EXTENT_ALL ((struct extent){ { 0, UINT64_MAX }, { 0, UINT64_MAX } })

static inline bool span_has(struct span span, uint64_t value)
{
	return value - span.first <= span.last - span.first;
}

/* Keeps the side of `edge` that `value` is on, and says whether that is from `edge` upwards. */
static inline bool span_cut(struct span *span, uint64_t value, uint64_t edge)
{
	if (value >= edge)
		span->first = MAX(span->first, edge);
	else
		span->last = MIN(span->last, edge - 1);
	return value >= edge;
}

/* Where `size` bytes end, or the last address if they would wrap. */
static inline uint64_t end_of(uint64_t start, uint64_t size)
{
	return start + MIN(size, UINT64_MAX - start);
}
