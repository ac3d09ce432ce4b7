/* Over how many bytes a row's accesses range, estimated from the few of them that were sampled.
 *
 * Addresses that lie about as far apart as their neighbours do are taken for samples of one range,
 * and a much wider gap for a hole between two. That needs few samples, but would count a few hot
 * lines in a large heap as the whole heap. So where lines, or larger cells, keep coming back, they
 * are counted instead, with an allowance for those that were not seen (Chao's estimator). */
#pragma once

#include "report/query/aggregate.h"

/* The facet that it is estimated from. Its value is the process and the line. */
extern const struct key footprint_facet;

/* In bytes, of the process in which it is largest; 0 if the samples are too few to tell. */
uint64_t bins_footprint(struct facet_bins bins);
