/* What the terminal browser knows, which includes nothing about terminals: a stack of panes.
 *
 * Zooming into a row adds a pane of just that row's samples, grouped by the next key on the route.
 * The samples are told by the row's value and not by its label, so unknown values and namesakes are
 * exact. The first pane is always over all samples. */
#pragma once

#include "report/tui/pane.h"
#include "report/view/view.h"

struct browser {
	struct app *app;
	struct query start; /* the keys of --sort, which are never passed over */
	VEC(struct pane) panes;
	struct buffer message; /* for the user, about the last action */
	uint64_t turns;	       /* how often the user has changed the stack */
};

/* `browser` starts as zeros, and is deinitialized whether or not this fails. The route is the keys
 * of `start`, and then level, function, the user's line and data object. */
struct error *browser_init(struct browser *browser, struct app *app, const struct query *start);
void browser_deinit(struct browser *browser);

/* A browser's stack apart from its dataset: each pane's key, and the row that led on from it. */
struct route {
	VEC(struct route_step) steps;
	uint64_t turns;
	struct arena arena;
};

/* It has no steps while there have been no samples to choose a first key by. */
struct route browser_route(const struct browser *browser);
void route_deinit(struct route *route);
/* Like browser_init(), for later samples of the trace whose browser had that route. */
struct error *browser_init_at(struct browser *browser, struct app *app, const struct query *start,
			      const struct route *route);
/* Completes that with all else that the user has chosen in the old one. */
void browser_take_view(struct browser *browser, struct browser *old);

static inline struct pane *browser_pane(const struct browser *browser)
{
	return vec_last(&browser->panes);
}

const struct event *browser_event(const struct browser *browser);
/* Whether any pane is grouped by it. */
bool browser_has_key(const struct browser *browser, const struct key *key);
/* Of the event, without any zoom. */
struct tally browser_total(const struct browser *browser);
/* How many of the dataset's first `count` events have samples. */
size_t browser_count_events(const struct browser *browser, size_t count);

/* Adds the conditions of the first `depth` zooms. */
void browser_put_zoom(const struct browser *browser, size_t depth, struct filter *out);
/* Makes the chosen row the last pane's zoom, for browser_put_zoom(). False if there is none. */
bool browser_aim(struct browser *browser);
/* Zooms into the chosen row, grouping by `key`. With NULL, it takes the route's next key that says
 * something about those samples, and stays where it is if there is none. */
struct error *browser_zoom(struct browser *browser, const struct key *key);
void browser_back(struct browser *browser);
/* Groups the present pane's samples by another key. */
struct error *browser_regroup(struct browser *browser, const struct key *key);
/* Shows the next event that has samples, in the same zoom. */
void browser_next_event(struct browser *browser);
