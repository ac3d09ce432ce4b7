/* The types of one binary, made from its DWARF as they are asked for.
 *
 * Every call needs the lock of the binary's debug_info. Types last as long as the pool. NULL
 * stands for void, for functions, and for whatever DWARF does not describe. */
#pragma once

#include "decode/binary/debug_info.h"
#include "decode/binary/srcline.h"
#include "decode/type/type.h"

struct type_pool;

struct type_pool *type_pool_create(struct debug_info *info, Dwarf *dwarf);
void type_pool_destroy(struct type_pool *pool);

/* The type of a variable, or of what a function returns. */
const struct type *type_pool_type_of(struct type_pool *pool, Dwarf_Die *die);
/* What a pointer or reference points to. */
const struct type *type_pool_pointee(struct type_pool *pool, const struct type *pointer);
/* A pointer to the variable, or to its elements if it is an array without a descriptor. */
const struct type *type_pool_address_of(struct type_pool *pool, Dwarf_Die *variable);
/* What the pointer that starts at the place points to. */
const struct type *type_pool_pointee_at(struct type_pool *pool, struct place place);
/* The type that Go's runtime describes at the address. */
const struct type *type_pool_go_type(struct type_pool *pool, uint64_t vaddr);
/* The struct, class or union with this tag or typedef, without a keyword. */
const struct type *type_pool_named(struct type_pool *pool, const char *name);
/* The address's place in a global or static variable. `left`, if not NULL, gets the number of that
 * variable's bytes from there on. */
struct place type_pool_static(struct type_pool *pool, uint64_t vaddr, uint64_t *left);
/* See type_set_declaration(). */
struct srcline_frame type_pool_declaration(struct type_pool *pool, uint64_t vaddr);
