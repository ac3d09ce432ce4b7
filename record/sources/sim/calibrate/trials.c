#include "record/sources/sim/calibrate/trials.h"

#include <math.h>
#include <time.h>

#include "base/util.h"

enum { CLOCK_STEPS = 1 << 18 };

void tries_add(struct tries *tries, double value)
{
	if (tries->count < MOST_TRIES && isfinite(value))
		tries->values[tries->count++] = value;
}

static int compare_doubles(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

double tries_median(struct tries *tries)
{
	qsort(tries->values, tries->count, sizeof(*tries->values), compare_doubles);
	return tries->count ? tries->values[tries->count / 2] : NAN;
}

static uint64_t cpu_nanoseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static double step_nanoseconds(loop_function *loop, struct loop_data *data, size_t count)
{
	uint64_t start = cpu_nanoseconds();
	loop(data, count);
	return (double)(cpu_nanoseconds() - start) / (double)count;
}

/* An interrupt can only make it seem slower. */
double trial_ghz(void)
{
	struct loop_data data = { .random = 1 };
	double first = step_nanoseconds(loop_clock, &data, CLOCK_STEPS);
	return 1 / fmin(first, step_nanoseconds(loop_clock, &data, CLOCK_STEPS));
}

double trial_cycles(loop_function *loop, struct loop_data *data, size_t count)
{
	double ghz = trial_ghz();
	return ghz * step_nanoseconds(loop, data, count);
}

void trials_run(struct trial *trials, size_t count, int rounds)
{
	SCOPED(free_ptr) struct tries *tries = xcalloc(count, sizeof(*tries));
	for (int round = 0; round < rounds; round++) {
		for (size_t i = 0; i < count; i++) {
			struct trial *trial = &trials[i];
			trial->loop(&trial->data, trial->warm_up);
			tries_add(&tries[i], trial_cycles(trial->loop, &trial->data, trial->count));
		}
	}
	for (size_t i = 0; i < count; i++)
		*trials[i].cycles = fmin(*trials[i].cycles, tries_median(&tries[i]));
}
