/* Where functions begin and end in a binary without symbols. Stripping keeps the tables that
 * exceptions need, and those have an entry for each function (LSB, "Exception Frames"). */
#pragma once

#include "decode/binary/binary.h"
#include "decode/range/extent.h"

/* The function that holds `vaddr`, in the binary's own addresses. False if the file is not to be
 * had, has no such entry, or gives its addresses in more than the usual 32 bits. */
bool unwind_table_find(struct binary *binary, uint64_t vaddr, struct span *function);
/* The last address of that function. Code that has no entry ends where the next function starts. */
uint64_t unwind_table_end(struct binary *binary, uint64_t vaddr);
