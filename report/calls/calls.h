/* A query's rows together with their samples' stacks.
 *
 * A sample counts for its own row. With children it also counts, once each, for the rows that it
 * would have if any of its callers had been sampled instead: only the keys about code change.
 * Filters on code then choose among those frames, and not among the samples. */
#pragma once

#include "report/calls/call_tree.h"
#include "report/query/aggregate.h"
#include "report/query/filter.h"

struct calls {
	struct result *stacks; /* by the query's keys, and last by the stack */
	bool children;
	struct filter of_samples, of_frames; /* these borrow the dataset's conditions */

	/* For calls.c alone. */
	struct rowmap values, verdicts;
	frame_vec frames;
	struct outline {
		uint32_t chain, depth, start_up;
	} * outlines; /* by stack; a depth of 0 until it is needed */
};

/* Sweeps. The query must have room for another key. Deinitialize `calls`, even if this fails. */
struct error *calls_find(struct dataset *dataset, const struct query *query, bool children,
			 bool by_call, struct calls *calls);
void calls_deinit(struct calls *calls);

/* The rows by so many of the query's first keys: of the samples themselves, or with children. The
 * caller destroys them. */
struct result *calls_own_rows(struct calls *calls, size_t key_count);
struct result *calls_rows_with_children(struct calls *calls, size_t key_count);

/* What a row's samples have in their stacks. */
struct call_member {
	uint32_t stack; /* a row of `stacks` */
	uint32_t depth; /* of the outermost frame that counts for the row */
};

#define SAMPLED_FRAME UINT32_MAX /* as a depth */

typedef VEC(struct call_member) call_members;

/* For each of the `rows` that has at least this share, its members. `rows` is by all of the query's
 * keys, with children if the calls are. The caller frees the lists and the array. */
call_members *calls_members(struct calls *calls, const struct result *rows, double least_share);

/* What the rows of an event with this total are ranked by. */
uint64_t calls_amount(const struct calls *calls, struct tally tally, struct tally total);

/* The percentage of that among the event's samples whose stacks are not whole. */
double calls_broken_share(struct calls *calls, size_t event);

enum call_part {
	PART_WHOLE,	  /* from the outermost frame to the member's */
	PART_CALLERS,	  /* the same without the member's */
	PART_FROM_MEMBER, /* from the member's to the sampled one */
	PART_CALLEES,	  /* the same without the member's */
};

/* Adds that part of the member's stack to the tree, without start-up code. */
void calls_add_path(struct calls *calls, struct call_member member, enum call_part part,
		    uint64_t amount, struct call_tree *tree);
