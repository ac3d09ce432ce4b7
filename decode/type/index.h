/* What only a walk through DWARF's units can tell: the scope that a type is declared in, the
 * definition that goes with a declaration, and the variable at an address.
 *
 * A unit is walked when it is first needed. Every call needs the lock of the binary's debug_info.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/rowmap.h"
#include "base/strset.h"
#include "decode/binary/debug_info.h"

/* A variable with a fixed address, or a piece of one. */
struct static_piece {
	uint64_t vaddr;
	uint64_t first, size; /* as in struct piece */
	Dwarf_Die variable;
};

struct definition {
	size_t name;
	Dwarf_Die die;
};

struct die_index {
	struct debug_info *info;
	Dwarf *dwarf;
	bool complete;
	struct rowmap walked;  /* units */
	struct rowmap name_of; /* from an entry to its ID in `names` */
	struct strset names;
	VEC(struct definition) definitions;
	VEC(struct static_piece) statics;
	struct rowmap go_types; /* from a runtime type to its place in `go_entries` */
	VEC(Dwarf_Die) go_entries;
	uint64_t go_base;      /* of the runtime types; 0 until they are needed */
	size_t sorted_statics; /* units of a shared DWARF file may be walked later */
};

void die_index_init(struct die_index *index, struct debug_info *info, Dwarf *dwarf);
void die_index_deinit(struct die_index *index);

/* "space::outer::inner" for a struct, class, union, enum or typedef; NULL if it has no name. */
const char *die_index_name(struct die_index *index, Dwarf_Die *die);
/* The definitions of that name, one for each call; `*next` starts at 0. */
bool die_index_definition(struct die_index *index, const char *name, size_t *next, Dwarf_Die *out);
/* The type that Go's runtime describes at the address. */
bool die_index_go_type(struct die_index *index, uint64_t vaddr, Dwarf_Die *out);
/* The last that starts at or before the address, or NULL. */
const struct static_piece *die_index_static(struct die_index *index, uint64_t vaddr);
