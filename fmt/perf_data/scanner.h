/* The second pass over a perf.data file: one thread's means of turning blocks into batches. */
#pragma once

#include "fmt/perf_data/indexer.h"

struct perf_scanner;

/* Borrows the trace, the decoder, the chains and the leader sampling. */
struct perf_scanner *perf_scanner_create(const struct trace *trace,
					 const struct perf_decoder *decoder,
					 const struct deferred_chains *deferred,
					 const struct leader_sampling *sampling, bool big_endian);
void perf_scanner_destroy(struct perf_scanner *scanner);

struct error *perf_scan_block(struct perf_scanner *scanner, const perf_block_vec *blocks,
			      size_t index, uint64_t columns, batch_fn *receive, void *context);
