/* Reads memrec's own format (docs/format.md). A block is one chunk of samples. */
#pragma once

#include "fmt/native/chunk.h"
#include "fmt/trace/trace.h"

extern const struct trace_format native_format;

/* Refuses what this version cannot read correctly, and what exceeds the format's limits. */
struct error *native_check_chunk(const struct chunk *chunk);
