/* The cost that an analysis has to account for, and the gaps in what it could examine. With a gap,
 * finding nothing does not show that all is well. */
#pragma once

#include "report/query/aggregate.h"

/* A finding has more than this share, in percent, and so has a gap that is worth telling. */
#define LEAST_SHARE 1.0
enum { FEWEST_SAMPLES = 10 }; /* for a finding */

struct gap {
	const char *rule; /* the one that was not evaluated, or NULL if all of them suffer */
	const char *reason;
	double share; /* of the cost, in percent; NAN if it is not known */
	bool moot;    /* the fault cannot occur on the recorded machine */
};

/* Starts as zeros. */
struct coverage {
	struct tally total;
	VEC(struct gap) gaps;
	struct arena arena;
};

void coverage_deinit(struct coverage *coverage);
/* Sets the total from a result of all samples, and adds the gaps that all rules have. */
void coverage_start(struct coverage *coverage, const struct dataset *dataset,
		    const struct result *all);

/* The memory cost, or what comes closest where there are no periods or latencies. */
uint64_t coverage_cost(const struct coverage *coverage, struct tally part);
/* The name of that measure. */
const char *coverage_basis(const struct coverage *coverage);
/* These are in percent. */
double coverage_share_of_cost(const struct coverage *coverage, uint64_t cost);
double coverage_share(const struct coverage *coverage, struct tally part);

/* Copies the reason. */
void coverage_add(struct coverage *coverage, struct gap gap);
/* Adds a gap if the samples that the rule had to leave out are worth telling of. */
void coverage_add_part(struct coverage *coverage, const char *rule, struct tally left_out,
		       const char *reason);
/* Whether an empty list of findings is an all-clear. */
bool coverage_is_whole(const struct coverage *coverage);
/* The gap as people read it. */
const char *coverage_describe(const struct coverage *coverage, const struct gap *gap,
			      struct arena *arena);
