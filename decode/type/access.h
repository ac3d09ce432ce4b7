/* Which place each instruction of a function accesses.
 *
 * Optimised code seldom addresses memory with a register that holds a variable. So the types that
 * DWARF gives are followed along every path through the function, until nothing changes. */
#pragma once

#include "decode/code/disassembly.h"
#include "decode/type/pool.h"

/* Fills in the known ones of `places`, which has one for each instruction. Needs the lock of
 * `info`. */
void access_find_places(struct debug_info *info, struct type_pool *pool,
			const struct disassembly *function, struct place *places);
