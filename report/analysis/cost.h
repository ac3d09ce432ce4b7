/* The measure in which findings and gaps are weighed: CPU time where that is known, else the memory
 * cost, or what comes closest where there are no periods or latencies. `total` is of all samples.
 */
#pragma once

#include <math.h>

#include "report/query/aggregate.h"

/* A gap that is worth telling has more than this share, in percent. */
#define LEAST_SHARE 1.0
enum { FEWEST_SAMPLES = 10 }; /* for a finding */

static inline uint64_t cost_of(struct tally part, struct tally total)
{
	return total.time     ? part.time
	       : total.cost   ? part.cost
	       : total.weight ? part.weight
	       : total.period ? part.period
			      : part.samples;
}

static inline const char *cost_name(const struct dataset *dataset, struct tally total)
{
	return total.time     ? dataset_time_name(dataset)
	       : total.cost   ? "memory cost"
	       : total.weight ? "sampled latency"
	       : total.period ? "sampled events"
			      : "samples";
}

static inline double cost_percent(double cost, struct tally total)
{
	return 100 * (cost / (double)MAX(cost_of(total, total), 1));
}

/* An estimate as a whole number, whatever a trace has claimed. */
static inline uint64_t cost_rounded(double cost)
{
	return cost > 0 ? (uint64_t)fmin(cost + 0.5, 0x1p63) : 0;
}

static inline double cost_share(struct tally part, struct tally total)
{
	return cost_percent((double)cost_of(part, total), total);
}

/* Whether a fault of that share could not show among so many samples. */
static inline bool are_few(uint64_t samples)
{
	return (double)samples * LEAST_SHARE < 100 * FEWEST_SAMPLES;
}
