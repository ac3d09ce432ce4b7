/* The types of one binary, made from its DWARF as they are asked for.
 *
 * Every call needs the lock of the binary's debug_info. Types last as long as the catalog. NULL
 * stands for void, for functions, and for whatever DWARF does not describe. */
#pragma once

#include "decode/symbol/debug_info.h"
#include "decode/type/type.h"

struct catalog;

struct catalog *catalog_create(struct debug_info *info, Dwarf *dwarf);
void catalog_destroy(struct catalog *catalog);

/* The type of a variable, or of what a function returns. */
const struct type *catalog_type_of(struct catalog *catalog, Dwarf_Die *die);
/* What a pointer or reference points to. */
const struct type *catalog_pointee(struct catalog *catalog, const struct type *pointer);
/* The struct, class or union with this tag or typedef, without a keyword. */
const struct type *catalog_named(struct catalog *catalog, const char *name);
/* The address's place in a global or static variable. `left`, if not NULL, gets the number of that
 * variable's bytes from there on. */
struct place catalog_static(struct catalog *catalog, uint64_t vaddr, uint64_t *left);
