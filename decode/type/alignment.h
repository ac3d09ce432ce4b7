/* What a type's address must be a multiple of. DWARF gives that only where the source asks for it,
 * so the rest follows from the ABI's rules. These need the lock of the binary's debug_info. */
#pragma once

#include "decode/type/type.h"

/* `die` is of a scalar, a pointer or a vector. */
uint64_t alignment_of_scalar(Dwarf *dwarf, Dwarf_Die *die, uint64_t size);
/* Sets the `align` and `over_aligned` of a member that has its entry and its type. */
void alignment_set_member(struct declared *member);
/* The same for a struct that has all its members. */
void alignment_set_struct(struct type *type);
