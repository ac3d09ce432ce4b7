/* Updates such as `p->a++` that take several instructions: a load, and soon after it a store to the
 * same bytes. A timer may land on either, whichever of them waits for the line. */
#pragma once

#include "decode/code/disassembly.h"

/* The store for an update's load, and the load for its store; NULL for other instructions. */
const struct insn *update_partner(const struct disassembly *function, uint64_t vaddr);
