/* The inside of a metric selection, for the files that build and evaluate it.
 *
 * select.c chooses metrics, resolve.c ties the names in their formulas to other metrics and to
 * events, and breakdown.c arranges them in trees. lookup.c finds an event among the counts,
 * compute.c works a formula out, and evaluate.c and needs.c tell what came of it. */
#pragma once

#include "decode/event/event_name.h"
#include "decode/metric/metric.h"
#include "decode/metric/range.h"

/* What one set of counts says of an event. */
struct reading {
	struct range value; /* in raw events; seconds for a time, and cycles for a latency */
	double coverage, sources;
	enum { READING_ABSENT, READING_REFUSED, READING_PRESENT } presence;
	bool is_default, is_partial;
	const char *note; /* NULL if there is nothing to say */
};

struct event_use {
	struct event_name name;
	struct reading reading;
	uint64_t read_in; /* the set_epoch of `reading` */
};

/* What goes with each step of a formula. */
struct binding {
	struct node *metric;	 /* for a name, this or the next */
	struct event_use *event; /* that of the current instance, if the name has a "?" */
	struct range value;
	const char *note; /* why it is missing, or what to know about it */
	bool is_guarded;  /* the formula asks has_event() about this name */
	bool is_wildcard;
	bool matters;
};

struct formula {
	const char *text;
	expr steps; /* none if it is absent or faulty */
	struct binding *bindings;
	const char *fault; /* NULL if there is none */
	uint64_t computed_in, visited_in;
};

/* A metric of the catalogue. */
struct node {
	const struct metric_entry *entry;
	enum { NODE_UNREAD, NODE_READING, NODE_READ } state;
	struct formula value, threshold;
	unsigned height;      /* of the longest chain of metrics that it uses */
	const char *wildcard; /* an event with a "?" that it depends on, or NULL */
	bool is_chosen, is_in_group, is_context, is_remainder;
	bool has_share;	       /* it is measured as its parent is */
	bool overlaps;	       /* it counts cycles that its siblings count too */
	const char *caveat;    /* a known fault of its formula, or NULL */
	struct node *namesake; /* the next in the catalogue, or NULL */
	struct node *parent, *first_part, *next_part;
	unsigned depth;
};

typedef VEC(struct node *) node_vec;

struct metric_selection {
	const struct pmu_catalog *catalog;
	struct node *nodes; /* in step with the catalogue's metrics */
	struct strset names;
	struct node **named;	 /* the first of each of those */
	node_vec rows;		 /* what is shown, in order */
	node_vec path;		 /* the metrics being resolved */
	const char *users_fault; /* the first fault in a metric of the user's, or NULL */
	VEC(struct count_parameter) parameters; /* the last of a name holds */
	VEC(struct count_pmu) pmus;
	struct strset spellings; /* of events, with their context; the IDs index `events` */
	VEC(struct event_use *) events;
	struct strset texts;
	struct arena arena;

	/* What is being computed. There is no set while planning what to count. */
	const struct count_set *set;
	VEC(const struct event_name *) counted; /* in step with the set's counts */
	struct strset grouped; /* the metrics for which some were counted together */
	unsigned instance;     /* what "?" stands for */
	const char *subject;   /* the metric whose own group is preferred, or NULL */
	event_probe *probe;
	void *probe_context;
	uint64_t set_epoch, epoch, visit;
};

/* lookup.c */
const char *selection_text(struct metric_selection *s, const char *format, ...) PRINTF_LIKE(2, 3);
/* A formula's event, with the current instance for its "?". */
struct event_use *selection_event(struct metric_selection *s, const char *text, const char *pmu);
void selection_use_set(struct metric_selection *s, const struct count_set *set);
/* Has the events read again, from the group that a recorder made for this metric. */
void selection_use_group(struct metric_selection *s, const char *metric);
const struct reading *selection_read(struct metric_selection *s, struct event_use *event);
/* NAN if it has no value. */
double selection_parameter(const struct metric_selection *s, const char *name);

/* resolve.c */
/* The metric that a name means to a metric of this PMU, or NULL. */
struct node *node_find(struct metric_selection *s, const char *name, const char *pmu);
/* Whether the PMUs that are known, if any are, include the metric's. */
bool node_applies(const struct metric_selection *s, const struct node *node);
/* Each of these leaves what is wrong in the formula's `fault`. */
void node_resolve(struct metric_selection *s, struct node *node);
void node_resolve_threshold(struct metric_selection *s, struct node *node);
/* " (did you mean A, B?)", or "". */
const char *selection_suggest(struct metric_selection *s, const char *name, bool events);

/* breakdown.c: adds the context to the rows, and puts parents first. */
void breakdown_arrange(struct metric_selection *s);

/* compute.c */
void selection_use_instance(struct metric_selection *s, unsigned instance);
unsigned node_instances(struct metric_selection *s, const struct node *node);
struct range formula_compute(struct metric_selection *s, struct node *node,
			     struct formula *formula);
typedef void step_visitor(void *context, const struct expr_step *step,
			  const struct binding *binding);
/* Visits the steps that decided a computed formula, each metric after its own steps. While
 * planning, those are all that might. A formula is visited once for each value of s->visit. */
void formula_visit(struct metric_selection *s, struct formula *formula, step_visitor *visit,
		   void *context);
