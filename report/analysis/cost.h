/* The measure in which findings and gaps are weighed: CPU time where that is known, else the memory
 * cost, or what comes closest where there are no periods or latencies. `total` is of all samples.
 */
#pragma once

#include "report/query/aggregate.h"

/* A finding has more than this share, in percent, and so has a gap that is worth telling. */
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

static inline double cost_percent(uint64_t cost, struct tally total)
{
	return 100 * ((double)cost / (double)MAX(cost_of(total, total), 1));
}

static inline double cost_share(struct tally part, struct tally total)
{
	return cost_percent(cost_of(part, total), total);
}

/* Whether the smallest finding could not show among so many samples. */
static inline bool are_few(uint64_t samples)
{
	return (double)samples * LEAST_SHARE < 100 * FEWEST_SAMPLES;
}

static inline bool cost_matters(struct tally part, struct tally total)
{
	return part.samples >= FEWEST_SAMPLES && cost_share(part, total) > LEAST_SHARE;
}
