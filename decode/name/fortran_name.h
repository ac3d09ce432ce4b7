/* The symbols of Fortran's compilers, as "module::procedure". */
#pragma once

#include "base/buffer.h"

/* Knows gfortran's, flang's and Intel's forms. Appends nothing, and returns false, for any other
 * name. That includes one that has only gained an underscore, as it might be C's. */
bool fortran_demangle(const char *name, struct buffer *out);
