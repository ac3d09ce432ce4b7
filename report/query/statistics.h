/* Figures that follow from a facet's bins. Each weighs a sample by its period, and is NAN where no
 * sample gave what it needs. */
#pragma once

#include "decode/level/data_src.h"
#include "report/query/aggregate.h"

/* Makes these the first facets of a query that has none. */
enum { FACET_LEVEL, FACET_LATENCY };
void query_add_levels_and_latencies(struct query *query);

typedef VEC(struct facet_bin) bin_vec;

void bin_vec_deinit(bin_vec *bins);
/* To get the bins of several rows as those of one, add each row's, and then merge them. The values
 * must be one word, and no names. */
void bin_vec_add(bin_vec *all, struct facet_bins bins);
struct facet_bins bin_vec_merge(bin_vec *all);

/* Of a latency's bins. Samples that gave none do not count. */
double bins_mean(struct facet_bins bins);
/* The smallest value that at least `percent` of the events do not exceed. */
double bins_percentile(struct facet_bins bins, unsigned percent);

/* Of the bins of `mem`: the tier's share, in percent, of the events whose level is known. So
 * instructions that access no memory, which some PMUs sample too, dilute nothing. */
double bins_tier_share(struct facet_bins bins, enum tier tier);
