/* The cache lines that threads take from each other.
 *
 * All contended lines and samples are counted, but unless all are asked for, only so many lines are
 * examined as fit in bounded memory. Those with the most contention go first. */
#pragma once

#include "report/analysis/gaps.h"
#include "report/analysis/lines/line_ranking.h"
#include "report/analysis/shared_line.h"

struct sharing {
	/* A caller may set these first. Two mean what a ranking's options do. */
	bool examines_all;
	enum contention ranks_by;
	const struct sweep *beside; /* unless NULL, sharing_find() runs it once, in a pass of its
				       own if need be */

	VEC(struct shared_line) lines; /* those that were examined, the most contended first */
	uint64_t line_count;	       /* with the others */
	/* The contended samples of the others, if none has enough for a verdict. Else they are a
	 * gap. */
	struct tally scattered;
	VEC(struct line_access) accesses;
	struct result *totals;	/* of all samples */
	bool has_evidence;	/* some event could show contention at all */
	struct tally contended; /* on all lines */
	struct gaps gaps;	/* its total has the time that could not be sampled */
	struct line_ranking *ranking;
};

/* The first sweep's, which a caller may combine with its own queries. Deinitialize `sharing`, which
 * starts as zeros, whatever fails. */
struct query sharing_query(struct dataset *dataset, struct sharing *sharing);
/* Takes over `totals`, which is that query's result. */
struct error *sharing_find(struct dataset *dataset, struct result *totals, struct sharing *sharing);
void sharing_deinit(struct sharing *sharing);

/* The line's percentage of the CPU time if that is known, or else of all contended accesses. */
double sharing_share(const struct sharing *sharing, const struct shared_line *line);
