/* DWARF entries: their attributes, and a walk through those below one, parents first and without
 * recursion.
 *
 * Entries lie in the file in just that order, so a walk ends at one that does not lie further on.
 * Otherwise an entry that names its own child as its sibling would double the work. */
#pragma once

#include <elfutils/libdw.h>

#include "base/util.h"

enum { DIE_WALK_DEEPEST = 128 };

/* Starts as `{ .path = { root } }`. */
struct die_walk {
	Dwarf_Die path[DIE_WALK_DEEPEST + 1]; /* from the root to the current entry */
	size_t depth;			      /* the current entry's index there */
};

/* The next entry, which is below the current one only if `enter` says so; or NULL at the end. */
Dwarf_Die *die_walk_next(struct die_walk *walk, bool enter);

/* Attributes, also those that the entry inherits. A negative number wraps, which keeps differences
 * right; one that is known only at run time gives false. */
const char *die_text(Dwarf_Die *die, unsigned name);
bool die_number(Dwarf_Die *die, unsigned name, uint64_t *out);
bool die_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *out);
