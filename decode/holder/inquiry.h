/* One question about one call, which cell.c and holder.c answer in turn: a pointer that was stored
 * leads to the cell's name, and a cell in a new struct leads to where that struct's pointer goes.
 */
#pragma once

#include "decode/holder/holder.h"
#include "decode/holder/pointer_flow.h"
#include "decode/holder/scope.h"
#include "decode/holder/spelling.h"

/* What a variable is at some instruction: equal to a term, or in memory at one. */
struct binding {
	struct placing *placing;
	struct spot spot;
};

struct inquiry {
	const struct handover_question *question;
	struct program *program;
	struct globals *globals;
	struct strset *texts;
	struct binary *binary;
	struct debug_info *info; /* locked; may be NULL */
	struct terms *terms;
	size_t index;		  /* of the call */
	struct terms_state state; /* before it */
	struct scope scope;
	VEC(struct binding) bindings;
	unsigned flows; /* run so far */
};

/* cell.c */
void inquiry_bind(struct inquiry *inquiry);
/* The route's first hop starts from the variable. The name is NULL if it does not fit. */
struct holder inquiry_spell(struct inquiry *inquiry, Dwarf_Die variable, size_t depth,
			    const struct route *route, bool to_container);
/* Names the word at `address`, from which `route` leads to the block; or the container there.
 * `depth` is that of the function which refers to it. */
struct handover inquiry_name_cell(struct inquiry *inquiry, struct term address, struct route route,
				  size_t depth, bool to_container);

/* initialised.c: the variable without a location that the call seems to initialise, or NULL; and
 * what an instruction says of that. */
const struct variable *inquiry_initialised(struct inquiry *inquiry, size_t depth);
enum use { USE_NONE, USE_LATER, USE_ON_ITS_LINE };
enum use inquiry_judge_use(struct inquiry *inquiry, const struct variable *variable, size_t index,
			   const struct holding *holding);

/* holder.c: follows what `holding` marks after the instruction, from which `route` leads on. */
struct handover inquiry_follow(struct inquiry *inquiry, size_t index, struct holding holding,
			       struct route route);

static inline bool inquiry_may_name(const struct inquiry *inquiry, size_t depth)
{
	return depth < inquiry->question->depth_count &&
	       !(inquiry->question->wrappers & BIT(depth));
}

/* What is declared after the call may hold the block later, but did not receive it. */
static inline bool inquiry_is_later(const struct inquiry *inquiry, const struct variable *variable)
{
	uint32_t line =
		variable->depth < MOST_INLINED ? inquiry->question->lines[variable->depth] : 0;
	return !variable->is_parameter && line && (uint32_t)variable->line > line;
}
