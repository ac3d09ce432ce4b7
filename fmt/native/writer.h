/* Writes memrec's own format (docs/format.md), front to back, so the output may be a pipe.
 *
 * Each call writes whole chunks before it returns: a file that is never finished still holds all
 * that was passed so far. One thread at a time. */
#pragma once

#include "base/error.h"
#include "fmt/trace/sideband.h"

/* The batch size that compresses well. Larger batches are split. */
enum { NATIVE_CHUNK_ROWS = 1 << 16 };

struct native_writer;

/* Borrows `fd`, and writes nothing yet. */
struct native_writer *native_writer_create(int fd);
void native_writer_destroy(struct native_writer *writer);

/* Also writes all that follows to `fd`, which it borrows. A failure there only ends the copy. */
void native_writer_copy_to(struct native_writer *writer, int fd);
bool native_writer_has_copy(const struct native_writer *writer);

/* Writes every table that has rows. Events are numbered on from those of earlier calls. */
struct error *native_write_sideband(struct native_writer *writer, const struct sideband *sideband);
struct error *native_write_batch(struct native_writer *writer, const struct batch *batch);
/* Marks the trace as whole. */
struct error *native_write_end(struct native_writer *writer);

uint64_t native_writer_bytes(const struct native_writer *writer);
