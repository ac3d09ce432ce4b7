/* The loops that are timed. Each does `count` steps. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
	WIDE_INSTRUCTIONS = 66,	 /* in a step of loop_wide() */
	GATHER_INSTRUCTIONS = 7, /* in a step of a gather with filler, besides that */
	FILLERS = 3,
	SHORTEST_FILLER = 32, /* instructions; each of the others is twice the one before */
};

/* What a loop works on. */
struct loop_data {
	char *memory;
	size_t size, stride; /* bytes */
	void *at;	     /* where a chase goes on */
	uint64_t random;
};

typedef void loop_function(struct loop_data *data, size_t count);

/* An addition that waits for the one before, which takes a cycle on every CPU. */
loop_function loop_clock;
/* Additions that do not. */
loop_function loop_wide;
/* A branch on each byte. The size is a power of two. */
loop_function loop_branch;
/* Adds to the first word, through an index from memory. */
loop_function loop_count;
/* Adds to the first 4 bytes, as to a struct's member. They need not be aligned. */
loop_function loop_count_plainly;
loop_function loop_count_atomically;
/* Adds to one of the first four words, by chance. */
loop_function loop_count_in_bins;
/* Adds to a word every `stride` bytes, round and round. `count` is a multiple of their number. */
loop_function loop_update;
/* The same, but only loads. */
loop_function loop_stream;
/* Follows the ring. */
loop_function loop_chase;
/* Independent loads at random, without and with filler between them. The size is a power of two. */
loop_function loop_gather;
extern loop_function *const loop_gather_with_filler[FILLERS];
/* The same loads, but each waits for the one before. */
loop_function loop_gather_serially;

/* Grows a ring with a link every `stride` bytes, from its size to `size`. */
void loop_grow_ring(struct loop_data *ring, size_t size);
