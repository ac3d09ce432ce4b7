/* Timing on a machine that others use, and whose speed varies: trials are short, take turns, and
 * count by their median. Each is timed in CPU time, against the clock's rate just before it. */
#pragma once

#include "record/sources/sim/calibrate/loops.h"

enum { MOST_TRIES = 256 };

/* Starts as zeros. */
struct tries {
	size_t count;
	double values[MOST_TRIES];
};

/* Those past MOST_TRIES are left out. */
void tries_add(struct tries *tries, double value);
/* NAN if there are none. */
double tries_median(struct tries *tries);

double trial_ghz(void);
/* Runs the loop once, and returns the cycles of a step. */
double trial_cycles(loop_function *loop, struct loop_data *data, size_t count);

struct trial {
	double *cycles; /* of a step: lowered to the median of the rounds, unless it is less; may
			   start as NAN */
	loop_function *loop;
	struct loop_data data;
	size_t count, warm_up; /* steps that are timed, and that go before them */
};

void trials_run(struct trial *trials, size_t count, int rounds);
