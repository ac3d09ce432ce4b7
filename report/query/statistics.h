/* Figures that follow from a facet's bins. Each weighs a sample by its period, and is NAN where no
 * sample gave what it needs. The bins are in order, and several may have one value. */
#pragma once

#include "decode/level/data_src.h"
#include "report/query/aggregate.h"

/* Of a latency's bins. Samples that gave none do not count. */
double bins_mean(struct facet_bins bins);
/* The smallest value that at least `percent` of the events do not exceed. */
double bins_percentile(struct facet_bins bins, unsigned percent);

/* Of the bins of `mem`: the tier's share, in percent, of the events whose level is known. So
 * instructions that access no memory, which some PMUs sample too, dilute nothing. */
double bins_tier_share(struct facet_bins bins, enum tier tier);
/* Of the bins of `activity`: the share, in percent, of all that is not the user's own. */
double bins_kernel_share(struct facet_bins bins);
/* The time of the same, in ns. Needs a query with `times`. */
uint64_t bins_kernel_time(struct facet_bins bins);
