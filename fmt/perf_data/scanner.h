/* The second pass over a perf.data file: one thread's means of turning blocks into batches. */
#pragma once

#include "fmt/perf_data/indexer.h"

/* As struct trace_format wants them. */
void *perf_scanner_create(const struct trace *trace);
void perf_scanner_destroy(void *scratch);
struct error *perf_scan_block(const struct trace *trace, void *scratch, size_t index,
			      uint64_t columns, const u64_vec *changes, batch_fn *receive,
			      void *context);
