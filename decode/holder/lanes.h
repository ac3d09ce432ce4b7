/* Pointers travel in vector registers too: compilers copy structs with them, and store neighbouring
 * members at once. A set of lanes has a bit for each word of a register or of a memory operand. */
#pragma once

#include "decode/code/disassembly.h"

/* The lanes of operand 0 that get what `lanes`, one set for each operand, marks. */
unsigned lanes_after(const struct disassembly *function, const struct insn *instruction,
		     const uint8_t *lanes);
