/* Where an instruction's accesses go, from a bounded choice of its samples: see address_draw.h. */
#pragma once

#include "report/analysis/evidence/accesses.h"

struct address {
	uint64_t rank;
	uint64_t space; /* the input and the process */
	uint64_t addr, time, period;
	uint64_t block; /* where its heap block or variable starts; 0 if that is not known */
	uint64_t room;	/* if `addr` is only an array's base, that block's bytes from there on; else
			   0 */
	int64_t stride;
	uint32_t size; /* 0 if not known */
	bool has_stride, missed, faulted;
};

/* By space, then address. */
typedef VEC(struct address) address_vec;

/* Orders them by rank, which puts the fairest choice first. */
int compare_address_ranks(const void *left, const void *right);
void addresses_sort(address_vec *addresses);

/* The value that most of the addresses agree on, weighed by `value`, which gives a weight of 0 to
 * leave one out. Returns the share that has it, or 0 if too few are left. */
typedef uint64_t address_value_fn(const struct address *address, const void *context,
				  int64_t *value);
double addresses_vote(const address_vec *addresses, address_value_fn *value, const void *context,
		      int64_t *winner);

/* Whether much of one lies within the range of the other. */
bool addresses_overlap(const address_vec *a, const address_vec *b);
/* Whether most of `a` were sampled between the first and the last of `b`. */
bool addresses_are_during(const address_vec *a, const address_vec *b);
/* The largest power of two that divides all distances between their lines; 0 for a single line. */
uint64_t addresses_alignment(const address_vec *addresses, uint64_t line_size);
/* Adds more, and keeps the order. */
void addresses_merge(address_vec *addresses, const address_vec *more);
/* A copy by space, then time, for the caller to release. */
address_vec addresses_by_time(const address_vec *addresses);
/* If they mostly move one way as time passes, how often they cover their range so; else 0. */
double addresses_sweeps(const address_vec *addresses);

struct extent_of_use {
	uint64_t footprint,
		span;	     /* bytes, in the process that has most: in use, and first to last */
	uint64_t everywhere; /* the footprints of all processes together */
	uint64_t room;
};

/* Counts in units of `unit` bytes, a power of two. The footprints are 0 if the samples are too few
 * to tell. */
struct extent_of_use addresses_extent(const address_vec *addresses, uint64_t unit);
