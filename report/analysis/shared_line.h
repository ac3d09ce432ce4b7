/* One contended line, and whether the threads that take it from each other want the same bytes. */
#pragma once

#include "decode/level/data_src.h"
#include "report/analysis/lifetime.h"
#include "report/query/aggregate.h"

enum { FEWEST_CONTENDED = 3 }; /* samples, for a verdict */
/* A timer's, for a finding. They are proven by each other, so fewer do than under other rules. */
enum { FEWEST_INFERRED = 2 * FEWEST_CONTENDED };

/* The kinds of sharing, a bit each. */
enum verdict { VERDICT_UNCLEAR, VERDICT_FALSE, VERDICT_TRUE, VERDICT_BOTH };

/* Samples on one line that agree in all these. Names are values of the keys of those names. */
struct line_access {
	uint64_t line[KEY_MOST_WORDS]; /* its identity */
	uint64_t addr, size;	       /* the size is 0 where it is not known */
	uint64_t input, pid, tid, node;
	uint64_t symoff[KEY_MOST_WORDS];
	uint64_t sym, symline, object, field[KEY_MOST_WORDS];
	enum contention contention;
	bool store, locked, load;
	bool writes;	     /* also if it is locked, or a timer's load whose store follows */
	bool takes_lock;     /* see busy_lock.h */
	bool timer;	     /* a line has only a timer's accesses, or none of them */
	enum verdict shares; /* set where the line has a verdict */
	size_t rank;	     /* settles ties in the order */
	struct tally tally;
	/* So much of its time was measured on the other half of its update: see line_time.h. */
	uint64_t partner[KEY_MOST_WORDS], partner_time;
};

/* Of samples, and of the events that they stand for. */
struct amount {
	double samples, events;
};

struct shared_line {
	uint64_t address, size; /* as the process that was hit most has it */
	struct line_access *at; /* by thread, then address */
	size_t len;
	const struct line_access *most_contended;
	struct tally contended;
	uint64_t by_kind[CONTENTION_KINDS], threads, processes;
	/* How much of the contention points to each kind of sharing. */
	struct amount false_evidence, true_evidence;
	enum verdict verdict;
	/* The simulator marks each side once it has seen a few turns, and then what is not marked
	 * happened at another time. In a short contest one side may have ended by then.
	 * A timer's samples are marked on both sides or not at all. */
	bool both_sides_marked;
};

/* Sets the line's verdict and evidence, and how each of its accesses shares. */
void shared_line_judge(struct shared_line *line, const struct rowmap *lifetimes);
/* The part of some of its samples that is due to one of the kinds of sharing that it has. */
struct tally shared_line_part(const struct shared_line *line, enum verdict kind, struct tally all);
/* "false sharing", "true sharing", "both" or "unclear". */
const char *verdict_name(enum verdict verdict);
