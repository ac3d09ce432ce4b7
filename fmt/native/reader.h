/* Reads memrec's own format (docs/format.md). A block is one chunk of samples. */
#pragma once

#include "fmt/trace/trace.h"

extern const struct trace_format native_format;
