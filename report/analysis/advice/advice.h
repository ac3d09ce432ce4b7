/* All that `advise` has to say: the findings, what could not be examined, and the cost that no
 * finding explains. */
#pragma once

#include "report/analysis/advice/finding.h"
#include "report/analysis/sharing.h"

enum { UNEXPLAINED_NAMES = 4 };

/* The functions or objects with most of that cost, the largest first. */
struct unexplained_parts {
	struct {
		const char *name; /* NULL if it is not known */
		double share;
	} at[UNEXPLAINED_NAMES];
	size_t len;
};

struct advice {
	struct findings findings; /* the greatest gain first */
	struct gaps gaps;
	double unexplained; /* in percent; NAN if there are no samples */
	struct unexplained_parts unexplained_functions, unexplained_objects;
	struct sharing sharing;
};

/* Deinitialize `advice`, which starts as zeros, whether or not this fails. */
struct error *advice_make(struct dataset *dataset, double percent_limit, struct advice *advice);
/* The same, answering more queries in its first sweep. Any answers are the caller's, even if it
 * fails. */
struct error *advice_make_with(struct dataset *dataset, double percent_limit,
			       const struct query *more, size_t count, struct result **answers,
			       struct advice *advice);
void advice_deinit(struct advice *advice);

/* What to say in place of findings if there are none. */
const char *advice_describe_none(const struct advice *advice, struct arena *arena);
