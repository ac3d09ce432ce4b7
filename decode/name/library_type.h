/* What the names of types and members tell, by the conventions of the languages' own libraries.
 *
 * Type names are qualified, and have no keyword. */
#pragma once

#include "decode/elf/language.h"

/* Whether the member is a library's own business, so that programmers know only the whole. */
bool library_hides(enum language language, const char *type, const char *member);
/* Whether it is the heap block of Rust's Rc or Arc: two counts, and the value. */
bool library_is_counted_block(const char *type);
/* Whether it keeps a pointer to bytes, which are elements of its first type parameter. */
bool library_erases_pointer(const char *type);
/* Whether a union's member of this name only gives it a size or an alignment. */
bool is_filler_name(const char *member);
