/* Lets threads run ahead of the indexer, which has to go through a file in order.
 *
 * Each takes a stripe of the file, guesses where a record starts, and lists the stretches that hold
 * nothing but valid samples. The indexer adopts a stretch only if it arrives at exactly its
 * first byte, so a wrong guess costs time and changes no result. */
#pragma once

#include "fmt/perf_data/indexer.h"

/* The zero value has found nothing. Its user frees `found`. */
struct perf_read_ahead {
	perf_block_vec found; /* in the file's order */
	size_t next;	      /* the first of those that the indexer has not passed */
	uint64_t end;	      /* of what has been read ahead */
};

/* The first stretch that starts at `offset` or later, or NULL. Reads on from there when that is
 * due. Offsets never fall from one call to the next. */
const struct perf_block *perf_read_ahead_from(struct perf_read_ahead *ahead,
					      const struct perf_indexer *indexer, int fd,
					      uint64_t offset, uint64_t end);
