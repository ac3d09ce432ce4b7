#include "report/tui/browser.h"

#include "report/provenance/provenance.h"
#include "report/query/filter.h"

static const enum key_id usual_route[] = { KEY_MEM, KEY_SYM, KEY_SRCLINE, KEY_OBJECT };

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

/* A pane of the samples that the first `depth` zooms chose. */
static struct error *open_pane(const struct browser *browser, size_t depth, const struct key *key,
			       struct pane *out)
{
	SCOPED(filter_deinit) struct filter filter = { 0 };
	for (const struct pane *pane = browser->panes.at; depth--; pane++)
		filter_add_value(&filter, pane->key, pane->zoom_value);
	struct dataset *dataset = browser->app->dataset;
	TRY(pane_init(dataset, key, filter.conditions.len ? &filter : NULL, out));
	out->percent_limit = browser->app->settings->percent_limit;
	out->event = browser->panes.len ? browser_pane(browser)->event
					: result_costliest_event(out->result);
	if (browser->panes.len)
		out->order = browser_pane(browser)->order;
	pane_arrange(out);
	return NULL;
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
		if (browser_pane(browser)->key == &keys[usual_route[i]])
			first = i;
	step += first - browser->start.key_count;
	return &keys[usual_route[step % ARRAY_LEN(usual_route)]];
}

static struct error *follow_route(struct browser *browser)
{
	size_t asked_for = browser->start.key_count;
	for (size_t i = 0; i < asked_for + ARRAY_LEN(usual_route); i++) {
		const struct key *key = route_key(browser, i);
		if (browser_has_key(browser, key))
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
		TRY(open_pane(browser, 0, route_key(browser, 0), &pane));
		vec_push(&browser->panes, pane);
	}
	provenance_note_gaps(app, browser_pane(browser)->result);
	return NULL;
}

void browser_deinit(struct browser *browser)
{
	vec_for_each(pane, &browser->panes)
		pane_deinit(pane);
	vec_deinit(&browser->panes);
	buffer_deinit(&browser->message);
}

struct error *browser_zoom(struct browser *browser, const struct key *key)
{
	struct pane *pane = browser_pane(browser), next;
	if (!pane->shown.len)
		return NULL;
	memcpy(pane->zoom_value, pane_chosen(pane),
	       key_words(pane->key) * sizeof(*pane->zoom_value));
	pane->zoom_label = pane_label(pane, pane->shown.at[pane->cursor]);
	if (!key)
		return follow_route(browser);
	TRY(open_pane(browser, browser->panes.len, key, &next));
	vec_push(&browser->panes, next);
	provenance_note_gaps(browser->app, next.result);
	return NULL;
}

void browser_back(struct browser *browser)
{
	if (browser->panes.len < 2)
		return;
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
	provenance_note_gaps(browser->app, pane.result);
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
