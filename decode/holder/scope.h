/* The variables that are in scope at one call, and where DWARF says that each is.
 *
 * Only these can receive what the call gives, which keeps out the variables of other blocks and of
 * later inlined calls. All of it needs the lock of the binary's debug_info. */
#pragma once

#include "decode/binary/debug_info.h"
#include "decode/holder/terms.h"

struct variable {
	Dwarf_Die die;
	const char *name;
	size_t depth; /* of its function among those inlined at the call; 0 is the innermost */
	int line;
	bool is_parameter;
};

/* Where some bytes of a variable are, for a range of instructions. */
struct placing {
	size_t variable;
	uint64_t start, end;
	uint64_t first, size; /* a size of 0 means all */
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t len;
};

struct scope {
	struct debug_scopes chain;
	VEC(struct variable) variables;
	VEC(struct placing) placings;
	unsigned frame_base; /* its one operation, or 0 */
};

/* Leaves it empty if DWARF does not know the address. `info` may be NULL. */
void scope_init(struct scope *scope, struct debug_info *info, uint64_t vaddr);
void scope_deinit(struct scope *scope);
/* The depth of the innermost function at the call that this address is in too. */
size_t scope_depth_of(struct scope *scope, uint64_t vaddr);

struct spot {
	enum { SPOT_NOWHERE, SPOT_MEMORY, SPOT_VALUE, SPOT_POINTS_TO } kind;
	struct term term; /* its address, or its value */
	uint8_t reg;	  /* that has its value, or REGISTER_NONE */
	Dwarf_Die target; /* the variable that it would point to, at `term.offset` */
};

struct spot scope_locate(const struct scope *scope, struct placing *placing, struct terms *terms,
			 const struct terms_state *state);

/* The globals that units define or declare. The zero value is not valid. */
struct globals {
	struct rowmap units;
	struct rowmap found; /* a unit, and an address or a name's ID -> an index in `dies` */
	struct strset names;
	VEC(Dwarf_Die) dies;
};

void globals_init(struct globals *globals);
void globals_deinit(struct globals *globals);
/* Reads only this unit, as reading all of a large program's would take seconds. */
bool globals_find(struct globals *globals, Dwarf_Die unit, const struct symbol *symbol,
		  Dwarf_Die *out);
