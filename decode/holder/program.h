/* The functions that pointers are followed through, and what is known of those that they call.
 *
 * Functions are analysed when first asked for. All work is counted, and past a bound nothing more
 * is found, so that no binary can hold up the end of a recording. For one thread. */
#pragma once

#include "decode/holder/terms.h"

enum { MOST_HOPS = 6 };

/* A way from a pointer to a block. Each hop moves the pointer and loads the next one from there;
 * without hops, it points to the block itself. */
struct route {
	size_t count;
	struct hop {
		int64_t offset;
		uint32_t step; /* as in a term */
	} hops[MOST_HOPS];
};

/* Adds a first hop, by the term's offset and step. False if there are too many. */
bool route_prepend(struct route *route, struct term address);

/* Which registers carry pointers between functions. */
struct convention {
	uint8_t first_argument;
	uint8_t second_result;
	uint64_t arguments; /* BIT() of each, with that for the address of a result */
};

struct convention convention_of(const struct instruction_set *set);

struct program {
	struct binary_set *set;
	struct callees *callees;
	struct rowmap by_function; /* binary, symbol or address -> an index in `functions` */
	VEC(struct terms *) functions;
	size_t held;   /* instructions in those */
	size_t effort; /* instructions run so far */
};

void program_init(struct program *program, struct binary_set *set);
void program_deinit(struct program *program);
/* Frees the functions if they are many. */
void program_trim(struct program *program);
/* Counts work, and returns whether there may be more. */
bool program_spend(struct program *program, size_t effort);

/* The function round the site, until the next trim; or NULL. */
struct terms *program_function(struct program *program, struct site site);
/* The same for the target of a call, if that is short and in the same binary. */
struct terms *program_short_callee(struct program *program, const struct terms *caller,
				   size_t index);

/* What a callee's term is to its caller, whose state before the call is given. False if it is
 * nothing that the caller has. */
bool program_translate(struct program *program, struct terms *callee, struct terms *caller,
		       const struct terms_state *state, struct term *term);
/* Replaces the result of a mere accessor, such as an unoptimised `operator[]`, by what that
 * computes. Returns whether it did. */
bool program_see_through(struct program *program, struct terms *terms, struct term *term);
