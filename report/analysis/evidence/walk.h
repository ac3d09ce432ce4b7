/* A walk is what one loop does to one piece of data: those of its references that move together
 * over the same addresses. Arrays from one allocation call are separate walks, and the copies that
 * unrolling makes of an access are one. The rules judge walks. */
#pragma once

#include "report/analysis/evidence/reference.h"

struct walk {
	const struct walks *all;
	VEC(const struct reference *) references;
	const struct reference *leader; /* the costliest, which speaks for their loop and motion */
	uint64_t object;		/* a value of that key */
	struct accesses accesses;
	struct extent_of_use extent;
	/* In the unit of cost_of(): all that its accesses take, and what of that is known to be
	 * waiting for memory. */
	double cost, wait;

	const struct type *record; /* the struct that it visits one after another, or NULL */
	uint64_t element;	   /* the size of the value that it mostly reads or writes */
	/* With MOTION_STEPS, in bytes and as if the loop were not unrolled: from one place to the
	 * next, what it uses there, and what the lines bring along. */
	uint64_t step, used, fetched;
	double steps; /* how many it takes in all; 0 if accesses are not counted */
	bool column;  /* it comes back for the neighbouring bytes later */
};

struct walks {
	struct dataset *dataset;
	struct tally total; /* of all samples */
	VEC(struct walk) list;
	VEC(struct reference) references; /* by function */
	struct arena arena;		  /* for the loops */

	/* For walks.c alone: the evidence's rows that are chosen, and where each function's end. */
	u64_vec rows, ends;
	struct address_draw *draw;
};

/* Groups the references, which are those of one loop, and appends their walks. */
void walks_add_loop(struct walks *walks, const struct reference **references, size_t count);

/* Whether its time is a model's in part, so that the stall is known. */
static inline bool walk_is_modelled(const struct walk *walk)
{
	return walk->accesses.of[SUBSET_ALL].modelled;
}

/* Whether it uses most of each line that it fetches. */
static inline bool walk_is_dense(const struct walk *walk)
{
	return walk->leader->motion == MOTION_STEPS && 2 * walk->used > walk->fetched;
}

/* Whether its object is a variable or an allocation site, and not a whole mapping. */
static inline bool walk_has_blocks(const struct walk *walk)
{
	return walk->leader->addresses.len && walk->leader->addresses.at->block;
}

/* In bytes: the simulator's, or else the largest that an input's machine has, or a usual size. */
struct cache_sizes {
	uint64_t l1, l2, l3;
};
struct cache_sizes cache_sizes_of(const struct walk *walk);

/* How often it covers its data in each process; 0 if that is not known. */
double walk_passes(const struct walk *walk);
/* Whether it only writes its data, once. How the data should lie is for its readers to say. */
bool walk_sets_up(const struct walk *walk);
/* Whether its loop does so little else that its time must be that of its accesses. */
bool walk_is_bare(const struct walk *walk);
bool walks_overlap(const struct walk *a, const struct walk *b);

/* What it saves if it has to fetch only `part` of the lines. */
double walk_saving_of_lines(const struct walk *walk, double part);
/* What it saves if its accesses need only take `floor` ns in all, and nothing else changes. Where
 * that is not known, the `usual` part of its waiting. */
double walk_saving_down_to(const struct walk *walk, double floor, double usual);
