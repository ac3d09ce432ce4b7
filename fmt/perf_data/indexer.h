/* The first pass over a perf.data file's records. It takes the side-band records, and divides the
 * rest into blocks that hold only whole, valid records, so that threads can scan them later.
 *
 * The format has no checksums. Damage shows as a record that makes no sense, after which the
 * indexer looks for the next place where several in a row do. */
#pragma once

#include "fmt/perf_data/auxtrace.h"
#include "fmt/perf_data/counters.h"
#include "fmt/perf_data/deferred.h"
#include "fmt/perf_data/header.h"
#include "fmt/perf_data/leader_sampling.h"
#include "fmt/perf_data/validate.h"
#include "fmt/trace/inflate.h"
#include "fmt/trace/trace.h"

/* Holds any record, and leaves room in an L2 for the tables. */
enum { PERF_BLOCK_BYTES = 1 << 17 };

struct perf_block {
	int fd;
	uint32_t size;
	uint64_t offset;
};

typedef VEC(struct perf_block) perf_block_vec;

/* A trace's `reader`: what the indexer fills, and the scanners then share. */
struct perf_reader {
	int fd;
	VEC(int) parts;		  /* the other files of the directory form */
	struct inflater inflater; /* its file holds what was compressed, for the blocks to borrow */
	bool big_endian;
	struct perf_decoder decoder;
	struct deferred_chains deferred;
	struct leader_sampling sampling;
	perf_block_vec blocks;
	struct auxtrace aux; /* its blocks are numbered after the others */
};

struct perf_indexer {
	struct trace *trace;
	struct perf_reader *reader; /* the trace's */
	struct perf_header *header;
	struct perf_counters *counters;

	uint64_t damaged_bytes, cut_bytes, malformed_records;
	uint64_t unknown_types[16]; /* the first that were met, sorted */
	size_t unknown_type_count;
};

/* Indexes the records in [start, end) of `fd`, which the blocks will borrow, and then those
 * that were compressed in them. */
struct error *perf_index_records(struct perf_indexer *indexer, int fd, uint64_t start,
				 uint64_t end);
/* Adds a note for each kind of damage that was met. */
void perf_indexer_report(const struct perf_indexer *indexer);
