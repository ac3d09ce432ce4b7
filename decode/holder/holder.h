/* Which variable holds the block that a call in a stack leads to.
 *
 * A lead says how the callee hands the block over: in a register, through an argument, or by
 * keeping it in the container that it was called on. The caller's code and DWARF turn that into a
 * name, and perhaps into a lead for the next caller. In doubt there is neither. For one thread. */
#pragma once

#include "decode/holder/program.h"

struct lead {
	enum { LEAD_NONE, LEAD_RESULT, LEAD_ARGUMENT, LEAD_OWNER } kind;
	uint8_t reg;
	struct route route; /* from that register; for an owner, its last hop loads nothing */
};

struct holder {
	const char *name; /* NULL if there is none */
	size_t depth;	  /* of the inlined call at which it gets the block */
	bool is_part;	  /* it is a member or an element */
	bool is_global, is_container, is_untyped;
};

struct handover {
	struct holder holder;
	struct lead lead;
	/* The struct that the block is, if a plain variable or the function's result says so. */
	const char *type;
	uint64_t type_size;
	size_t type_depth;
	bool type_is_guess; /* it is only what the function returns */
};

enum { MOST_INLINED = 48 };

struct handover_question {
	struct site call;
	/* Of the functions that are inlined there, from the innermost to the outermost. */
	size_t depth_count;
	uint64_t wrappers, library; /* BIT() of each depth; the former's variables name nothing */
	uint32_t lines[MOST_INLINED];
	bool nearest; /* stop at the first member or element, and do not ask whose it is */
};

struct holders;

struct holders *holders_create(struct binary_set *set);
void holders_destroy(struct holders *holders);

/* The call that ends at the site; false if that is none, or if the code is not to be had. */
bool holders_callee(struct holders *holders, struct site call, struct callee *callee);
/* Its strings last as long as `holders`. */
struct handover holders_follow(struct holders *holders, const struct handover_question *question,
			       struct lead lead);
/* Starts from the `this` of the outermost library function that is inlined at the call. */
struct handover holders_find_owner(struct holders *holders,
				   const struct handover_question *question);
