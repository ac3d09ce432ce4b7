#include "report/tui/browser.h"

#include "report/key/user_line.h"
#include "report/provenance/provenance.h"
#include "report/query/filter.h"

static const struct key *const usual_route[] = { &keys[KEY_MEM], &keys[KEY_SYM], &user_line_key,
						 &keys[KEY_DATA] };

const struct event *browser_event(const struct browser *browser)
{
	return &browser->app->dataset->events.at[browser_pane(browser)->event];
}

struct tally browser_total(const struct browser *browser)
{
	return browser->panes.at[0].result->spans[browser_pane(browser)->event].total;
}

static bool has_samples(const struct browser *browser, size_t event)
{
	return browser->panes.at[0].result->spans[event].rows;
}

size_t browser_count_events(const struct browser *browser, size_t count)
{
	size_t found = 0;
	for (size_t event = 0; event < count; event++)
		found += has_samples(browser, event);
	return found;
}

/* A timer's event has all of the time. */
static size_t first_event(const struct result *result)
{
	size_t event =
		result_slowest_event(result, dataset_models_time(result->dataset) ? 0 : CAP_CLOCK);
	return event == SIZE_MAX ? result_costliest_event(result) : event;
}

void browser_put_zoom(const struct browser *browser, size_t depth, struct filter *out)
{
	for (const struct pane *pane = browser->panes.at; depth--; pane++) {
		if (pane->zoom_is_gone)
			filter_add(out, pane->key); /* which no value passes */
		else
			filter_add_value(out, pane->key, pane->zoom_value);
	}
}

/* A pane of the samples that the first `depth` zooms chose. It is not yet arranged. */
static struct error *read_pane(const struct browser *browser, size_t depth, const struct key *key,
			       struct pane *out)
{
	SCOPED(filter_deinit) struct filter filter = { 0 };
	browser_put_zoom(browser, depth, &filter);
	TRY(pane_init(browser->app->dataset, key, filter.conditions.len ? &filter : NULL, out));
	out->percent_limit = browser->app->settings->percent_limit;
	return NULL;
}

static struct error *open_pane(const struct browser *browser, size_t depth, const struct key *key,
			       struct pane *out)
{
	TRY(read_pane(browser, depth, key, out));
	out->event = browser->panes.len ? browser_pane(browser)->event : first_event(out->result);
	if (browser->panes.len)
		out->order = browser_pane(browser)->order;
	/* A timer has no levels of its own to group by. */
	size_t joined = result_slowest_event(out->result, CAP_LEVELS);
	if (key == &keys[KEY_MEM] && joined != SIZE_MAX &&
	    event_has(&out->dataset->events.at[out->event], CAP_CLOCK))
		out->event = joined;
	pane_arrange(out);
	return NULL;
}

/* Nobody asked for the facets, and no timer is expected to tell levels. */
static void note_gaps(const struct browser *browser, const struct pane *pane)
{
	struct result asked = *pane->result;
	if (pane->key == &user_line_key)
		asked.query.keys[0] = &keys[KEY_SRCLINE]; /* it can do without callers */
	if (asked.query.times)
		asked.query.facet_count = 0;
	if (!pane->joined_places.len)
		provenance_note_gaps(browser->app, &asked);
}

/* With a timer, the way leads from functions on. */
static bool skips_key(const struct browser *browser, const struct key *key)
{
	return key == &keys[KEY_MEM] &&
	       (browser->panes.len ? event_has(browser_event(browser), CAP_CLOCK)
				   : dataset_has(browser->app->dataset, CAP_CLOCK) &&
					     dataset_has_time(browser->app->dataset));
}

bool browser_has_key(const struct browser *browser, const struct key *key)
{
	vec_for_each(pane, &browser->panes)
		if (pane->key == key)
			return true;
	return false;
}

/* The usual keys go on from the present one, and round to the start. */
static const struct key *route_key(const struct browser *browser, size_t step)
{
	if (step < browser->start.key_count)
		return browser->start.keys[step];
	size_t first = 0;
	for (size_t i = 0; browser->panes.len && i < ARRAY_LEN(usual_route); i++)
		if (browser_pane(browser)->key == usual_route[i])
			first = i;
	step += first - browser->start.key_count;
	return usual_route[step % ARRAY_LEN(usual_route)];
}

static struct error *follow_route(struct browser *browser)
{
	size_t asked_for = browser->start.key_count;
	for (size_t i = 0; i < asked_for + ARRAY_LEN(usual_route); i++) {
		const struct key *key = route_key(browser, i);
		if (browser_has_key(browser, key) || (i >= asked_for && skips_key(browser, key)))
			continue;
		struct pane pane;
		TRY(open_pane(browser, browser->panes.len, key, &pane));
		if (i < asked_for || pane_knows_anything(&pane)) {
			vec_push(&browser->panes, pane);
			return NULL;
		}
		pane_deinit(&pane);
		buffer_printf(
			&browser->message, "%s%s",
			browser->message.len ? ", " : "Not known for these samples: ", key->name);
	}
	return NULL;
}

struct error *browser_init(struct browser *browser, struct app *app, const struct query *start)
{
	browser->app = app;
	browser->start = *start;
	if (!app->dataset->events.len)
		return error_new(ERR_FORMAT, "there are no samples to browse");
	TRY(follow_route(browser));
	if (!browser->panes.len) {
		struct pane pane;
		const struct key *key = route_key(browser, 0);
		TRY(open_pane(browser, 0, skips_key(browser, key) ? &keys[KEY_SYM] : key, &pane));
		if (!result_rows(pane.result))
			browser->message.len = 0;
		vec_push(&browser->panes, pane);
	}
	note_gaps(browser, browser_pane(browser));
	return NULL;
}

void browser_deinit(struct browser *browser)
{
	vec_for_each(pane, &browser->panes)
		pane_deinit(pane);
	vec_deinit(&browser->panes);
	buffer_deinit(&browser->message);
	*browser = (struct browser){ 0 };
}

struct route_step {
	const struct key *key;
	const char *label, *identity; /* NULL in the last */
};

static bool has_begun(const struct browser *browser)
{
	return browser->panes.len && (browser->turns || result_rows(browser->panes.at[0].result));
}

struct route browser_route(const struct browser *browser)
{
	struct route route = { .turns = browser->turns };
	for (size_t i = 0; has_begun(browser) && i < browser->panes.len; i++) {
		const struct pane *pane = &browser->panes.at[i];
		struct route_step step = { .key = pane->key };
		if (pane != browser_pane(browser)) {
			step.label = arena_strdup(&route.arena, pane->zoom_label);
			step.identity = arena_strdup(&route.arena, pane->zoom_identity);
		}
		vec_push(&route.steps, step);
	}
	return route;
}

void route_deinit(struct route *route)
{
	vec_deinit(&route->steps);
	arena_deinit(&route->arena);
}

/* `row` is SIZE_MAX if the pane has no such row. */
static void aim(struct pane *pane, size_t row)
{
	pane->zoom_is_gone = row == SIZE_MAX;
	if (!pane->zoom_is_gone)
		memcpy(pane->zoom_value, result_key(pane->result, row, 0),
		       key_words(pane->key) * sizeof(*pane->zoom_value));
}

struct error *browser_init_at(struct browser *browser, struct app *app, const struct query *start,
			      const struct route *route)
{
	if (!route->steps.len)
		return browser_init(browser, app, start);
	*browser = (struct browser){ app, *start, .turns = route->turns };
	vec_for_each(step, &route->steps) {
		struct pane pane;
		TRY(read_pane(browser, browser->panes.len, step->key, &pane));
		if (step->identity) {
			pane.zoom_label = arena_strdup(&pane.arena, step->label);
			pane.zoom_identity = arena_strdup(&pane.arena, step->identity);
			aim(&pane, pane_find(&pane, step->identity));
		}
		vec_push(&browser->panes, pane);
		if (browser->panes.len == 1 || result_rows(pane.result))
			note_gaps(browser, &pane);
	}
	return NULL;
}

void browser_take_view(struct browser *browser, struct browser *old)
{
	if (has_begun(old))
		buffer_puts(&browser->message, buffer_str(&old->message));
	for (size_t i = 0; has_begun(old) && i < browser->panes.len; i++)
		pane_take_view(&browser->panes.at[i], &old->panes.at[i]);
}

bool browser_aim(struct browser *browser)
{
	struct pane *pane = browser_pane(browser);
	if (!pane->shown.len)
		return false;
	size_t row = pane->shown.at[pane->cursor];
	aim(pane, row);
	pane->zoom_label = pane_label(pane, row);
	pane->zoom_identity = pane_identity(pane, row);
	pane->holds_row = true;
	return true;
}

struct error *browser_zoom(struct browser *browser, const struct key *key)
{
	struct pane next;
	if (!browser_aim(browser))
		return NULL;
	browser->turns++;
	if (!key)
		return follow_route(browser);
	TRY(open_pane(browser, browser->panes.len, key, &next));
	vec_push(&browser->panes, next);
	note_gaps(browser, &next);
	return NULL;
}

void browser_back(struct browser *browser)
{
	if (browser->panes.len < 2)
		return;
	browser->turns++;
	size_t event = browser_pane(browser)->event;
	pane_deinit(&browser->panes.at[--browser->panes.len]);
	if (browser_pane(browser)->event != event) {
		browser_pane(browser)->event = event;
		pane_arrange(browser_pane(browser));
	}
}

struct error *browser_regroup(struct browser *browser, const struct key *key)
{
	struct pane pane;
	TRY(open_pane(browser, browser->panes.len - 1, key, &pane));
	pane_deinit(browser_pane(browser));
	*browser_pane(browser) = pane;
	browser->turns++;
	note_gaps(browser, &pane);
	return NULL;
}

void browser_next_event(struct browser *browser)
{
	struct pane *pane = browser_pane(browser);
	size_t events = browser->app->dataset->events.len;
	if (browser_count_events(browser, events) < 2) {
		buffer_puts(&browser->message, "No other event has samples");
		return;
	}
	do
		pane->event = (pane->event + 1) % events;
	while (!has_samples(browser, pane->event));
	pane_arrange(pane);
}
