/* Records the allocations of a command that runs natively: a source around the source of samples.
 *
 * It preloads the shim, owns the ring, and merges the ring's events with the samples by time, so
 * that the tracker learns which blocks were touched. */
#pragma once

#include "record/core/source.h"

/* Replaces *source by one that owns it. */
struct error *heap_source_wrap(struct source **source);
