/* The cache lines that threads take from each other. */
#pragma once

#include "report/analysis/gaps.h"
#include "report/analysis/shared_line.h"

struct sharing {
	VEC(struct shared_line) lines; /* the most contended first */
	VEC(struct line_access) accesses;
	struct result *totals;	/* of all samples */
	bool has_evidence;	/* some event could show contention at all */
	struct tally contended; /* on all lines */
	struct gaps gaps;	/* its total has the time that could not be sampled */
};

/* The first sweep's, which a caller may combine with its own queries. */
struct query sharing_query(const struct dataset *dataset);
/* Takes over `totals`, which is that query's result. Deinitialize `sharing`, which starts as zeros,
 * whether or not this fails. */
struct error *sharing_find(struct dataset *dataset, struct result *totals, struct sharing *sharing);
void sharing_deinit(struct sharing *sharing);

/* The line's percentage of the CPU time if that is known, or else of all contended accesses. */
double sharing_share(const struct sharing *sharing, const struct shared_line *line);
