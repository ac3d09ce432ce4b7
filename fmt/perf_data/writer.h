/* Writes a trace as a little-endian perf.data that perf 6.1 and later read.
 *
 * The side-band comes first and the samples follow in the trace's order, with no round marks, so
 * perf sorts them all by time. docs/export.md lists what the format has no place for. */
#pragma once

#include "fmt/trace/trace.h"

/* Writes the file form if `fd` is an empty regular file, and otherwise the pipe form. */
struct error *perf_write_trace(const struct trace *trace, int fd);
