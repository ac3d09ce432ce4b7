/* Findings: faults that the samples prove, each with its share of the memory cost and a remedy.
 * docs/advise.md gives the rules. They stay silent on thin evidence. */
#pragma once

#include "report/analysis/sharing.h"
#include "report/analysis/unexplained.h"

enum finding_kind {
	FINDING_CHASE,
	FINDING_LARGE_STRIDE,
	FINDING_SPARSE_LINE,
	FINDING_FALSE_SHARING,
	FINDING_TRUE_SHARING,
	FINDING_REMOTE,
	FINDING_TLB,
	FINDING_KINDS
};

/* Names are NULL where they are not known. */
struct finding {
	enum finding_kind kind;
	const char *sym, *symoff, *srcline, *symline, *object, *evidence;
	struct tally tally; /* of the samples that show the fault */
	double share;	    /* of all memory cost, in percent */
};

struct advice {
	double percent_limit;	      /* the caller's: a smaller finding is left to the remainder */
	VEC(struct finding) findings; /* the costliest first */
	struct scope scope;
	struct remainder remainder;
	struct remainder_parts remaining_functions, remaining_objects;
	struct sharing sharing;
	struct arena arena;
};

/* Deinitialize `advice`, which starts as zeros but for its limit, whether or not this fails. */
struct error *advice_make(struct dataset *dataset, struct advice *advice);
void advice_deinit(struct advice *advice);

const char *finding_name(enum finding_kind kind);
const char *finding_remedy(enum finding_kind kind);
/* What to say in place of findings if there are none. */
const char *advice_describe_none(const struct advice *advice, struct arena *arena);
/* The percentage that no finding explains; NAN if there are no samples. */
double advice_unexplained(const struct advice *advice);

/* For the files that hold the rules. */

/* Whether a finding made of these samples would be shown. */
bool advice_worth_telling(const struct advice *advice, struct tally part);
/* Names the instruction and the lines of a finding, from a value of `symoff`. */
void advice_locate(struct advice *advice, struct dataset *dataset, const uint64_t *symoff,
		   struct finding *finding);
/* patterns.c: the rules about how one function walks one object. It also fills the remainder. */
struct error *advise_on_patterns(struct dataset *dataset, struct advice *advice);
/* pattern_gaps.c. The result has the facets `mem` and `tlb`, and `symoff` is that key's place. */
void add_pattern_gaps(struct dataset *dataset, const struct result *result, size_t symoff,
		      struct scope *scope);
