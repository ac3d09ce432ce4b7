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
};

/* `browser` starts as zeros, and is deinitialized whether or not this fails. The route is the keys
 * of `start`, and then level, function, source line and data object. */
struct error *browser_init(struct browser *browser, struct app *app, const struct query *start);
void browser_deinit(struct browser *browser);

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

/* Zooms into the chosen row, grouping by `key`. With NULL, it takes the route's next key that says
 * something about those samples, and stays where it is if there is none. */
struct error *browser_zoom(struct browser *browser, const struct key *key);
void browser_back(struct browser *browser);
/* Groups the present pane's samples by another key. */
struct error *browser_regroup(struct browser *browser, const struct key *key);
/* Shows the next event that has samples, in the same zoom. */
void browser_next_event(struct browser *browser);
