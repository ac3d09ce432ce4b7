/* Two recordings side by side, and whether a difference between them is more than noise. */
#pragma once

#include "report/query/aggregate.h"

enum side { OLD, NEW, SIDES };
/* The period is of whatever the event counts, which need not be accesses. Time is in ns. */
enum measure { MEASURE_ACCESSES, MEASURE_COST, MEASURE_PERIOD, MEASURE_TIME, MEASURES };

static inline const char *side_name(enum side side)
{
	return side == OLD ? "old" : "new";
}

/* A figure for the whole run, and what makes it uncertain. */
struct estimate {
	double value;
	double variance; /* from sampling */
	double system;	 /* of an exact value: its part in the system's binaries */
	double stall;	 /* of modelled time */
};

static inline void estimate_add(struct estimate *sum, struct estimate more)
{
	sum->value += more.value;
	sum->variance += more.variance;
	sum->system += more.system;
	sum->stall += more.stall;
}

struct compared {
	const char *event;
	/* NULL where unknown. A label is the same for a function and its clones; a spelling is the
	 * one name that the row has in the traces, or else its label. */
	const char *labels[QUERY_MOST_KEYS], *spellings[QUERY_MOST_KEYS];
	const char *was; /* the name of its old half, if it has moved or been renamed */
	uint64_t samples[SIDES];
	bool unrecorded[SIDES]; /* that side lacks the event; in the total, some event */
	bool timed;		/* its event's time counts towards the run's; so does the total's */
	bool of_clock;		/* its event measures that time, and counts no accesses */
	struct estimate estimates[MEASURES][SIDES];
};

/* An event that one side recorded. */
struct compared_event {
	const char *name;
	enum side side;
	uint64_t columns;
	bool gives[MEASURES];
	enum period_unit unit;
	bool is_clock;
	bool aside; /* a clock beside memory samples, whose periods are left out of the total */
};

struct comparison {
	VEC(struct compared) rows; /* by falling size of change, those with time first */
	struct compared total;	   /* of all events */
	bool known[MEASURES][SIDES];
	bool exact;    /* all figures but a clock's */
	bool measured; /* some side's time is a clock's, and no model's */
	/* Two clocks may have measured the same time, so that it has no total. */
	bool several_clocks;
	bool unlike_times; /* one side's is measured, and the other's modelled */
	uint64_t sampled_time[SIDES];
	uint64_t unsampled[SIDES]; /* time in the kernel, which has a row of its own */
	/* After the keys that were asked for, it may have the function, in which lines move. */
	struct query query;
	size_t shown_keys;
	/* Events that count different things, such as time and faults, so that their accesses have
	 * no total. */
	bool unlike_events;
	/* An event's periods count one thing on one side and another on the other. Then no measure
	 * is known. */
	bool unlike_periods;
	VEC(struct compared_event) events;
	struct strset identities, labels;
};

void comparison_deinit(struct comparison *comparison);

bool comparison_knows(const struct comparison *comparison, enum measure measure);
/* Whether a row, or the total, has that measure on one side; and on both. */
bool comparison_has(const struct comparison *comparison, const struct compared *row,
		    enum measure measure, enum side side);
bool comparison_sums(const struct comparison *comparison, const struct compared *row,
		     enum measure measure);
/* Cost where both sides have latencies, else accesses where they count those, and else the period.
 */
enum measure comparison_memory_measure(const struct comparison *comparison);
/* What a row, or the total, is judged by: time where it has that, and else the above. */
enum measure compared_measure(const struct comparison *comparison, const struct compared *row);
bool compared_is_exact(const struct comparison *comparison, const struct compared *row,
		       enum measure measure);

/* What the periods of a row count; for the total, those of all events. NULL if that is no one
 * thing. */
const char *comparison_unit(const struct comparison *comparison, const struct compared *row);

static inline bool compared_is_in(const struct compared *row, enum side side)
{
	return row->samples[side] || row->estimates[MEASURE_PERIOD][side].value ||
	       row->estimates[MEASURE_TIME][side].value;
}

static inline double compared_difference(const struct compared *row, enum measure measure)
{
	return row->estimates[measure][NEW].value - row->estimates[measure][OLD].value;
}

/* In percent of the old value: INFINITY for a row that is new. */
double compared_change(const struct compared *row, enum measure measure);
/* Three standard errors of the difference: what a longer recording would make smaller. */
double compared_sampling_error(const struct compared *row, enum measure measure);
/* The largest difference that may be no change in the program: that error, and what time
 * or exact totals vary by from run to run. */
double compared_noise(const struct comparison *comparison, const struct compared *row,
		      enum measure measure);
/* Whether the difference is more than that. */
bool compared_differs(const struct comparison *comparison, const struct compared *row,
		      enum measure measure);
