/* The names of C++, Rust, D and Fortran as their authors wrote them. Any thread may call this. */
#pragma once

#include "base/buffer.h"

/* Appends the bare name, without parameters, return type or Rust's hash; D's has its parameters. An
 * OpenMP region follows its function's name. Other names, those that would pass 64 KiB, and all but
 * Fortran's in a build without libiberty, are appended as they are. */
void demangle(const char *name, struct buffer *out);
/* Appends a demangled name. In a long one, templates' arguments become "<...>". */
void demangle_abridge(const char *name, struct buffer *out);
