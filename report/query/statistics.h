/* Figures that follow from a facet's bins. Each is NAN where no sample gave what it needs. */
#pragma once

#include "decode/level/data_src.h"
#include "report/query/aggregate.h"

/* Of a latency's bins. Samples that gave none do not count. */
double bins_mean(struct facet_bins bins);
/* The smallest value that at least `percent` of the samples do not exceed. */
double bins_percentile(struct facet_bins bins, unsigned percent);

/* Of the bins of `mem`: the tier's share, in percent, of the samples whose level is known. So
 * instructions that access no memory, which some PMUs sample too, dilute nothing. */
double bins_tier_share(struct facet_bins bins, enum tier tier);
