/* Forgetting a trace's past, for a reader that follows one for ever.
 *
 * Of what happened before some time, only the state that it led to is kept: the processes that
 * still ran, with the names, mappings and blocks that they had. Those keep their times, and what a
 * process inherited becomes its own. So an address means the same as before from that time on. */
#pragma once

#include "fmt/trace/sideband.h"

/* No record tells of munmap(), so a process that keeps mapping new addresses has ever more. */
enum { COMPACT_MOST_MAPPINGS = 1 << 16 };

/* Rewrites the tasks, mappings, allocations, stack frames, ranges' names and losses, and moves
 * every table's strings. False if a process had too many mappings, so that old ones of data were
 * dropped. */
bool sideband_compact(struct sideband *sideband, uint64_t horizon);
