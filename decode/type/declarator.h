/* Members of one struct in the syntax of C and C++, with the typedefs and qualifiers that a type
 * has lost. Every call needs the lock of the binary's debug_info. Texts last as long as the writer.
 */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "decode/type/type.h"

/* Starts with its first two members. */
struct declarator {
	const struct type *type;
	bool is_cxx;
	bool failed; /* something had no form that is known to compile to the same */
	struct arena arena;
	u64_vec defined; /* the entries whose bodies have been written */
	unsigned depth, indent, steps;
};

void declarator_deinit(struct declarator *writer);
const char *declarator_printable(struct declarator *writer, const char *name);
/* What asks for that alignment, and a space; nothing for 0. C's keyword is only `for_objects`. */
const char *declarator_alignment(struct declarator *writer, uint64_t align, bool for_objects);
/* Declares `name`, which may be empty, with the type that the entry has. */
const char *declarator_of(struct declarator *writer, Dwarf_Die die, const char *name);
/* Appends its lines. It gets at least the alignment `align`. */
void declarator_put_member(struct declarator *writer, const struct declared *member, uint64_t align,
			   struct buffer *out);
