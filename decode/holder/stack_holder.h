/* The variable that holds the blocks of one allocation stack: leads are followed from the allocator
 * outwards, and the outermost name wins. For one thread. */
#pragma once

#include "decode/heap/heap_site.h"
#include "decode/holder/holder.h"

struct stack_name {
	const char *text;	  /* NULL if there is none */
	struct stack_place place; /* where it gets the block */
	bool alone;		  /* it has no twin: all its blocks belong together */
	bool is_collection;	  /* a container, or an element of an array */
};

struct stack_holder {
	struct stack_name variable;
	/* The struct that its blocks are, unless a member or an element is the first to get them.
	 */
	struct stack_name type;
};

struct stack_holders;

struct stack_holders *stack_holders_create(struct heap_sites *sites, struct binary_set *set);
void stack_holders_destroy(struct stack_holders *holders);

/* `row` is one of the stack's blocks. See struct handover_question for `nearest`. The strings last
 * as long as `holders`. */
struct stack_holder stack_holder_find(struct stack_holders *holders, const site_vec *frames,
				      const struct allocation *row, bool nearest);
