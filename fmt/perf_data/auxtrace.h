/* The AUX data in a perf.data file: what the hardware wrote by itself, which perf copies out in
 * pieces, a stream for each CPU or thread. Only Arm SPE's is decoded.
 *
 * The indexer lists the pieces. When the whole file is known, each stream is walked once, to count
 * its damage and to keep the decoder's state at the start of each block. So threads can scan the
 * blocks in any order, even where a record lies across two. */
#pragma once

#include "fmt/spe/sample.h"
#include "fmt/trace/trace.h"

struct aux_piece {
	uint64_t stream, offset; /* which buffer it came from, and where it is in the file */
	uint64_t size, position; /* the latter in its buffer */
	int fd;
	uint64_t cpu, tid;
};

struct aux_block {
	int fd;
	uint64_t offset, size;
	size_t event;
	struct spe_setup spe;
	struct spe_stream start;
};

struct auxtrace {
	uint64_t kind, pmu_type; /* from AUXTRACE_INFO */
	struct rowmap cores;	 /* CPU -> its MIDR and its PMU's type, where the file has them */
	struct counter_clock clock;
	struct schedule schedule;
	uint64_t told_cuts; /* cut records that AUX records have already counted */
	VEC(struct aux_piece) pieces;
	VEC(struct aux_block) blocks;
};

void auxtrace_init(struct auxtrace *aux);
void auxtrace_deinit(struct auxtrace *aux);

/* Takes what any record but AUXTRACE says about AUX data. False if the record is malformed. */
bool auxtrace_add_record(struct auxtrace *aux, const struct perf_decoder *decoder,
			 const struct perf_record *record);
/* Takes an AUXTRACE record, of whose payload `size` bytes are at `offset` in `fd`. The blocks will
 * borrow `fd`. False if the record is malformed. */
bool auxtrace_add_piece(struct auxtrace *aux, const struct perf_record *record, int fd,
			uint64_t offset, uint64_t size);
/* Makes the blocks, sets the columns of their events and adds the losses. The trace's side-band
 * must be otherwise complete, and `aux` may not move afterwards. */
struct error *auxtrace_finish(struct auxtrace *aux, struct trace *trace);

struct error *auxtrace_scan(const struct trace *trace, const struct aux_block *block,
			    uint64_t columns, batch_fn *receive, void *context);
