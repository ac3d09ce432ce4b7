/* What follows from a result's sums by event: the whole, and the event that matters most. */
#include "report/query/aggregate.h"

struct tally result_total(const struct result *result)
{
	struct tally total = { 0 };
	const struct dataset *dataset = result->dataset;
	for (size_t event = 0; event < dataset->events.len; event++) {
		struct tally its = result->spans[event].total;
		if (dataset_joins(dataset, &dataset->events.at[event]))
			its.time = its.stall = its.modelled = 0;
		tally_add(&total, its);
	}
	return total;
}

uint64_t result_run_time(const struct result *result)
{
	const struct dataset *dataset = result->dataset;
	uint64_t time = dataset_time_without_samples(dataset);
	for (size_t event = 0; event < dataset->events.len; event++)
		if (dataset_counts_time(dataset, &dataset->events.at[event]))
			time += result->spans[event].total.time;
	return time;
}

size_t result_slowest_event(const struct result *result, unsigned capabilities)
{
	size_t best = SIZE_MAX;
	for (size_t i = 0; i < result->dataset->events.len; i++)
		if (event_has(&result->dataset->events.at[i], capabilities) &&
		    result->spans[i].total.time >
			    (best == SIZE_MAX ? 0 : result->spans[best].total.time))
			best = i;
	return best;
}

/* An event that is sampled for its retire latency, say, has weights but tells of no access. */
static bool has_accesses(const struct result *result, size_t event)
{
	return result->spans[event].total.samples &&
	       result->dataset->events.at[event].columns &
		       (BIT(COL_ADDR) | BIT(COL_DATA_SRC) | BIT(COL_MMCRA));
}

size_t result_costliest_event(const struct result *result)
{
	size_t best = 0;
	for (size_t i = 1; i < result->dataset->events.len; i++) {
		struct tally its = result->spans[i].total, most = result->spans[best].total;
		int order = COMPARE(has_accesses(result, i), has_accesses(result, best));
		order = order ?: COMPARE(tally_cycles(its), tally_cycles(most));
		if (order ? order > 0 : its.samples > most.samples)
			best = i;
	}
	return best;
}
