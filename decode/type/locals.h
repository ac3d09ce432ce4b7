/* A function's variables and parameters, with those of the calls inlined in it, and where each is
 * at which instructions. Reading them needs the lock of the binary's debug_info. */
#pragma once

#include "decode/type/location.h"
#include "decode/type/pool.h"

struct local {
	const struct type *type;
	/* Its range is cut to its scope. PIECE_FRAME counts from the stack pointer before the call.
	 */
	struct piece piece;
};
typedef VEC(struct local) local_vec;

/* An optimiser may pass the pointer that a container holds in place of the container's address,
 * and then DWARF does not place that parameter. If the function has just one such, this is the
 * type of its elements; else NULL. */
const struct type *locals_lost_elements(struct type_pool *pool, Dwarf_Die *function,
					uint64_t entry);

void locals_read(struct type_pool *pool, Dwarf_Die *function, local_vec *locals);
