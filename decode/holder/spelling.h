/* A route from a variable, as a programmer would write it: `g->edges`, `table.slots`, `rows[]`.
 *
 * The route must fit the variable's type at every hop, and end at a pointer or in a container of a
 * standard library, whose inside is left out. This reads DWARF's entries as they are, since making
 * whole types may take a walk through all units. It needs the lock of the binary's debug_info. */
#pragma once

#include <elfutils/libdw.h>

#include "decode/holder/program.h"

/* The zero value is ready. */
struct spelling {
	struct buffer text;
	bool is_part;	   /* it ends in a member or an element */
	bool is_container; /* it ends at one */
	bool is_untyped;   /* it ends at a pointer to void */
	Dwarf_Die pointer; /* the type at which it ends, unless that is a container */
};

void spelling_deinit(struct spelling *spelling);

/* The route's first hop starts from the variable's own address. `to_container` is for a route that
 * leads to the block's owner, and not on to the block. Replaces `out`; false if it does not fit. */
bool spell(Dwarf_Die variable, const struct route *route, bool to_container, struct spelling *out);

/* The entry's type without typedefs and qualifiers; false for void. */
bool bare_type_of(Dwarf_Die die, Dwarf_Die *type);
/* If the pointer type leads to a struct: appends "struct node", and returns its size. Else 0. */
uint64_t put_pointee(Dwarf_Die pointer, struct buffer *out);
/* Whether the parameter is `this` or `self`, and lets its function change the object. */
bool is_mutable_self(Dwarf_Die parameter);
