#include "report/analysis/diff/comparison.h"

#include <math.h>

enum { STANDARD_ERRORS = 3 };

/* Exact totals still vary with where data lies and how threads ran: by a share of themselves, which
 * is larger for a small part of the whole, or by a few misses. The loader's and the C library's
 * also vary with the environment and the paths. */
#define RUN_TO_RUN_SHARE 0.01
#define SMALL_ROW_SHARE 0.05
#define SHARE_OF_WHOLE 0.001
static const double least_change[MEASURES] = { 1e3, 1e4, 1e3, 3e3 };
static const double start_up_change[MEASURES] = { 5e4, 5e5, 5e4, 2e5 };
/* Measured time also varies with the CPU's clock, the places of pages and the neighbours' use of
 * the caches. One pair of runs cannot tell by how much, so this is an allowance for a shared
 * machine. */
#define MEASURED_RUN_TO_RUN_SHARE 0.2 /* of the shorter time */

void comparison_deinit(struct comparison *comparison)
{
	vec_deinit(&comparison->rows);
	vec_deinit(&comparison->events);
	strset_deinit(&comparison->identities);
	strset_deinit(&comparison->labels);
}

bool comparison_knows(const struct comparison *comparison, enum measure measure)
{
	return comparison->known[measure][OLD] && comparison->known[measure][NEW] &&
	       !comparison->unlike_periods;
}

bool comparison_has(const struct comparison *comparison, const struct compared *row,
		    enum measure measure, enum side side)
{
	if (measure == MEASURE_TIME)
		return comparison->known[measure][side] && row->timed &&
		       !(row->event ? row->unrecorded[side] : comparison->several_clocks);
	return comparison->known[measure][side] && !row->unrecorded[side] &&
	       (!row->of_clock || measure == MEASURE_PERIOD) &&
	       (row->event || measure == MEASURE_COST || !comparison->unlike_events);
}

bool comparison_sums(const struct comparison *comparison, const struct compared *row,
		     enum measure measure)
{
	return !comparison->unlike_periods && comparison_has(comparison, row, measure, OLD) &&
	       comparison_has(comparison, row, measure, NEW);
}

enum measure comparison_memory_measure(const struct comparison *comparison)
{
	if (comparison_knows(comparison, MEASURE_COST))
		return MEASURE_COST;
	return comparison_knows(comparison, MEASURE_ACCESSES) && !comparison->unlike_events
		       ? MEASURE_ACCESSES
		       : MEASURE_PERIOD;
}

enum measure compared_measure(const struct comparison *comparison, const struct compared *row)
{
	return row->timed && comparison_knows(comparison, MEASURE_TIME)
		       ? MEASURE_TIME
		       : comparison_memory_measure(comparison);
}

bool compared_is_exact(const struct comparison *comparison, const struct compared *row,
		       enum measure measure)
{
	return comparison->exact && !row->of_clock &&
	       !(measure == MEASURE_TIME && comparison->measured);
}

const char *comparison_unit(const struct comparison *comparison, const struct compared *row)
{
	uint64_t units = 0;
	vec_for_each(event, &comparison->events)
		if (event->gives[MEASURE_PERIOD] &&
		    (row->event ? row->event == event->name : !event->aside))
			units |= BIT(event->unit);
	return __builtin_popcountll(units) == 1 ? period_unit_name(__builtin_ctzll(units)) : NULL;
}

double compared_change(const struct compared *row, enum measure measure)
{
	double old = row->estimates[measure][OLD].value, change = compared_difference(row, measure);
	return old ? 100 * change / old : change ? INFINITY : NAN;
}

double compared_sampling_error(const struct compared *row, enum measure measure)
{
	const struct estimate *sides = row->estimates[measure];
	return STANDARD_ERRORS * sqrt(sides[OLD].variance + sides[NEW].variance);
}

double compared_noise(const struct comparison *comparison, const struct compared *row,
		      enum measure measure)
{
	struct estimate old = row->estimates[measure][OLD], new = row->estimates[measure][NEW];
	if (measure == MEASURE_TIME && comparison->measured)
		return hypot(compared_sampling_error(row, measure),
			     MEASURED_RUN_TO_RUN_SHARE * fmin(old.value, new.value));
	if (!compared_is_exact(comparison, row, measure))
		return compared_sampling_error(row, measure);
	double start_up = fmin(fabs(new.system - old.system), start_up_change[measure]);
	double small = fmin(SMALL_ROW_SHARE * old.value,
			    SHARE_OF_WHOLE * comparison->total.estimates[measure][OLD].value);
	return start_up + fmax(fmax(RUN_TO_RUN_SHARE * old.value, small), least_change[measure]);
}

bool compared_differs(const struct comparison *comparison, const struct compared *row,
		      enum measure measure)
{
	return fabs(compared_difference(row, measure)) > compared_noise(comparison, row, measure);
}
