/* Contention as a timer shows it: threads that use one line at the same time on different CPUs,
 * while one of them writes. overlap.c has the rules. */
#pragma once

#include "report/analysis/shared_line.h"

/* Why samples can be neither called contended nor cleared. */
enum doubt {
	DOUBT_APART,	   /* the line's other users were not running */
	DOUBT_THIN,	   /* they were, but were too seldom sampled on it */
	DOUBT_UNADDRESSED, /* other threads ran, and the sample's own line is not known */
	DOUBT_UNPLACED,	   /* it has no CPU, thread or time */
	DOUBTS
};

struct overlap {
	bool sees; /* some sample could have shown contention */
	/* As parts of the timer's samples, from 0 to 1. The second is a part of the first. */
	double doubts[DOUBTS], doubts_between_processes[DOUBTS];
	struct rowmap lines; /* the identities of those that are contended */
	struct rowmap uses;  /* for overlap_of() */
};

/* Deinitialize `overlap`, which starts as zeros, whether or not this fails. */
struct error *overlap_find(struct dataset *dataset, const struct rowmap *lifetimes,
			   struct overlap *overlap);
void overlap_deinit(struct overlap *overlap);

struct overlap_use {
	double contended; /* the part of the samples, from 0 to 1 */
	bool writes;	  /* if only by a store that follows */
	bool takes_lock;  /* see busy_lock.h */
};

/* For a timer's access. */
struct overlap_use overlap_of(const struct overlap *overlap, const struct line_access *access);
