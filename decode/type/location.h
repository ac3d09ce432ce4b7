/* Where DWARF says that a variable is. Only what can be told without running the program is kept:
 * parts of it whose expressions are more involved are left out. */
#pragma once

#include <elfutils/libdw.h>

#include "base/vec.h"

enum piece_kind {
	PIECE_STATIC,	/* in memory at `offset` */
	PIECE_FRAME,	/* in memory at the function's frame base + `offset` */
	PIECE_MEMORY,	/* in memory at `reg` + `offset` */
	PIECE_REGISTER, /* its value is `reg` + `offset` */
};

struct piece {
	enum piece_kind kind;
	bool indirect; /* what is there is only the variable's address */
	uint64_t reg;  /* DWARF's number */
	int64_t offset;
	uint64_t first, size; /* which bytes of the variable; a size of 0 means all */
	uint64_t start,
		end; /* for which instructions; from 0 to UINT64_MAX if for all in its scope */
};
typedef VEC(struct piece) piece_vec;

/* Like dwarf_attr(), for an expression or a list of them. */
bool location_attribute(Dwarf_Die *die, unsigned name, Dwarf_Attribute *out);
/* Replaces `pieces` with the variable's. */
void location_read(Dwarf_Die *variable, piece_vec *pieces);
