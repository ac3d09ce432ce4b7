/* What the user asked memrec to do. Each part goes only to the code that it concerns. The zero
 * value is the default; strings point into argv. */
#pragma once

#include "record/sources/count/plan.h"
#include "record/sources/heap/watch_options.h"
#include "record/sources/sim/sim.h"

#define DEFAULT_OUTPUT "memrec.data"

/* In the order of --source's choices. */
enum source_id {
	SOURCE_AUTO,
	SOURCE_HARDWARE,
	SOURCE_SIM,
	SOURCE_TIMER,
	SOURCE_SOFTWARE,
	SOURCE_ID_COUNT
};

struct request {
	const char *output;
	enum source_id source;
	bool with_timer; /* beside the source, which is then neither auto nor the timer */
	bool quiet;
	bool no_symbols;
	bool data; /* sample in spite of --stat */
	bool heap; /* without it, only the simulator records allocations */
	struct watch_options watch;
	struct machine_options machine;
	struct target target;
	struct sample_options sampling;
	struct sample_options timing; /* that timer's */
	struct count_options counting;
	struct sim_options sim;
};

static inline bool request_runs_twice(const struct request *request)
{
	return request->with_timer && request->source == SOURCE_SIM;
}

static inline bool request_counts(const struct request *request)
{
	return request->counting.stat || request->counting.metrics.len;
}

/* Something other than retire latencies is sampled. */
static inline bool request_samples(const struct request *request)
{
	return !request->counting.stat || request->data;
}
