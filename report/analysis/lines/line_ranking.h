/* Counts the lines that have contended samples, and finds those that have most, exactly and in
 * bounded memory.
 *
 * A table of limited size sums each line's samples. If it fills up, it goes on with a part of the
 * lines, chosen by their hash, and further sweeps take the other parts. */
#pragma once

#include "decode/level/data_src.h"
#include "report/query/sweep.h"

struct line_ranking_options {
	bool all;	      /* list every line, whatever memory that takes */
	enum contention kind; /* rank by this kind first, unless it is CONTENTION_NONE */
	uint64_t fewest; /* samples. A line with fewer is slight, and far fewer of those are listed
			  */
};

struct line_ranking *line_ranking_create(struct dataset *dataset,
					 struct line_ranking_options options);
void line_ranking_destroy(struct line_ranking *ranking);
/* The first sweep, for the caller to run. */
const struct sweep *line_ranking_sweep(const struct line_ranking *ranking);

struct line_counts {
	uint64_t all, slight;
	size_t with_leaders; /* how many of `lines` it takes to have the highest ranks of all */
};

/* Adds the identities of the listed lines to `lines`: the leaders, then those that are not slight,
 * then the slight ones, each by rank. */
struct error *line_ranking_finish(struct line_ranking *ranking, struct rowmap *lines,
				  struct line_counts *counts);
