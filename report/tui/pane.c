#include "report/tui/pane.h"

#include <math.h>

#include "report/query/field.h"
#include "report/query/footprint.h"
#include "report/query/statistics.h"

struct joined_places {
	VEC(struct facet_bin) bins;
};

static const uint64_t *value_of(const struct pane *pane, size_t row)
{
	return result_key(pane->result, row, 0);
}

static void gather_joined_places(struct pane *pane)
{
	const struct result *result = pane->result;
	rowmap_init(&pane->joined_values, key_words(pane->key), 0);
	for (size_t event = 0; event < pane->dataset->events.len; event++) {
		if (!dataset_joins(pane->dataset, &pane->dataset->events.at[event]))
			continue;
		struct event_span span = result->spans[event];
		for (size_t row = span.first; row < span.first + span.rows; row++) {
			/* What is unknown to one event need not be what is unknown to another. */
			if (*value_of(pane, row) == VALUE_UNKNOWN)
				continue;
			size_t index = rowmap_intern(&pane->joined_values, value_of(pane, row));
			if (index == pane->joined_places.len)
				vec_push(&pane->joined_places, (struct joined_places){ 0 });
			struct facet_bins places = result_facet(result, row, &keys[KEY_MEM]);
			vec_append(&pane->joined_places.at[index].bins, &places);
		}
	}
}

struct error *pane_init(struct dataset *dataset, const struct key *key, const struct filter *filter,
			struct pane *out)
{
	struct query query = { .keys = { key },
			       .key_count = 1,
			       .filter = filter,
			       .means = true,
			       .times = dataset_has_time(dataset) ||
					dataset_has(dataset, CAP_CLOCK) };
	query_add_facet(&query, &keys[KEY_MEM]);
	if (query.times)
		query_add_facet(&query, &keys[KEY_ACTIVITY]);
	if (dataset_has(dataset, CAP_STALLS))
		query_add_facet(&query, &footprint_facet);
	struct result *result;
	TRY(aggregate(dataset, &query, &result));
	*out = (struct pane){ .dataset = dataset,
			      .key = key,
			      .result = result,
			      .labels = xcalloc(result_rows(result), sizeof(const char *)),
			      .footprints = xcalloc(result_rows(result), sizeof(double)) };
	gather_joined_places(out);
	return NULL;
}

void pane_deinit(struct pane *pane)
{
	result_destroy(pane->result);
	buffer_deinit(&pane->search);
	vec_deinit(&pane->shown);
	free(pane->labels);
	free(pane->footprints);
	rowmap_deinit(&pane->joined_values);
	vec_for_each(places, &pane->joined_places)
		vec_deinit(&places->bins);
	vec_deinit(&pane->joined_places);
	arena_deinit(&pane->arena);
}

struct tally pane_total(const struct pane *pane)
{
	return pane->result->spans[pane->event].total;
}

double pane_share(struct tally part, struct tally whole)
{
	if (!whole.time)
		return tally_overhead(part, whole);
	return part.time || !part.samples ? 100 * (double)part.time / (double)whole.time : NAN;
}

bool pane_borrows_levels(const struct pane *pane)
{
	return pane->joined_places.len &&
	       event_has(&pane->dataset->events.at[pane->event], CAP_CLOCK);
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
	static const char *const headings[] = { "Overhead", "Seconds",	 "Stall", "Samples",
						"Kernel",   "Footprint", "Mean" };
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
	if (!pane_borrows_levels(pane))
		return result_facet(pane->result, row, &keys[KEY_MEM]);
	size_t index = rowmap_find(&pane->joined_values, value_of(pane, row));
	if (index == ROWMAP_ABSENT)
		return (struct facet_bins){ 0 };
	const struct joined_places *places = &pane->joined_places.at[index];
	return (struct facet_bins){ places->bins.at, places->bins.len };
}

static double footprint_of(const struct pane *pane, size_t row)
{
	double *known = &pane->footprints[row];
	if (*known == 0) {
		uint64_t bytes = bins_footprint(result_facet(pane->result, row, &footprint_facet));
		*known = bytes ? (double)bytes : NAN;
	}
	return *known;
}

double pane_figure(const struct pane *pane, size_t row, enum pane_column column)
{
	struct tally tally = result_tally(pane->result, row);
	switch (column) {
	case PANE_OVERHEAD:
		return pane_share(tally, pane_total(pane));
	case PANE_SECONDS:
		return tally.time ? (double)tally.time / 1e9 : NAN;
	case PANE_STALL:
		return tally_stall_share(tally);
	case PANE_KERNEL:
		if (!tally.time ||
		    dataset_joins(pane->dataset, &pane->dataset->events.at[pane->event]))
			return NAN;
		return bins_kernel_share(result_facet(pane->result, row, &keys[KEY_ACTIVITY]));
	case PANE_FOOTPRINT:
		return footprint_of(pane, row);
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
	uint64_t tiers = 0, times = span.total.time ? BIT(PANE_SECONDS) : 0;
	times |= span.total.modelled ? BIT(PANE_STALL) : 0;
	if (times && dataset_has(pane->dataset, CAP_STALLS) &&
	    event_has(&pane->dataset->events.at[pane->event], CAP_DATA_ADDRESS))
		times |= BIT(PANE_FOOTPRINT);
	for (size_t row = span.first; row < span.first + span.rows; row++) {
		struct facet_bins places = places_of(pane, row);
		vec_for_each(place, &places)
			tiers |= BIT(place_tier(place->value[0]));
		times |= pane_figure(pane, row, PANE_KERNEL) > 0 ? BIT(PANE_KERNEL) : 0;
	}
	tiers &= pane->key->label == label_place ? 0 : ~BIT(TIER_UNKNOWN);
	return BIT(PANE_OVERHEAD) | BIT(PANE_SAMPLES) | (span.total.timed ? BIT(PANE_MEAN) : 0) |
	       times | tiers << PANE_TIERS | BIT(PANE_NAME);
}

/* `kept` are columns to show even if they have nothing to say. */
static void arrange(struct pane *pane, uint64_t kept)
{
	const uint64_t *chosen = pane_chosen(pane);
	struct event_span span = pane->result->spans[pane->event];
	pane->columns = useful_columns(pane, span) | kept;
	if (!(pane->columns & BIT(pane->order.column)))
		pane->order = (struct pane_order){ 0 };

	const char *search = buffer_str(&pane->search);
	pane->shown.len = pane->cursor = 0;
	for (size_t row = span.first; row < span.first + span.rows; row++)
		if ((pane->percent_limit == 0 ||
		     pane_figure(pane, row, PANE_OVERHEAD) >= pane->percent_limit) &&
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

void pane_arrange(struct pane *pane)
{
	arrange(pane, 0);
}

/* The IDs of names and binaries differ from one dataset to the next. */
static void put_identity(struct pane *pane, size_t row, struct buffer *out)
{
	const struct key *key = pane->key;
	const uint64_t *value = value_of(pane, row);
	out->len = 0;
	buffer_put_hex(out, key->two_words ? value[1] : 0);
	if (!key_has_names(key) || *value == VALUE_UNKNOWN) {
		buffer_put_hex(out, *value);
		return;
	}
	buffer_printf(out, " %s", pane_label(pane, row));
	if (key->label == label_name || key->compare)
		return;
	struct site site = site_of_instruction(
		(uint64_t[]){ key->label == label_binary ? binary_value(*value) : *value, 0 });
	if (site.binary == SITE_NONE)
		return;
	struct binary *binary = binary_set_get(pane->dataset->binaries, site.binary);
	buffer_printf(out, "\n%s ",
		      *binary_build_id(binary) ? binary_build_id(binary) : binary_path(binary));
	if (site.symbol != SITE_NONE)
		buffer_put_hex(out, binary_symbol(binary, site.symbol)->vaddr);
}

const char *pane_identity(struct pane *pane, size_t row)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	put_identity(pane, row, &text);
	return arena_strdup(&pane->arena, buffer_str(&text));
}

static bool has_identity(struct pane *pane, size_t row, const char *identity)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	put_identity(pane, row, &text);
	return str_eq(buffer_str(&text), identity);
}

size_t pane_find(struct pane *pane, const char *identity)
{
	for (size_t row = 0; row < result_rows(pane->result); row++)
		if (has_identity(pane, row, identity))
			return row;
	return SIZE_MAX;
}

void pane_take_view(struct pane *pane, struct pane *old)
{
	pane->event = MIN(old->event, pane->dataset->events.len - 1);
	pane->order = old->order;
	pane->top = old->top;
	pane->holds_row = old->holds_row;
	buffer_puts(&pane->search, buffer_str(&old->search));
	arrange(pane, BIT(old->order.column));
	pane->cursor = MIN(old->cursor, MAX(pane->shown.len, 1) - 1);
	if (!old->holds_row || !old->shown.len)
		return;
	const char *identity = pane_identity(old, old->shown.at[old->cursor]);
	for (size_t i = 0; i < pane->shown.len; i++) {
		if (has_identity(pane, pane->shown.at[i], identity)) {
			pane->cursor = i;
			return;
		}
	}
}
