#include "report/analysis/diff/compare.h"

#include <math.h>

#include "decode/binary/file_match.h"
#include "report/analysis/diff/match.h"
#include "report/analysis/diff/stable_names.h"
#include "report/query/totals.h"

static const uint64_t needs[MEASURES] = { BIT(COL_PERIOD), BIT(COL_PERIOD) | BIT(COL_WEIGHT1),
					  BIT(COL_PERIOD) };

/* The row with the event and the first `count` labels of `like`, which is added if it is new. */
static struct compared *find_row(struct comparison *comparison, const struct compared *like,
				 size_t count)
{
	SCOPED(buffer_deinit) struct buffer identity = { 0 };
	buffer_printf(&identity, "%p", (const void *)like->event);
	for (size_t k = 0; k < count; k++)
		buffer_printf(&identity, " %p", (const void *)like->labels[k]);
	size_t id = strset_id(&comparison->identities, buffer_str(&identity), identity.len);
	bool is_new = id >= comparison->rows.len;
	if (is_new)
		vec_push(&comparison->rows, (struct compared){ .event = like->event });
	struct compared *row = &comparison->rows.at[id];
	for (size_t k = 0; k < count; k++) {
		row->labels[k] = like->labels[k];
		row->spellings[k] = is_new || row->spellings[k] == like->spellings[k]
					    ? like->spellings[k]
					    : like->labels[k];
	}
	return row;
}

/* `words` are an event and then the values of the keys. */
static struct compared *row_of(struct comparison *comparison, struct dataset *dataset,
			       const uint64_t *words)
{
	const struct query *query = &comparison->query;
	struct strset *labels = &comparison->labels;
	struct compared row = { .event = strset_keep(labels, dataset->events.at[*words++].name) };
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	for (size_t k = 0; k < query->key_count; words += key_words(query->keys[k++])) {
		text.len = 0;
		if (!key_put_label(query->keys[k], dataset, words, &text))
			continue;
		row.labels[k] = row.spellings[k] = strset_keep(labels, buffer_str(&text));
		if (!key_names_symbols(query->keys[k]))
			continue;
		text.len = 0;
		put_without_clones(row.spellings[k], &text);
		row.labels[k] = strset_keep(labels, buffer_str(&text));
	}
	return find_row(comparison, &row, query->key_count);
}

/* The latency, and then the period to within an eighth, whose lowest bit says instead whether the
 * sample stands for accesses. */
static void fill_stratum(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	enum { KEPT_BITS = 4 };
	enum period_unit unit = slice->dataset->samplings.at[slice->event].unit;
	const struct key *op = &keys[KEY_OP];
	if (unit == PERIOD_OPERATIONS)
		op->fill(op, slice, out);
	for (size_t i = 0; i < slice->rows; i++) {
		uint64_t *value = &out.at[i * out.stride];
		bool is_access = unit == PERIOD_OPERATIONS ? value[0] : period_gives_accesses(unit);
		uint64_t period = batch_value(slice->batch, COL_PERIOD, i, 0);
		int dropped = MAX(64 - __builtin_clzll(period | 1) - KEPT_BITS, 0);
		value[0] = batch_value(slice->batch, COL_WEIGHT1, i, 0);
		value[1] = period >> dropped << dropped << 1 | is_access;
	}
}

/* Groups samples that stand for about as much each. A few that are slow, or have long periods, make
 * a sum far less certain than many small ones. */
static const struct key stratum = { "stratum",
				    .needs = BIT(COL_WEIGHT1) | BIT(COL_PERIOD) | BIT(COL_DATA_SRC),
				    .two_words = true, .fill = fill_stratum };

/* Each of n samples that stand for `sum` together was drawn with a chance of n / period. */
static struct estimate estimate_of_stratum(uint64_t sum, struct tally tally)
{
	double samples = (double)tally.samples, value = (double)sum,
	       unsampled = tally.period ? 1 - samples / (double)tally.period : 1;
	return (struct estimate){ value, .variance = value * value / samples * fmax(unsampled, 0) };
}

static void add_estimate(struct comparison *comparison, struct compared *row, enum measure measure,
			 enum side side, struct estimate estimate)
{
	estimate_add(&row->estimates[measure][side], estimate);
	estimate_add(&comparison->total.estimates[measure][side], estimate);
}

static void add_events(struct comparison *comparison, enum side side, const struct dataset *dataset,
		       const struct result *result)
{
	size_t sampled = 0;
	bool all_accesses = true;
	for (size_t i = 0; i < dataset->events.len; i++) {
		const struct event *event = &dataset->events.at[i];
		struct tally total = result->spans[i].total;
		sampled += total.samples > 0;
		enum period_unit unit = dataset_sampling(dataset, event).unit;
		all_accesses &= !total.samples ||
				(event_has(event, CAP_LEVELS) && period_gives_accesses(unit));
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

static struct error *add_samples(struct comparison *comparison, enum side side,
				 struct dataset *dataset)
{
	struct query query = comparison->query;
	if (!comparison->exact)
		query_add_facet(&query, &stratum);
	SCOPED(result_release) struct result *result = NULL;
	TRY(aggregate(dataset, &query, &result));
	for (size_t index = 0; index < result_rows(result); index++) {
		struct compared *row = row_of(comparison, dataset, result_words(result, index));
		row->samples[side] += result_tally(result, index).samples;
		comparison->total.samples[side] += result_tally(result, index).samples;
		if (comparison->exact)
			continue;
		struct facet_bins bins = result_facet(result, index, &stratum);
		vec_for_each(bin, &bins) {
			struct estimate period = estimate_of_stratum(bin->tally.period, bin->tally);
			add_estimate(comparison, row, MEASURE_PERIOD, side, period);
			if (bin->value[1] & 1)
				add_estimate(comparison, row, MEASURE_ACCESSES, side, period);
			add_estimate(comparison, row, MEASURE_COST, side,
				     estimate_of_stratum(bin->tally.cost, bin->tally));
		}
	}
	add_events(comparison, side, dataset, result);
	return NULL;
}

static struct error *add_totals(struct comparison *comparison, enum side side,
				struct dataset *dataset)
{
	struct query query = comparison->query;
	query.of_totals = true;
	query_add_facet(&query, &keys[KEY_DSO]);
	SCOPED(result_release) struct result *result = NULL;
	TRY(aggregate(dataset, &query, &result));
	for (size_t index = 0; index < result_rows(result); index++) {
		struct compared *row = row_of(comparison, dataset, result_words(result, index));
		struct facet_bins binaries = result_facet(result, index, &keys[KEY_DSO]);
		vec_for_each(bin, &binaries) {
			bool is_system = *bin->value != VALUE_UNKNOWN &&
					 is_system_path(binary_path(
						 binary_set_get(dataset->binaries, *bin->value)));
			for (enum measure measure = 0; measure < MEASURES; measure++) {
				double value =
					(double)(measure == MEASURE_COST ? bin->tally.weight
									 : bin->tally.period);
				add_estimate(comparison, row, measure, side,
					     (struct estimate){ value,
								.system = is_system ? value : 0 });
			}
		}
	}
	return NULL;
}

static struct error *add_side(struct comparison *comparison, enum side side,
			      struct dataset *dataset)
{
	TRY(add_samples(comparison, side, dataset));
	if (comparison->exact)
		TRY(add_totals(comparison, side, dataset));
	/* With no sample, as when a filter names a function that is gone, an event's columns tell.
	 */
	for (enum measure measure = 0; measure < MEASURES; measure++) {
		comparison->known[measure][side] =
			comparison->total.estimates[measure][side].value > 0;
		vec_for_each(event, &dataset->events)
			comparison->known[measure][side] |= !comparison->total.samples[side] &&
							    !(needs[measure] & ~event->columns);
	}
	return NULL;
}

static int compare_rows(const void *left, const void *right, void *measure)
{
	const struct compared *a = left, *b = right;
	enum measure by = *(const enum measure *)measure;
	int order = COMPARE(fabs(compared_difference(b, by)), fabs(compared_difference(a, by)));
	if (!order)
		order = strcmp(a->event, b->event);
	for (size_t k = 0; !order && k < QUERY_MOST_KEYS; k++)
		order = strcmp(a->labels[k] ? a->labels[k] : "", b->labels[k] ? b->labels[k] : "");
	return order;
}

static void compare_events(struct comparison *comparison, const struct compared_event *event,
			   const struct compared_event *namesake)
{
	/* An event whose latencies only one side recorded has not become free on the other. */
	for (enum measure measure = 0; measure < MEASURES; measure++)
		if (needs[measure] & ~event->columns && namesake->gives[measure] &&
		    !event->gives[measure])
			comparison->known[measure][event->side] = false;
	comparison->unlike_periods |=
		event->side != namesake->side && event->unit != namesake->unit &&
		event->gives[MEASURE_PERIOD] && namesake->gives[MEASURE_PERIOD];
}

static void mark_unrecorded(struct comparison *comparison, enum side side)
{
	vec_for_each(row, &comparison->rows) {
		row->unrecorded[side] = true;
		vec_for_each(event, &comparison->events)
			row->unrecorded[side] &= event->side != side || event->name != row->event;
		comparison->total.unrecorded[side] |= row->unrecorded[side];
	}
}

/* Sums the rows that differ only in a key that is not shown, and drops those left empty. */
static void merge_rows(struct comparison *comparison)
{
	typeof(comparison->rows) parts = comparison->rows;
	comparison->rows = (typeof(parts)){ 0 };
	strset_deinit(&comparison->identities);
	comparison->identities = (struct strset){ 0 };
	vec_for_each(part, &parts) {
		if (!compared_is_in(part, OLD) && !compared_is_in(part, NEW))
			continue;
		struct compared *row = find_row(comparison, part, comparison->shown_keys);
		row->was = row->was ?: part->was;
		for (enum side side = 0; side < SIDES; side++) {
			row->samples[side] += part->samples[side];
			for (enum measure measure = 0; measure < MEASURES; measure++)
				estimate_add(&row->estimates[measure][side],
					     part->estimates[measure][side]);
		}
	}
	vec_deinit(&parts);
}

static struct error *choose_method(struct comparison *comparison,
				   struct dataset *const datasets[SIDES])
{
	bool *exact = &comparison->exact;
	*exact = true;
	for (enum side side = 0; side < SIDES; side++) {
		*exact &= totals_know_filter(datasets[side], datasets[side]->filter);
		for (size_t k = 0; k < comparison->query.key_count; k++)
			*exact &= totals_know_key(datasets[side], comparison->query.keys[k]);
	}
	for (enum side side = 0; *exact && side < SIDES; side++)
		TRY(totals_are_whole(datasets[side], exact));
	return NULL;
}

struct error *comparison_make(struct comparison *comparison, struct dataset *const datasets[SIDES],
			      const struct query *query)
{
	comparison->query = *query;
	comparison->shown_keys = query->key_count;
	for (size_t k = 0; k < query->key_count && query->key_count < QUERY_MOST_KEYS; k++)
		if (query->keys[k]->fill == fill_srcline_place && key_has_positions(query->keys[k]))
			query_add_key(&comparison->query, &keys[KEY_SYM]);
	TRY(choose_method(comparison, datasets));
	TRY(add_side(comparison, OLD, datasets[OLD]));
	TRY(add_side(comparison, NEW, datasets[NEW]));
	vec_for_each(event, &comparison->events)
		vec_for_each(other, &comparison->events)
			if (event->name == other->name)
				compare_events(comparison, event, other);
	match_rows(comparison);
	merge_rows(comparison);
	mark_unrecorded(comparison, OLD);
	mark_unrecorded(comparison, NEW);
	enum measure measure = comparison_measure(comparison);
	if (comparison->rows.len)
		qsort_r(comparison->rows.at, comparison->rows.len, sizeof(struct compared),
			compare_rows, &measure);
	return NULL;
}
