/* Two recordings side by side. Rows are matched by the names of their event and keys, never by
 * address, so a comparison survives a rebuild. */
#pragma once

#include "report/query/aggregate.h"

enum side { OLD, NEW, SIDES };
/* The period is of whatever the event counts, which need not be accesses. */
enum measure { MEASURE_ACCESSES, MEASURE_COST, MEASURE_PERIOD, MEASURES };

/* What the samples say of the whole run, and how uncertain sampling leaves that. */
struct estimate {
	double value, variance;
};

struct compared {
	const char *event;
	const char *labels[QUERY_MOST_KEYS]; /* NULL where unknown */
	uint64_t samples[SIDES];
	bool unrecorded[SIDES]; /* that side lacks the event; in the total, some event */
	struct estimate estimates[MEASURES][SIDES];
};

/* An event that one side recorded. */
struct compared_event {
	const char *name;
	enum side side;
	uint64_t columns;
	bool gives[MEASURES];
	enum period_unit unit;
};

struct comparison {
	VEC(struct compared) rows; /* by falling size of change */
	struct compared total;	   /* of all events */
	bool known[MEASURES][SIDES];
	/* Events that count different things, such as time and faults, so that their accesses have
	 * no total. */
	bool unlike_events;
	/* An event's periods count one thing on one side and another on the other. Then no measure
	 * is known. */
	bool unlike_periods;
	VEC(struct compared_event) events;
	struct strset identities, labels;
};

/* Adds one side. The comparison starts as zeros, and outlives the dataset. */
struct error *comparison_add(struct comparison *comparison, enum side side, struct dataset *dataset,
			     const struct query *query);
/* Orders the rows, once both sides are in. */
void comparison_finish(struct comparison *comparison);
void comparison_deinit(struct comparison *comparison);

bool comparison_knows(const struct comparison *comparison, enum measure measure);
/* Whether a row, or the total, has that measure on one side; and on both. */
bool comparison_has(const struct comparison *comparison, const struct compared *row,
		    enum measure measure, enum side side);
bool comparison_sums(const struct comparison *comparison, const struct compared *row,
		     enum measure measure);
/* Cost where both sides have latencies, else accesses where they count those, and else the period.
 */
enum measure comparison_measure(const struct comparison *comparison);

/* What the periods of a row count; for the total, those of all events. NULL if that is no one
 * thing. */
const char *comparison_unit(const struct comparison *comparison, const struct compared *row);

/* In percent of the old value: INFINITY for a row that is new. */
double compared_change(const struct compared *row, enum measure measure);
/* Whether the change is more than three standard errors. */
bool compared_differs(const struct compared *row, enum measure measure);
