/* Where a source puts what it gathers.
 *
 * One thread fills the pending side-band and batches. When a batch is full, and about once a
 * second, they pass to a second thread that compresses and writes them. So the pointers returned
 * here last only until the next call of sink_batch() or sink_tick(). */
#pragma once

#include "base/error.h"
#include "fmt/sideband.h"

struct sink;

/* Copies the event and its strings, and returns its index. */
size_t sink_add_event(struct sink *sink, const struct event *event);
/* The side-band rows not yet written. Their strings go in its own `strings`. */
struct sideband *sink_sideband(struct sink *sink);
/* The event's batch, with room for at least one more row. */
struct batch *sink_batch(struct sink *sink, size_t event);
