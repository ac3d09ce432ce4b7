/* What the samples tell of each instruction's accesses to each object, gathered once for all rules.
 */
#pragma once

#include "report/analysis/cost.h"

enum { PAGE_BYTES = 4096 };

/* Of accesses. One can be in several. */
enum subset {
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
	SUBSET_TIMER, /* a timer found them and their addresses, so their time is all that is known
		       */
	SUBSET_NO_MISSES, /* neither a level nor a timer's address tells whether they may miss */
	SUBSET_NO_LEVEL,
	SUBSET_NO_TLB,
	SUBSET_NO_STRIDE,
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

/* One instruction's accesses to one object, as one event sampled them. */
struct reference {
	const uint64_t *symoff;
	struct accesses accesses;
	int64_t stride; /* 0 if there is no steady one */
	uint64_t step;	/* the same without its sign */
	uint64_t size;	/* 0 if not known */
	uint64_t line_size;
	uint64_t footprint;		     /* only of a timer's; 0 if not known */
	bool stores, contended;		     /* as a rule */
	struct facet_bins fields, addresses; /* the latter only where there are strides */
};

/* One function's references to one object, by address. Its names are values of those keys. */
struct traversal {
	struct dataset *dataset;
	uint64_t sym, object;
	struct reference *at;
	size_t len;
	struct accesses accesses;
	struct disassembly *code; /* empty until it is needed */
};

/* Whether the reference's address comes round a loop from an earlier load. */
bool reference_is_chased(const struct traversal *traversal, const struct reference *reference);

/* Whether a timer's reference must be waiting for its data. Time on a load does not show that, as
 * a chase within L1 and a division land on loads too. Its data must also outgrow the core's own
 * caches, and its loop have nothing else that is slow. */
bool reference_outgrows_caches(const struct traversal *traversal,
			       const struct reference *reference);

/* The result of this query is the `evidence` below. Its rows are references, by these keys. */
struct query evidence_query(const struct dataset *dataset);
enum { REFERENCE_SYM, REFERENCE_OBJECT, REFERENCE_SYMOFF, REFERENCE_LINE_SIZE };

/* Of all samples, with the time that could not be sampled. */
struct tally evidence_total(const struct dataset *dataset, const struct result *evidence);
struct accesses evidence_sum(const struct dataset *dataset, const struct result *evidence);

/* Visits each traversal that costs enough to hold a finding. `shared` has the names of the objects
 * whose lines threads were found to take from each other. */
void evidence_visit(struct dataset *dataset, const struct result *evidence,
		    const struct strset *shared,
		    void (*visit)(void *context, const struct traversal *traversal), void *context);

/* line_use.c: how much of the lines that a traversal fetches it goes on to use. Both count only
 * the inputs that have the line size of `like`. */

/* How many bytes of each step the references with the step of `like` touch between them. */
uint64_t line_use_per_step(const struct traversal *traversal, const struct reference *like);
/* The bytes that the whole traversal uses, over those that its misses fetch. */
double line_use(const struct traversal *traversal, const struct reference *like);
