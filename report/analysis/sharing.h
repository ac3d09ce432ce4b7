/* The cache lines that threads take from each other, and whether they want the same bytes of them.
 */
#pragma once

#include "decode/level/data_src.h"
#include "report/analysis/gaps.h"

enum verdict { VERDICT_UNCLEAR, VERDICT_FALSE, VERDICT_TRUE, VERDICT_BOTH };

/* Samples on one line that agree in all these. Names are values of the keys of those names. */
struct line_access {
	uint64_t line[KEY_MOST_WORDS]; /* its identity */
	uint64_t addr, size;	       /* the size is 0 where it is not known */
	uint64_t input, tid, node;
	uint64_t symoff[KEY_MOST_WORDS];
	uint64_t sym, symline, object[KEY_MOST_WORDS], field[KEY_MOST_WORDS];
	enum contention contention;
	bool store, locked, load;
	bool shares_truly, shares_falsely; /* set where the line has a verdict; it can be both */
	size_t rank;			   /* settles ties in the order */
	struct tally tally;
};

/* Of samples, and of the events that they stand for. */
struct amount {
	double samples, events;
};

struct shared_line {
	uint64_t address, size; /* as the process that was hit most has it */
	struct line_access *at; /* by thread, then address */
	size_t len;
	struct tally contended;
	uint64_t by_kind[CONTENTION_KINDS], loads, stores, threads;
	/* How much of the contention points to each kind of sharing. */
	struct amount false_evidence, true_evidence;
	enum verdict verdict;
	/* The simulator marks each side once it has seen a few turns, and then what is not marked
	 * happened at another time. In a short contest one side may have ended by then. */
	bool both_sides_marked;
};

struct sharing {
	VEC(struct shared_line) lines; /* the most contended first */
	VEC(struct line_access) accesses;
	struct result *totals;	/* of all samples */
	bool has_evidence;	/* some event could show contention at all */
	struct tally contended; /* on all lines */
	struct scope scope;
};

/* Deinitialize `sharing`, which starts as zeros, whether or not this fails. */
struct error *sharing_find(struct dataset *dataset, struct sharing *sharing);
void sharing_deinit(struct sharing *sharing);

/* The line's percentage of all contended accesses. */
double sharing_share(const struct sharing *sharing, const struct shared_line *line);
/* "false sharing", "true sharing", "both" or "unclear". */
const char *verdict_name(enum verdict verdict);
