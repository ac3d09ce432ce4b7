/* Findings: faults that the samples prove, each with its share of the memory cost and a remedy.
 * docs/advise.md gives the rules. They stay silent on thin evidence. */
#pragma once

#include "report/analysis/sharing.h"

/* A finding has more than this share, in percent, and at least so many samples. */
#define ADVICE_LEAST_SHARE 1.0
enum { ADVICE_FEWEST_SAMPLES = 10 };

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
	VEC(struct finding) findings;		  /* the costliest first */
	const char *not_evaluated[FINDING_KINDS]; /* why a rule could not be tried, or NULL */
	const char *basis;			  /* what the shares are of */
	struct sharing sharing;
	struct tally total;
	struct arena arena;
};

/* Deinitialize `advice`, which starts as zeros, whether or not this fails. */
struct error *advice_make(struct dataset *dataset, struct advice *advice);
void advice_deinit(struct advice *advice);

const char *finding_name(enum finding_kind kind);
const char *finding_remedy(enum finding_kind kind);

/* For the files that hold the rules. */

/* In percent: of the cost, or of what comes closest where there are no periods or latencies. */
double advice_share(const struct advice *advice, struct tally part);
/* Whether a finding made of these samples would be shown. */
bool advice_worth_telling(const struct advice *advice, struct tally part);
/* Names the instruction and the lines of a finding, from a value of `symoff`. */
void advice_locate(struct advice *advice, struct dataset *dataset, const uint64_t *symoff,
		   struct finding *finding);
/* patterns.c: the rules about how one function walks one object. */
struct error *advise_on_patterns(struct dataset *dataset, struct advice *advice);
