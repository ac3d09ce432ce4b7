/* What the first screens by measured and by modelled time share: one query, summed up three ways.
 * Loads and stores count as one event, so each result has all their rows under that. */
#pragma once

#include "report/analysis/phases.h"
#include "report/view/view.h"

enum { TOP_FUNCTIONS = 10 };
#define LEAST_SHOWN 0.05 /* percent of the time */

/* The query's keys, so that both the first two and the last two can be summed up. */
enum { BY_DSO, BY_SYM, BY_OBJECT, BY_FIELD, KEY_PARTS };

struct first_screen {
	struct dataset *dataset;
	struct document *document;
	const struct result *fine;
	struct result *whole, *functions, *data;
	double percent_limit;
	/* These are for the caller to set. */
	double total;	      /* the run's time */
	size_t clock, levels; /* the events that tell each, or SIZE_MAX */
	uint64_t tiers;	      /* BIT() of each that serves enough to show */
};

/* It has the facets `activity` and `mem`, and the caller adds its own. */
struct query first_screen_query(void);
/* `fine` is that query's result, and is borrowed. */
struct first_screen first_screen_create(const struct app *app, const struct result *fine,
					struct document *document);
void first_screen_deinit(struct first_screen *screen);

static inline double share_of(const struct first_screen *screen, uint64_t time)
{
	return 100 * (double)time / screen->total;
}

/* NULL if it is not known. */
const char *first_screen_label(const struct first_screen *screen, const struct result *result,
			       size_t row, size_t key);

/* "FIELD in OBJECT", on two lines if it is long. */
struct data_label {
	const char *first, *second;
};

/* For a row of `data`. `first` is NULL if it is not known. */
struct data_label first_screen_data_label(const struct first_screen *screen, size_t row);
/* Adds any second line to a table that has the data in its last column but one. */
void first_screen_finish_label(const struct first_screen *screen, struct table *table,
			       struct data_label label);

/* For all first screens, once the finder's sweep has run: adds the table "phases", which people see
 * only if there are some. `event` is as for phases_find(). */
void first_screen_add_phases(struct phase_finder *finder, size_t event, struct document *document);
