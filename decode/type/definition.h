/* A struct's definition as source code, with its members as the programmer declared them.
 *
 * Any thread may call this. The text is printable, whatever bytes the names hold. */
#pragma once

#include "decode/type/packing.h"

enum syntax { SYNTAX_C, SYNTAX_CXX, SYNTAX_FORTRAN, SYNTAX_LIST /* of the fields' names */ };

struct type_source {
	enum syntax syntax;
	uint64_t pointer_size;
	bool of_system; /* it is declared in a system header, so it is not the user's to change */
};

struct type_source type_source(const struct type *type);

/* One of the structs that take a type's place. The first keeps its name and its bases, and the
 * others add their suffix to the name. A member without an entry points to the last of them. */
struct struct_part {
	const char *suffix;
	struct packing packing;
};

/* Appends lines of text, and returns their syntax: a list if DWARF does not tell enough. */
enum syntax definition_put(const struct type *type, const struct struct_part *parts, size_t count,
			   struct buffer *out);
