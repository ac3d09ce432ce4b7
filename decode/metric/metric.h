/* Metrics: which are asked for, what must be counted for them, and what they come to.
 *
 * A value is a range, because a retire latency that nobody measured may be anything. A selection
 * borrows its catalogue and counts, and holds the parsed formulas of the metrics asked for and of
 * all that they use. */
#pragma once

#include "decode/event/catalog.h"

struct metric_selection;

/* Whether the machine has an event, which is spelt as for -e. */
typedef bool event_probe(void *context, const char *text);

/* `names` are metrics and groups, in either letter case, or "all". `counts` gives the system PMUs'
 * identifiers and the parameters; a recorder passes one that has those and no sets, and `exists`,
 * which is else NULL. A formula with an unknown character or name, or in a cycle, is an error that
 * gives the position. Destroy the selection whether or not this fails. */
struct error *metric_select(const struct pmu_catalog *catalog, const str_vec *names,
			    const struct counts *counts, event_probe *exists, void *context,
			    struct notes *notes, struct metric_selection **out);
void metric_selection_destroy(struct metric_selection *selection);

struct metric_event {
	const char *text; /* as -e takes it: "cpu_core/X.Y,cmask=1/u"; without the R */
	bool is_latency;
};

/* The events of one metric and its threshold, which are best counted together. The three times
 * are left out. */
struct metric_need {
	const struct metric_entry *metric;
	VEC(struct metric_event) events;
};

typedef VEC(struct metric_need) metric_need_vec;

/* Leaves out the branches that parameters and has_event() rule out. A parameter that is missing is
 * no error here: both branches are then needed. Strings last as long as the selection. */
void metric_needs(struct metric_selection *selection, metric_need_vec *needs);
void metric_need_vec_deinit(metric_need_vec *needs);

/* From best to worst. */
enum metric_status { METRIC_OK, METRIC_DEFAULT, METRIC_BOUNDED, METRIC_PARTIAL, METRIC_MISSING };
enum metric_verdict { VERDICT_NONE, VERDICT_FINE, VERDICT_FLAGGED };

struct metric_result {
	const struct metric_entry *metric;
	const char *name; /* the entry's, with its number where the formula has a "?" */
	enum metric_status status;
	double value, value_max; /* after ScaleUnit; equal unless bounded, and NAN if missing */
	enum metric_verdict verdict;
	bool is_impossible; /* it is a share outside 0 to 100%, or comes from one: it has no verdict
			     */
	double coverage;    /* the least of its events'; NAN if not known */
	/* For people: what is missing, which default was used, why a remainder is negative. */
	const char *note;

	/* Results come parents first. A part of a breakdown lies under its whole. */
	unsigned depth;
	const char *parent; /* its name, or "" */
	double share;	    /* of the root, from 0 to 1; NAN outside a breakdown */
	bool is_context;    /* it was not asked for, and is there to complete the tree */
};

typedef VEC(struct metric_result) metric_result_vec;

/* Replaces `results`. Their strings last as long as the selection. */
void metric_evaluate(struct metric_selection *selection, const struct count_set *set,
		     metric_result_vec *results);
