/* Sizes of the recorded machine, with its architecture's usual ones where the trace has none. */
#pragma once

#include "fmt/trace/sideband.h"

/* Both are powers of two. */
uint64_t machine_line_size(const struct machine *machine);
uint64_t machine_page_size(const struct machine *machine);
