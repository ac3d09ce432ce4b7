/* One list in the browser: some samples grouped by one key, as rows that can be sorted, searched
 * and pointed at. Its result holds every event, and it shows one at a time. */
#pragma once

#include "decode/level/data_src.h"
#include "report/query/aggregate.h"

/* From left to right. Each tier has a column, from PANE_TIERS on. */
enum pane_column {
	PANE_OVERHEAD,
	PANE_SECONDS,
	PANE_STALL,
	PANE_SAMPLES,
	PANE_KERNEL,
	PANE_FOOTPRINT,
	PANE_MEAN,
	PANE_TIERS,
	PANE_NAME = PANE_TIERS + TIER_UNKNOWN,
	PANE_COLUMNS
};

/* The zero value is the order of a report. */
struct pane_order {
	enum pane_column column;
	bool reversed; /* figures fall and names rise unless this is set */
};

struct pane {
	struct dataset *dataset;
	const struct key *key;
	struct result *result;
	double percent_limit; /* rows with less overhead are not shown */

	/* After changing one of these, call pane_arrange(). */
	size_t event;
	struct pane_order order;
	struct buffer search;

	uint64_t columns;   /* BIT() of each that has something to say */
	u64_vec shown;	    /* rows of the result */
	size_t cursor, top; /* places in `shown`: the chosen row, and the first in view */

	bool holds_row; /* the user chose it, so the cursor follows it when the samples change */

	/* The row that the next pane is about, if there is one. It may have left a live trace. */
	uint64_t zoom_value[KEY_MOST_WORDS];
	const char *zoom_label, *zoom_identity;
	bool zoom_is_gone;

	/* By row, made when first needed. */
	const char **labels;
	double *footprints; /* 0 until then */
	/* For a timer's rows: each value's levels in the events that are joined to it. */
	struct rowmap joined_values;
	VEC(struct joined_places) joined_places; /* by row of that */
	struct arena arena;
};

/* Reads the samples that pass the filter. The pane shows nothing until it is arranged. */
struct error *pane_init(struct dataset *dataset, const struct key *key, const struct filter *filter,
			struct pane *out);
void pane_deinit(struct pane *pane);

/* Chooses and orders the rows. The cursor stays on its value if that is still shown. */
void pane_arrange(struct pane *pane);

/* Takes over the event, order, search and cursor of a pane with the same key, and arranges it. */
void pane_take_view(struct pane *pane, struct pane *old);
/* A text that tells the row's value from all others, in any dataset of the trace. */
const char *pane_identity(struct pane *pane, size_t row);
/* Such a row, of any event; or SIZE_MAX. */
size_t pane_find(struct pane *pane, const char *identity);

/* In percent of the time, where the whole has any, and else as tally_overhead(). May be NAN. */
double pane_share(struct tally part, struct tally whole);
/* Whether its event is a timer, and the levels in its columns are those of other events. */
bool pane_borrows_levels(const struct pane *pane);
/* Of the event's samples, whether their rows are shown or not. */
struct tally pane_total(const struct pane *pane);
/* Whether any of those samples has a value for the key. */
bool pane_knows_anything(const struct pane *pane);

const char *pane_heading(const struct pane *pane, enum pane_column column);
const char *pane_label(struct pane *pane, size_t row);
/* NAN if it is not known. */
double pane_figure(const struct pane *pane, size_t row, enum pane_column column);
/* The value under the cursor, or NULL if no row is shown. */
const uint64_t *pane_chosen(const struct pane *pane);
