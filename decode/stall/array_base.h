/* The array that an access was to, where the element cannot be told. */
#pragma once

#include "decode/stall/path.h"

/* Nothing is mapped below this, so a smaller number is no pointer. */
enum { LOWEST_POINTER = 1 << 16 };

/* For an operand whose address at that moment is not known: the part of it that is the array's, or
 * 0 if that is lost too, or cannot be told from an offset. */
uint64_t array_base(const struct path *path, size_t moment, const struct operand *memory);
