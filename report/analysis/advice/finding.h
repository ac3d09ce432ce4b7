/* Findings: faults that the samples prove, each with its share of the cost and what mending it
 * should save. */
#pragma once

#include "report/analysis/rules/rule.h"

enum { FINDING_NAMES_SHOWN = 4 };

extern const struct rule *const rules[RULE_COUNT];

/* Names are NULL where they are not known. */
struct finding {
	enum rule_id rule;
	const char *sym, *symoff, *srcline, *symline, *user_line, *data, *evidence, *remedy;
	uint64_t instruction[KEY_MOST_WORDS]; /* the value of `symoff` */
	uint64_t samples;		      /* that show the fault */
	double share;			      /* of all cost, in percent */
	double gain; /* the percentage of the CPU time to be saved; NAN without time */
};

struct findings {
	struct dataset *dataset;
	struct tally total;   /* of all samples */
	double percent_limit; /* a smaller fault is left unexplained */
	VEC(struct finding) list;
	struct rowmap explained; /* their cost, by the values of `symoff` and `data` */
	struct arena arena;
};

/* Sets the finding's share and gain from these, which are in the unit of cost_of(). Returns whether
 * it is large enough to be shown. */
bool findings_weigh(const struct findings *findings, double cost, double saved,
		    struct finding *finding);
/* Names the finding's place from values of those keys. */
void findings_add(struct findings *findings, struct finding finding, uint64_t sym,
		  const uint64_t *symoff);
void findings_explain(struct findings *findings, const uint64_t *symoff, uint64_t object,
		      uint64_t cost);

/* "about 2 times faster", "about 12% faster"; NULL if its gain is not known. */
const char *finding_speed_up(const struct finding *finding, struct arena *arena);
