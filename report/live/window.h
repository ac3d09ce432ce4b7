/* The latest samples of a trace that never ends, and as much side-band as gives them meaning.
 *
 * Samples stay compressed, and leave a chunk at a time: when they are older than the window's
 * length, or sooner if there is too much else. So neither its size nor the work of opening it
 * depends on how long it has been fed. One thread at a time. */
#pragma once

#include "base/cursor.h"
#include "fmt/native/chunk.h"
#include "fmt/trace/trace.h"

struct held_chunk {
	struct chunk header;
	struct buffer body;
	uint64_t provenance;
	uint64_t rows_before; /* the window's `rows_seen` when it came */
};

struct window {
	uint64_t length; /* in ns */
	VEC(struct held_chunk) chunks;
	struct sideband sideband;
	uint64_t samples_seen, rows_seen; /* the latter of side-band */
	uint64_t latest;		  /* of the side-band's times */
	uint64_t compact_at;		  /* a value of `rows_seen` */
	bool has_slid;			  /* samples have left */
	bool ended;			  /* the trace's end has come */
	struct notes notes;

	struct column_loader *loader;
	int scratch; /* a file from which to load tables */
};

/* `window` is deinitialized whether or not this fails. */
struct error *window_init(struct window *window, uint64_t length);
void window_deinit(struct window *window);

struct error *window_add(struct window *window, const struct chunk *chunk, struct cursor body);
/* From the first sample to the last, in ns, in the source that has the longest such span. */
uint64_t window_span(const struct window *window);
/* What it holds now, as a trace called `name` that does not depend on the window. */
struct error *window_open(struct window *window, const char *name, struct notes *notes,
			  struct trace **out);
