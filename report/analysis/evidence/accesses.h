/* Each instruction's accesses to each object, counted by what became of them. */
#pragma once

#include "report/analysis/cost.h"

/* Of accesses. One can be in several. */
enum subset {
	SUBSET_FAULTS, /* the kernel's time for new pages, which is in no other subset */
	SUBSET_KERNEL, /* its other time, likewise */
	SUBSET_USER,   /* all other time of the program's own, also where it makes no access */
	SUBSET_ALL,
	SUBSET_STORES,
	SUBSET_UNCONTENDED,
	SUBSET_BEYOND_L1,
	SUBSET_BEYOND_L2,
	SUBSET_PREFETCHED,
	SUBSET_RAM,
	SUBSET_REMOTE_RAM,
	SUBSET_OTHER_CHIP, /* of the last, those of which the CPU does not tell cache from RAM */
	SUBSET_PAGE_WALKS,
	SUBSET_CONFLICTS,
	SUBSET_SPLIT, /* across two lines, and not known to have missed */
	SUBSET_TIMER, /* a timer found them and their addresses, so their time is all that is known
		       */
	SUBSET_NO_MISSES, /* neither a level nor a timer's address tells whether they may miss */
	SUBSET_NO_LEVEL,
	SUBSET_NO_TLB,
	SUBSETS
};

struct accesses {
	struct tally of[SUBSETS];
};

/* Of a value of the key `tlb`. */
bool is_page_walk(uint64_t tlb);

void accesses_add(struct accesses *sum, const struct accesses *more);
/* From 0 to 1. */
double accesses_part(const struct accesses *accesses, enum subset some, enum subset all);

/* The result of this query is the `evidence` below. Its rows are references, by these keys,
 * and have the facet `place_key`. */
struct query evidence_query(const struct dataset *dataset);
enum { REFERENCE_SYM, REFERENCE_OBJECT, REFERENCE_SYMOFF, REFERENCE_LINE_SIZE };

/* Of all samples, with the time that could not be sampled. */
struct tally evidence_total(const struct dataset *dataset, const struct result *evidence);
/* `shared` says that threads were found to take the object's lines from each other. */
struct accesses evidence_of_row(const struct dataset *dataset, const struct result *evidence,
				size_t row, bool shared);
