/* How trees of calls are shown: the value of -g, in perf's words. The zero value is a bare -g. */
#pragma once

#include "base/error.h"

struct call_style {
	bool shown;
	bool given; /* -g had a value */
	enum call_shape {
		CALLS_GRAPH,
		CALLS_FRACTAL,
		CALLS_FLAT,
		CALLS_FOLDED,
		CALLS_WHOLE, /* flat, with one line a chain however long: for scripts */
	} shape;
	enum call_order { ORDER_USUAL, ORDER_CALLEE, ORDER_CALLER } order;
	enum call_grain { GRAIN_FUNCTION, GRAIN_ADDRESS, GRAIN_SRCLINE } grain;
	bool has_threshold, with_period;
	double threshold; /* in percent */
	uint64_t most;	  /* branches at a fork; 0 is all */
};

/* Adds a value such as "graph,0.5,caller" to a struct call_style. */
struct error *call_style_parse(const char *text, void *field);
/* Whether a word after -g is meant as its value. */
bool is_call_style(const char *text);

static inline double call_style_threshold(const struct call_style *style)
{
	return style->has_threshold ? style->threshold : 0.5;
}
