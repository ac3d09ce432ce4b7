/* The names that a trace takes along, so that it reads the same once its binaries are gone. */
#pragma once

#include "decode/binary/binary.h"
#include "fmt/trace/trace.h"

/* Scans the trace, and appends to `out` the segments of the binaries, and the symbols, that its
 * samples touched by instruction, data address or call chain; and the functions and lines in
 * the stacks of its allocations, with the variables that hold them. Their strings are `out`'s own.
 */
struct error *symbols_save(const struct trace *trace, struct binary_set *set, struct sideband *out);
