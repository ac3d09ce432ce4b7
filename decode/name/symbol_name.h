/* A symbol's readable name, with what only its binary's DWARF can add to demangle(): that a name
 * with a last underscore is Fortran's, what a main program is called, and from which function clang
 * took an OpenMP region. Any thread may call this, but not with the lock of that debug_info. */
#pragma once

#include "decode/binary/binary.h"
#include "decode/elf/language.h"

void symbol_put_name(struct binary *binary, const struct symbol *symbol, struct buffer *out);
/* A copy of the name that DWARF has for a frame at `vaddr`, for demangle(). Where that is a region
 * of clang's, it gains its parent. */
char *frame_function(struct binary *binary, uint64_t vaddr, const char *name);
/* That of the code at one of the binary's own addresses. It adds no note if there is no DWARF. */
enum language language_at(struct binary *binary, uint64_t vaddr);
