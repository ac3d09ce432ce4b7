/* Call chains whose user part comes in a record of its own (Linux 6.19, attr.defer_callchain).
 *
 * Such a sample's chain ends in a mark and a cookie. The kernel walks the user's stack when the
 * thread next leaves the kernel, and writes one record for all the samples with that cookie,
 * perhaps to another CPU's ring. So the indexer collects these records, and the scanners then share
 * them. */
#pragma once

#include "fmt/perf_abi/record.h"

struct deferred_chains {
	struct rowmap starts;	/* cookie -> where its chain is in `words` */
	struct rowmap distinct; /* a hash of a chain -> the same, so that most are kept only once */
	u64_vec words;		/* each chain's depth, and then its frames */
};

void deferred_init(struct deferred_chains *chains);
void deferred_deinit(struct deferred_chains *chains);

/* Takes a CALLCHAIN_DEFERRED record. False if it is malformed. */
bool deferred_add(struct deferred_chains *chains, const struct perf_record *record);
/* Completes the chain of the batch's last row, if it was deferred. False if the rest is missing,
 * and the chain then ends before the mark. */
bool deferred_join(const struct deferred_chains *chains, struct batch *batch);
