/* What an analysis could not examine. With a gap, finding nothing does not show that all is well.
 */
#pragma once

#include "report/analysis/cost.h"

struct gap {
	const char *rule; /* the one that was not evaluated, or NULL if all of them suffer */
	const char *reason;
	double share; /* of the cost, in percent; NAN if it is not known */
	bool moot;    /* the fault cannot occur on the recorded machine */
};

struct gaps {
	const struct dataset *dataset;
	struct tally total; /* of all samples */
	VEC(struct gap) list;
	struct arena arena; /* for reasons that are not literals */
};

/* Starts with the gaps that all rules have. */
void gaps_init(struct gaps *gaps, const struct dataset *dataset, struct tally total);
void gaps_deinit(struct gaps *gaps);

void gaps_add(struct gaps *gaps, const char *rule, double share, const char *reason);
/* Adds a gap if the samples that the rule had to leave out are worth telling of. */
void gaps_add_part(struct gaps *gaps, const char *rule, struct tally left_out, const char *reason);
/* Whether an empty list of findings is an all-clear. */
bool gaps_allow_all_clear(const struct gaps *gaps);
/* The gap as people read it, with the later ones that differ only in their rule. NULL for those. */
const char *gaps_describe(const struct gaps *gaps, const struct gap *gap, struct arena *arena);
