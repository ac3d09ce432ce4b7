/* The types of the data that samples touch, for all the binaries of a set.
 *
 * Nothing is read until it is asked for, and each function is analysed once. Any thread may call
 * this, and types last as long as the set. */
#pragma once

#include "decode/binary/srcline.h"
#include "decode/process/site.h"
#include "decode/type/type.h"

struct type_set;

/* Both arguments are borrowed. */
struct type_set *type_set_create(struct binary_set *binaries, struct notes *notes);
void type_set_destroy(struct type_set *set);

/* The address's place in a global or static variable, and how many of its bytes start there. */
struct place type_set_static(struct type_set *set, uint32_t binary, uint64_t vaddr, uint64_t *left);
/* Where the variable that starts at the address is declared. The file is NULL if that is unknown.
 */
struct srcline_frame type_set_declaration(struct type_set *set, uint32_t binary, uint64_t vaddr);
/* The place that the instruction accesses, whenever it runs. That needs a decoder. */
struct place type_set_accessed(struct type_set *set, struct site code);
/* The binary's struct, class or union with this tag or typedef, or NULL. */
const struct type *type_set_named(struct type_set *set, uint32_t binary, const char *name);
