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
/* Modelled time is scaled up from bursts, and any change to a program moves those. This share is of
 * the geometric mean of a row and the whole, so it is more of a small row. */
#define MODELLED_SHARE 0.03
/* Where the cost does not bear it out, a change may be one of how many bursts met the code. The
 * whole has at least FEWEST_BURSTS, and moves by less than this. */
#define MODELLED_SHARE_ALONE 0.07
#define FEWEST_BURSTS 512
#define LONGEST_BURST 2e6 /* the instructions that one stands for */
#define INSTRUCTIONS_PER_ACCESS 3
#define INSTRUCTIONS_PER_NS 3 /* without stalls */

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
	       !comparison->unlike_periods &&
	       !(measure == MEASURE_TIME && comparison->unlike_times);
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
	return comparison_knows(comparison, measure) &&
	       comparison_has(comparison, row, measure, OLD) &&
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

static double guess_instructions(const struct compared *row, enum side side)
{
	struct estimate time = row->estimates[MEASURE_TIME][side];
	return fmax(INSTRUCTIONS_PER_ACCESS * row->estimates[MEASURE_ACCESSES][side].value,
		    INSTRUCTIONS_PER_NS * (time.value - time.stall));
}

/* The standard error if bursts meet the row by chance, as they do code that runs now and then. */
static double burst_error(const struct comparison *comparison, const struct compared *row,
			  enum side side)
{
	double all = fmax(guess_instructions(&comparison->total, side), 1);
	double own = guess_instructions(row, side);
	double bursts = own / fmin(all / FEWEST_BURSTS, LONGEST_BURST);
	return row->estimates[MEASURE_TIME][side].value *
	       sqrt(fmax(1 - own / all, 0) / fmax(bursts, 1));
}

static double longer_time(const struct compared *row)
{
	return fmax(row->estimates[MEASURE_TIME][OLD].value,
		    row->estimates[MEASURE_TIME][NEW].value);
}

static double modelled_noise(const struct comparison *comparison, const struct compared *row)
{
	const struct estimate *sides = row->estimates[MEASURE_TIME];
	double noise = MODELLED_SHARE * sqrt(longer_time(row) * longer_time(&comparison->total));
	bool borne_out =
		compared_differs(comparison, row, MEASURE_COST) &&
		compared_difference(row, MEASURE_COST) * compared_difference(row, MEASURE_TIME) > 0;
	if (!borne_out)
		noise = fmax(noise, row->event ? 2 * hypot(burst_error(comparison, row, OLD),
							   burst_error(comparison, row, NEW))
					       : MODELLED_SHARE_ALONE * longer_time(row));
	double start_up =
		fmin(fabs(sides[NEW].system - sides[OLD].system), start_up_change[MEASURE_TIME]);
	return start_up + hypot(fmax(noise, least_change[MEASURE_TIME]),
				compared_sampling_error(row, MEASURE_TIME));
}

double compared_noise(const struct comparison *comparison, const struct compared *row,
		      enum measure measure)
{
	struct estimate old = row->estimates[measure][OLD], new = row->estimates[measure][NEW];
	if (measure == MEASURE_TIME && comparison->measured)
		return hypot(compared_sampling_error(row, measure),
			     MEASURED_RUN_TO_RUN_SHARE * fmin(old.value, new.value));
	if (measure == MEASURE_TIME)
		return modelled_noise(comparison, row);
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
