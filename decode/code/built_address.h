/* Finds the globals of code that builds their addresses in steps: a page in one instruction, and
 * the rest in another, which may be far away. */
#pragma once

#include "decode/arch/insn.h"

/* Sets `built_address` in a function's instructions, which must have their successors. */
void find_built_addresses(struct insn *instructions, size_t count);
