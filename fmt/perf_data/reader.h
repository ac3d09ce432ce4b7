/* Reads perf.data files. A block is a stretch of whole records, found when the file is opened. */
#pragma once

#include "fmt/trace/trace.h"

extern const struct trace_format perf_format;
