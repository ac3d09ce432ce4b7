/* One instruction's accesses to one object, as one event sampled them, and how they move. The
 * simulator's strides tell that where there are any, and else the code does. */
#pragma once

#include "decode/code/loop.h"
#include "decode/code/origin.h"
#include "decode/code/stride.h"
#include "report/analysis/evidence/addresses.h"

/* The share of a reference's accesses that must agree for something to be its rule. */
#define STEADY 0.7

/* The innermost round some references. What a function has outside loops counts as one too. */
struct loop {
	struct loop_shape shape, outer;
	const struct reference *function; /* its first reference stands for it */
	uint64_t time, stall;	      /* of all its own instructions, without the kernel's time */
	bool examined, has_parameter; /* see loop_has_parameter() */
};

enum motion {
	MOTION_UNKNOWN,
	MOTION_FIXED,
	MOTION_STEPS,
	MOTION_VARIABLE_STEPS, /* the code steps evenly, but by how much is not known */
	MOTION_SCATTERED,
};

/* Where scattered addresses come from. */
enum lead {
	LEAD_UNKNOWN,
	LEAD_CHASED,
	LEAD_BUCKET,   /* a short chain, whose start is found at random in an array */
	LEAD_POINTERS, /* an array that is read in order */
	LEAD_INDICES,  /* likewise */
	LEAD_HASH,     /* or any other arithmetic or lookup that earlier misses do not hold up */
	LEAD_SEARCH,   /* the outcome of earlier comparisons */
};

/* Bytes within a step. */
struct part {
	uint64_t offset, size;
};
typedef VEC(struct part) part_vec;

struct reference {
	const uint64_t *symoff;
	uint64_t sym, object; /* values of those keys */
	uint64_t named_after; /* the object, as the event that knows it best names it */
	struct accesses accesses;
	address_vec addresses;
	struct facet_bins places;
	uint64_t line_size;
	const char *model;	/* the simulator's settings; empty for other events */
	bool measured;		/* it is a timer's */
	bool counted;		/* its periods are all its accesses */
	bool stores, contended; /* as a rule */
	struct loop *loop;
	const char *line; /* see user_line_of(); NULL too if it costs little */

	struct stride along, across; /* by the code, in its loop and in the one round that */
	enum motion motion;
	int64_t step;	  /* bytes, with MOTION_STEPS */
	uint64_t size;	  /* the bytes that it uses at each step; 0 if not known */
	uint64_t repeats; /* its accesses at each step: more than one in a short inner loop */
	part_vec parts;	  /* what its loop uses at each step, by the code; empty if not known */
	enum lead lead;
	uint64_t bucket; /* with LEAD_BUCKET, the address of the instruction that finds the start */
};

/* Sets the members from `along` on. The flow's focus is the instruction, or it is NULL if the code
 * is not to be had. `matters` says that an answer is worth more time. */
void reference_find_motion(struct reference *reference, struct flow *flow, size_t focus,
			   bool matters);

/* The place in a type that most of its accesses have; unknown if they do not agree. */
struct place reference_place(const struct reference *reference);
/* Where it is within each step, from the start of its block. False if that changes, as it does from
 * one column of a matrix to the next. */
bool reference_offset(const struct reference *reference, uint64_t *offset);

static inline uint64_t magnitude(int64_t number)
{
	return number < 0 ? -(uint64_t)number : (uint64_t)number;
}
