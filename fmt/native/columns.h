/* Fetches one chunk's columns from a file: into the side-band, or as batches of samples.
 *
 * A loader is one thread's buffers. Its functions fail with ERR_FORMAT where the chunk is damaged,
 * which the caller can pass over. */
#pragma once

#include "fmt/native/tables.h"
#include "fmt/trace/trace.h"

struct column_loader;

struct column_loader *column_loader_create(void);
void column_loader_destroy(void *scratch);

/* `body` is the offset in `fd` of the chunk's first frame. A damaged chunk adds no rows. */
struct error *load_table(struct column_loader *loader, int fd, uint64_t body,
			 const struct chunk *chunk, struct sideband *sideband);
/* An `era` other than NO_ERA allows batches with `counts`, one time for all rows, and holding them
 * back to be summed with later chunks of that era, until column_loader_flush(). */
#define NO_ERA SIZE_MAX
struct error *load_samples(struct column_loader *loader, int fd, uint64_t body,
			   const struct chunk *chunk, uint64_t wanted, size_t era,
			   batch_fn *receive, void *context);
struct error *column_loader_flush(void *scratch, batch_fn *receive, void *context);

/* BIT() of each sample column that the chunk has and that this version knows. */
uint64_t chunk_sample_columns(const struct chunk *chunk);
