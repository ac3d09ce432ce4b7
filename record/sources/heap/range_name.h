/* The names that a program gives its memory with MEMREC_NAME(), natively or simulated. */
#pragma once

#include "fmt/trace/sideband.h"

/* Adds the row. `row.name` is as the program gave it, up to MEMREC_NAME_BYTES_. The caller then
 * touches both ends of the range, so that the block with which the name ends is in the trace. */
void range_name_add(struct range_name row, struct sideband *out);
