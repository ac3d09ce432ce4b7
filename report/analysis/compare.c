#include "report/analysis/compare.h"

#include <math.h>

enum { STANDARD_ERRORS = 3 };

static const uint64_t needs[MEASURES] = { BIT(COL_PERIOD), BIT(COL_PERIOD) | BIT(COL_WEIGHT1),
					  BIT(COL_PERIOD) };

void comparison_deinit(struct comparison *comparison)
{
	vec_deinit(&comparison->rows);
	vec_deinit(&comparison->events);
	strset_deinit(&comparison->identities);
	strset_deinit(&comparison->labels);
}

static struct compared *find_row(struct comparison *comparison, struct dataset *dataset,
				 const struct result *result, size_t index)
{
	const struct query *query = result_query(result);
	struct compared row = { .event = strset_keep(
					&comparison->labels,
					dataset->events.at[result_event(result, index)].name) };
	SCOPED(buffer_deinit) struct buffer identity = { 0 };
	SCOPED(buffer_deinit) struct buffer label = { 0 };
	buffer_printf(&identity, "%p", (const void *)row.event);
	for (size_t k = 0; k < query->key_count; k++) {
		label.len = 0;
		if (key_put_label(query->keys[k], dataset, result_key(result, index, k), &label))
			row.labels[k] = strset_keep(&comparison->labels, buffer_str(&label));
		buffer_printf(&identity, " %p", (const void *)row.labels[k]);
	}
	size_t id = strset_id(&comparison->identities, buffer_str(&identity), identity.len);
	if (id >= comparison->rows.len)
		vec_push(&comparison->rows, row);
	return &comparison->rows.at[id];
}

/* Each of n samples that stand for `sum` together was drawn with a chance of n / period. */
static void add_sampled(struct estimate *estimate, uint64_t sum, struct tally tally)
{
	double samples = (double)tally.samples,
	       unsampled = tally.period ? 1 - samples / (double)tally.period : 1;
	estimate->value += (double)sum;
	estimate->variance += (double)sum * (double)sum / samples * fmax(unsampled, 0);
}

static void add_bin(struct compared *row, enum side side, struct tally tally)
{
	row->samples[side] += tally.samples;
	add_sampled(&row->estimates[MEASURE_PERIOD][side], tally.period, tally);
	add_sampled(&row->estimates[MEASURE_COST][side], tally.cost, tally);
}

static void add_accesses(struct comparison *comparison, struct compared *row, enum side side,
			 const struct result *result, size_t index, enum period_unit unit)
{
	bool any_operation = unit == PERIOD_OPERATIONS;
	if (!period_gives_accesses(unit))
		return;
	struct facet_bins bins =
		result_facet(result, index, key_named(any_operation ? "op" : "local_weight"));
	vec_for_each(bin, &bins) {
		if (any_operation && !bin->value[0])
			continue;
		add_sampled(&row->estimates[MEASURE_ACCESSES][side], bin->tally.period, bin->tally);
		add_sampled(&comparison->total.estimates[MEASURE_ACCESSES][side], bin->tally.period,
			    bin->tally);
	}
}

static void add_events(struct comparison *comparison, enum side side, const struct dataset *dataset,
		       const struct result *result)
{
	size_t sampled = 0;
	bool all_accesses = true;
	for (size_t i = 0; i < dataset->events.len; i++) {
		const struct event *event = &dataset->events.at[i];
		struct tally total = result_span(result, i).total;
		sampled += total.samples > 0;
		enum period_unit unit = dataset_sampling(dataset, event).unit;
		all_accesses &=
			!total.samples || (event_has_levels(event) && period_gives_accesses(unit));
		vec_push(&comparison->events,
			 (struct compared_event){ strset_keep(&comparison->labels, event->name),
						  side,
						  event->columns,
						  { total.period && period_gives_accesses(unit),
						    total.cost, total.period },
						  unit });
	}
	comparison->unlike_events |= sampled > 1 && !all_accesses;
}

struct error *comparison_add(struct comparison *comparison, enum side side, struct dataset *dataset,
			     const struct query *query)
{
	/* A few slow samples make a cost far less certain than many fast ones. */
	struct query by_latency = *query;
	query_add_facet(&by_latency, key_named("local_weight"));
	vec_for_each(sampling, &dataset->samplings)
		if (sampling->unit == PERIOD_OPERATIONS)
			query_add_facet(&by_latency, key_named("op"));
	SCOPED(result_release) struct result *result = NULL;
	TRY(aggregate(dataset, &by_latency, &result));
	for (size_t index = 0; index < result_rows(result); index++) {
		struct compared *row = find_row(comparison, dataset, result, index);
		struct facet_bins bins = result_facet(result, index, key_named("local_weight"));
		vec_for_each(bin, &bins) {
			add_bin(row, side, bin->tally);
			add_bin(&comparison->total, side, bin->tally);
		}
		add_accesses(comparison, row, side, result, index,
			     dataset->samplings.at[result_event(result, index)].unit);
	}
	add_events(comparison, side, dataset, result);
	/* With no sample, as when a filter names a function that is gone, an event's columns tell.
	 */
	for (enum measure measure = 0; measure < MEASURES; measure++) {
		comparison->known[measure][side] =
			comparison->total.estimates[measure][side].value > 0;
		vec_for_each(event, &dataset->events)
			comparison->known[measure][side] |=
				!result_rows(result) && !(needs[measure] & ~event->columns);
	}
	return NULL;
}

bool comparison_knows(const struct comparison *comparison, enum measure measure)
{
	return comparison->known[measure][OLD] && comparison->known[measure][NEW] &&
	       !comparison->unlike_periods;
}

bool comparison_has(const struct comparison *comparison, const struct compared *row,
		    enum measure measure, enum side side)
{
	return comparison->known[measure][side] && !row->unrecorded[side] &&
	       (row->event || measure == MEASURE_COST || !comparison->unlike_events);
}

bool comparison_sums(const struct comparison *comparison, const struct compared *row,
		     enum measure measure)
{
	return !comparison->unlike_periods && comparison_has(comparison, row, measure, OLD) &&
	       comparison_has(comparison, row, measure, NEW);
}

enum measure comparison_measure(const struct comparison *comparison)
{
	if (comparison_knows(comparison, MEASURE_COST))
		return MEASURE_COST;
	return comparison_knows(comparison, MEASURE_ACCESSES) && !comparison->unlike_events
		       ? MEASURE_ACCESSES
		       : MEASURE_PERIOD;
}

const char *comparison_unit(const struct comparison *comparison, const struct compared *row)
{
	uint64_t units = 0;
	vec_for_each(event, &comparison->events)
		if (event->gives[MEASURE_PERIOD] && (!row->event || row->event == event->name))
			units |= BIT(event->unit);
	return __builtin_popcountll(units) == 1 ? period_unit_name(__builtin_ctzll(units)) : NULL;
}

static double difference(const struct compared *row, enum measure measure)
{
	return row->estimates[measure][NEW].value - row->estimates[measure][OLD].value;
}

static int compare_rows(const void *left, const void *right, void *measure)
{
	const struct compared *a = left, *b = right;
	enum measure by = *(const enum measure *)measure;
	int order = COMPARE(fabs(difference(b, by)), fabs(difference(a, by)));
	if (!order)
		order = strcmp(a->event, b->event);
	for (size_t k = 0; !order && k < QUERY_MOST_KEYS; k++)
		order = strcmp(a->labels[k] ? a->labels[k] : "", b->labels[k] ? b->labels[k] : "");
	return order;
}

/* An event whose latencies only one side recorded has not become free on the other. */
static void forget_partial_measures(struct comparison *comparison)
{
	for (enum measure measure = 0; measure < MEASURES; measure++) {
		SCOPED(strset_deinit) struct strset giving = { 0 };
		vec_for_each(event, &comparison->events)
			if (event->gives[measure])
				strset_keep(&giving, event->name);
		vec_for_each(event, &comparison->events)
			if (needs[measure] & ~event->columns &&
			    strset_find(&giving, event->name) != STRSET_ABSENT &&
			    !event->gives[measure])
				comparison->known[measure][event->side] = false;
	}
}

static void mark_unrecorded(struct comparison *comparison, enum side side)
{
	SCOPED(strset_deinit) struct strset recorded = { 0 };
	vec_for_each(event, &comparison->events)
		if (event->side == side)
			strset_keep(&recorded, event->name);
	vec_for_each(row, &comparison->rows) {
		row->unrecorded[side] = strset_find(&recorded, row->event) == STRSET_ABSENT;
		comparison->total.unrecorded[side] |= row->unrecorded[side];
	}
}

static bool has_unlike_periods(const struct comparison *comparison)
{
	vec_for_each(a, &comparison->events)
		vec_for_each(b, &comparison->events)
			if (a->name == b->name && a->side != b->side && a->unit != b->unit &&
			    a->gives[MEASURE_PERIOD] && b->gives[MEASURE_PERIOD])
				return true;
	return false;
}

void comparison_finish(struct comparison *comparison)
{
	comparison->unlike_periods = has_unlike_periods(comparison);
	forget_partial_measures(comparison);
	mark_unrecorded(comparison, OLD);
	mark_unrecorded(comparison, NEW);
	enum measure measure = comparison_measure(comparison);
	if (comparison->rows.len)
		qsort_r(comparison->rows.at, comparison->rows.len, sizeof(struct compared),
			compare_rows, &measure);
}

double compared_change(const struct compared *row, enum measure measure)
{
	double old = row->estimates[measure][OLD].value, change = difference(row, measure);
	return old ? 100 * change / old : change ? INFINITY : NAN;
}

bool compared_differs(const struct compared *row, enum measure measure)
{
	return fabs(difference(row, measure)) >
	       STANDARD_ERRORS * sqrt(row->estimates[measure][OLD].variance +
				      row->estimates[measure][NEW].variance);
}
