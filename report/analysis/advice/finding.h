/* Findings: faults that the samples prove, each with its share of the memory cost. */
#pragma once

#include "report/analysis/rules/rule.h"

enum { FINDING_NAMES_SHOWN = 4 };

extern const struct rule *const rules[RULE_COUNT];

/* Names are NULL where they are not known. */
struct finding {
	enum rule_id rule;
	const char *sym, *symoff, *srcline, *symline, *object, *evidence;
	struct tally tally; /* of the samples that show the fault */
	double share;	    /* of all memory cost, in percent */
};

struct findings {
	struct dataset *dataset;
	struct tally total;   /* of all samples */
	double percent_limit; /* a smaller fault is left unexplained */
	VEC(struct finding) list;
	struct rowmap explained; /* their cost, by the values of `symoff` and `object` */
	struct arena arena;
};

/* Whether a finding made of these samples is large enough to be shown. */
bool findings_share_shows(const struct findings *findings, struct tally tally);
/* Sets the finding's share, and names its place from values of those keys. */
void findings_add(struct findings *findings, struct finding finding, uint64_t sym,
		  const uint64_t *symoff);
void findings_explain(struct findings *findings, const uint64_t *symoff, uint64_t object,
		      uint64_t cost);
