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
struct scope {
	struct tally total;
	VEC(struct gap) gaps;
	struct arena arena;
};

void scope_deinit(struct scope *scope);
/* Sets the total from a result of all samples, and adds the gaps that all rules have. */
void scope_start(struct scope *scope, const struct dataset *dataset, const struct result *all);

/* The memory cost, or what comes closest where there are no periods or latencies. */
uint64_t scope_cost(const struct scope *scope, struct tally part);
/* The name of that measure. */
const char *scope_basis(const struct scope *scope);
/* These are in percent. */
double scope_share_of_cost(const struct scope *scope, uint64_t cost);
double scope_share(const struct scope *scope, struct tally part);

/* Copies the reason. */
void scope_add(struct scope *scope, struct gap gap);
/* Adds a gap if the samples that the rule had to leave out are worth telling of. */
void scope_add_part(struct scope *scope, const char *rule, struct tally left_out,
		    const char *reason);
/* Whether an empty list of findings is an all-clear. */
bool scope_is_whole(const struct scope *scope);
/* The gap as people read it. */
const char *scope_describe(const struct scope *scope, const struct gap *gap, struct arena *arena);
