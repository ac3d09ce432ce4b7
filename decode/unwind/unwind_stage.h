/* Unwinds the stacks of a perf.data while it is scanned, if the call chains are asked for. */
#pragma once

#include "decode/process/timeline.h"
#include "fmt/trace/trace.h"

/* Does nothing if the trace has no user registers. The timeline is the trace's, and must last as
 * long as it is scanned. The trace's notes come to tell of the chains that were cut short. */
void unwind_stage_add(struct trace *trace, struct timeline *timeline);
