/* The DWARF expressions of call frame information (DWARF 5, sections 2.5 and 6.4.2), as in PLTs,
 * signal frames and functions that align their stack. */
#pragma once

#include "decode/unwind/frame.h"

/* What is left on top of the stack. False if it needs what is not known, is malformed, or runs for
 * long. `cfa` is NULL while that is what is being worked out. */
bool expression_evaluate(const Dwarf_Op *ops, size_t count, const struct frame_registers *registers,
			 const uint64_t *cfa, struct frame_memory *memory, uint64_t *result);
