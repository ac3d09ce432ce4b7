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

void locals_read(struct type_pool *pool, Dwarf_Die *function, local_vec *locals);
