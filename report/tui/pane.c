#include "report/tui/pane.h"

#include <math.h>

#include "report/query/field.h"
#include "report/query/statistics.h"

struct error *pane_init(struct dataset *dataset, const struct key *key, const struct filter *filter,
			struct pane *out)
{
	struct query query = { .keys = { key }, .key_count = 1, .filter = filter, .means = true };
	query_add_facet(&query, &keys[KEY_MEM]);
	struct result *result;
	TRY(aggregate(dataset, &query, &result));
	*out = (struct pane){ .dataset = dataset,
			      .key = key,
			      .result = result,
			      .labels = xcalloc(result_rows(result), sizeof(const char *)) };
	return NULL;
}

void pane_deinit(struct pane *pane)
{
	result_destroy(pane->result);
	buffer_deinit(&pane->search);
	vec_deinit(&pane->shown);
	free(pane->labels);
	arena_deinit(&pane->arena);
}

struct tally pane_total(const struct pane *pane)
{
	return pane->result->spans[pane->event].total;
}

static const uint64_t *value_of(const struct pane *pane, size_t row)
{
	return result_key(pane->result, row, 0);
}

static bool is_known(const struct pane *pane, size_t row)
{
	uint64_t value = *value_of(pane, row);
	return value != VALUE_UNKNOWN &&
	       (pane->key->label != label_place || place_level(value) != LEVEL_UNKNOWN);
}

bool pane_knows_anything(const struct pane *pane)
{
	struct event_span span = pane->result->spans[pane->event];
	for (size_t row = span.first; row < span.first + span.rows; row++)
		if (is_known(pane, row))
			return true;
	return false;
}

const char *pane_heading(const struct pane *pane, enum pane_column column)
{
	static const char *const headings[] = { "Overhead", "Samples", "Mean" };
	return column < PANE_TIERS  ? headings[column]
	       : column < PANE_NAME ? field_of_tier(column - PANE_TIERS)->heading
				    : pane->key->heading;
}

const char *pane_label(struct pane *pane, size_t row)
{
	if (!pane->labels[row])
		pane->labels[row] =
			key_keep_label(pane->key, pane->dataset, value_of(pane, row), &pane->arena)
				?: "[unknown]";
	return pane->labels[row];
}

static struct facet_bins places_of(const struct pane *pane, size_t row)
{
	return result_facet(pane->result, row, &keys[KEY_MEM]);
}

double pane_figure(const struct pane *pane, size_t row, enum pane_column column)
{
	struct tally tally = result_tally(pane->result, row);
	switch (column) {
	case PANE_OVERHEAD:
		return result_overhead(pane->result, row);
	case PANE_SAMPLES:
		return (double)tally.samples;
	case PANE_MEAN:
		return tally_mean(tally);
	default:
		return bins_tier_share(places_of(pane, row), (enum tier)(column - PANE_TIERS));
	}
}

const uint64_t *pane_chosen(const struct pane *pane)
{
	return pane->shown.len ? value_of(pane, pane->shown.at[pane->cursor]) : NULL;
}

/* Levels go from near to far, and numbers by their size. */
static int compare_names(struct pane *pane, size_t a, size_t b)
{
	if (key_has_names(pane->key) && *value_of(pane, a) != *value_of(pane, b))
		return strverscmp(pane_label(pane, a), pane_label(pane, b));
	return key_compare(pane->key, pane->dataset, value_of(pane, a), value_of(pane, b));
}

/* What is unknown comes last in either direction. */
static int compare_rows(const void *left, const void *right, void *context)
{
	struct pane *pane = context;
	size_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
	int unknown, order;
	if (pane->order.column == PANE_NAME) {
		unknown = is_known(pane, b) - is_known(pane, a);
		order = compare_names(pane, a, b);
	} else {
		double x = pane_figure(pane, a, pane->order.column);
		double y = pane_figure(pane, b, pane->order.column);
		unknown = !isnan(y) - !isnan(x);
		order = COMPARE(y, x);
	}
	order = order ?: COMPARE(a, b);
	return unknown ?: pane->order.reversed ? -order : order;
}

static uint64_t useful_columns(const struct pane *pane, struct event_span span)
{
	uint64_t tiers = 0;
	for (size_t row = span.first; row < span.first + span.rows; row++) {
		struct facet_bins places = places_of(pane, row);
		vec_for_each(place, &places)
			tiers |= BIT(place_tier(place->value[0]));
	}
	tiers &= pane->key->label == label_place ? 0 : ~BIT(TIER_UNKNOWN);
	return BIT(PANE_OVERHEAD) | BIT(PANE_SAMPLES) | (span.total.timed ? BIT(PANE_MEAN) : 0) |
	       tiers << PANE_TIERS | BIT(PANE_NAME);
}

void pane_arrange(struct pane *pane)
{
	const uint64_t *chosen = pane_chosen(pane);
	struct event_span span = pane->result->spans[pane->event];
	pane->columns = useful_columns(pane, span);
	if (!(pane->columns & BIT(pane->order.column)))
		pane->order = (struct pane_order){ 0 };

	const char *search = buffer_str(&pane->search);
	pane->shown.len = pane->cursor = 0;
	for (size_t row = span.first; row < span.first + span.rows; row++)
		if (pane_figure(pane, row, PANE_OVERHEAD) >= pane->percent_limit &&
		    (!*search || strcasestr(pane_label(pane, row), search)))
			vec_push(&pane->shown, row);
	if (pane->shown.len && (pane->order.column != PANE_OVERHEAD || pane->order.reversed))
		qsort_r(pane->shown.at, pane->shown.len, sizeof(*pane->shown.at), compare_rows,
			pane);
	for (size_t i = 0; chosen && i < pane->shown.len; i++)
		if (!memcmp(chosen, value_of(pane, pane->shown.at[i]),
			    key_words(pane->key) * sizeof(*chosen)))
			pane->cursor = i;
}
