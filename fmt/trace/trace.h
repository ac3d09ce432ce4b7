/* A recording, whatever its format.
 *
 * Opening a trace reads its side-band and finds its blocks of samples. After that it is immutable,
 * and any number of threads may scan blocks, each with a scanner of its own. */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/notes.h"
#include "fmt/trace/sideband.h"

/* No batch that a scanner yields has more rows. */
enum { SCAN_ROWS = 512 };

/* Receives a batch that is valid, and may not be changed, during the call. */
typedef struct error *batch_fn(void *context, const struct batch *batch);

/* The same for a side-band that has nothing but some rows of one table. */
typedef struct error *part_fn(void *context, const struct sideband *part);

/* Where a stage's samples go. */
struct stage_output {
	uint64_t columns; /* that are wanted */
	size_t block;	  /* that they are from */
	batch_fn *receive;
	void *context;
};

/* Hands on the wanted columns of the batch. */
struct error *stage_output_pass(const struct stage_output *output, const struct batch *batch);

/* Stands between a reader and those who scan, to work columns out from others. */
struct trace_stage {
	uint64_t needs;	   /* the columns that it reads */
	uint64_t only_for; /* unless 0, it is left out where none of these columns is wanted */
	/* Any thread may call it. */
	struct error *(*pass)(struct trace_stage *stage, const struct batch *batch,
			      const struct stage_output *output);
	/* Called when all of a block's samples have been passed. May be NULL. */
	void (*end_block)(struct trace_stage *stage, size_t block);
	void (*destroy)(struct trace_stage *stage);
};

struct trace {
	const struct trace_format *format;
	char *path;
	struct notes *notes;	  /* borrowed; may be NULL */
	size_t jobs;		  /* the threads that opening it may use */
	uint64_t bytes;		  /* the file's size */
	uint64_t expansion;	  /* by how many times decompressing it has multiplied that; or 1 */
	VEC(struct stat) files;	  /* all that it is read from */
	struct sideband sideband; /* without allocations and totals, which have their own scans */
	size_t block_count, allocation_parts, total_parts;
	struct notes unread; /* the names of the samples' fields that the reader passes over */
	/* By event, the mask of its COL_REGISTERS; empty in a format that has none. */
	u64_vec register_masks;
	/* Owned, and in the order in which they work. They may be added, with the events that they
	 * change, before a scan. */
	VEC(struct trace_stage *) stages;
	void *reader; /* the format's own */
};

/* Allocations and totals can outnumber samples, and few reports need them, so they stay in the
 * file. */
enum trace_table { TRACE_ALLOCATIONS, TRACE_TOTALS };

/* What a reader provides. */
struct trace_format {
	const char *name;
	bool (*recognize)(const uint8_t *start, size_t size);
	/* Takes over `fd`, a regular file of trace->bytes bytes. */
	struct error *(*open)(struct trace *trace, int fd);
	/* Also called after a failed open. */
	void (*close)(struct trace *trace);
	void *(*scratch_create)(const struct trace *trace);
	void (*scratch_destroy)(void *scratch);
	struct error *(*scan)(const struct trace *trace, void *scratch, size_t block,
			      uint64_t columns, const u64_vec *changes, batch_fn *receive,
			      void *context);
	/* Only for a format whose scan() makes use of `changes`. */
	struct error *(*flush_sums)(void *scratch, batch_fn *receive, void *context);
	/* Only for a format that sets `allocation_parts`, or `total_parts`. */
	struct error *(*scan_table)(const struct trace *trace, enum trace_table table,
				    part_fn *receive, void *context);
};

void trace_close(struct trace *trace);

/* How much of the file as it was given lies behind so many of the bytes that the reader sees. */
static inline uint64_t trace_stored_bytes(const struct trace *trace, uint64_t bytes)
{
	return bytes / trace->expansion;
}

bool trace_reads_file(const struct trace *trace, const struct stat *file);
/* For readers: counts `fd` among the trace's files, and gives its size. */
struct error *trace_add_file(struct trace *trace, int fd, uint64_t *size);

/* One thread's working memory for reading samples. The zero value is ready for any trace. */
struct scanner {
	const struct trace *trace;
	void *scratch;
	/* Set by a caller who only adds samples up, and who cares for their times only to know on
	 * which side of each of these sorted times they lie. Batches may then have `counts`, and
	 * come as late as scanner_flush(). */
	const u64_vec *changes;
};

/* Call it before the trace last scanned is closed. */
void scanner_deinit(struct scanner *scanner);
/* Yields the block's samples, with those of the wanted `columns` that they have. */
struct error *scanner_scan(struct scanner *scanner, const struct trace *trace, size_t block,
			   uint64_t columns, batch_fn *receive, void *context);
/* With `changes`, call it after the last block of each trace. */
struct error *scanner_flush(struct scanner *scanner, batch_fn *receive, void *context);
/* All blocks, in the file's order, on this thread. */
struct error *trace_scan(const struct trace *trace, uint64_t columns, batch_fn *receive,
			 void *context);
/* Yields the table's rows in the file's order, a part at a time. */
struct error *trace_scan_table(const struct trace *trace, enum trace_table table, part_fn *receive,
			       void *context);
