/* Finds the stalls in a trace that has user registers, as a perf.data may, while it is scanned. */
#pragma once

#include "decode/process/timeline.h"
#include "fmt/trace/trace.h"

/* Gives STALL_COLUMNS to each clock and each event of cycles that has the registers for that. Does
 * nothing if there is none. The timeline is the trace's, and must last as long as it is scanned. */
void stall_stage_add(struct trace *trace, struct timeline *timeline);
