/* A run's phases: the spans of time in which other functions, other data or other kinds of work
 * take most of the time, or else of an event's cost.
 *
 * They are found in a bounded random draw of the samples, which favours the heavy ones and is made
 * beside the view's own sweep. It depends only on the samples, and not on their order. Shares are
 * exact if the draw has them all, and else good to about half a point. */
#pragma once

#include "report/analysis/change_points.h"
#include "report/query/sweep.h"

enum trait { TRAIT_FUNCTION, TRAIT_DATA, TRAIT_BEHAVIOUR };

struct phase {
	uint64_t start, stop; /* since the run's start, as --time takes them */
	double share;	      /* in percent, as are those below */
	/* By trait: the two commonest values. A name is NULL if there is none that is known. */
	struct leader {
		const char *name;
		double share;
	} leaders[FEATURES][2];
};

struct phases {
	size_t count; /* 0 for a steady run, and for one of a few milliseconds */
	struct phase at[MOST_STRETCHES];
	unsigned decimals; /* that their seconds have */
	size_t rounds;	   /* see struct change_points */
	bool is_simulated; /* the times are of the simulator's run */
};

struct phase_finder;

struct phase_finder *phase_finder_create(struct dataset *dataset);
/* A guard for SCOPED(). */
void phase_finder_release(struct phase_finder **guarded);
/* To be run once. It is the finder's. */
const struct sweep *phase_finder_sweep(const struct phase_finder *finder);
/* `event` matters only in a dataset without time. Several files' runs have no phases in common. */
void phases_find(struct phase_finder *finder, size_t event, struct arena *arena,
		 struct phases *out);
