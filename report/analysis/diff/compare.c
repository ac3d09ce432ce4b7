#include "report/analysis/diff/compare.h"

#include <math.h>

#include "decode/binary/file_match.h"
#include "fmt/trace/outcome.h"
#include "report/analysis/diff/match.h"
#include "report/analysis/diff/stable_names.h"
#include "report/query/totals.h"

/* The kernel divides a task's time between itself and the user by its ticks, which are this long
 * on most systems. */
#define KERNEL_TICK 4e6
/* Samples and totals round time differently, by far less than this share. */
#define ROUNDING 0.001

/* No column tells whether an event has time. */
static const uint64_t needs[MEASURE_TIME] = { BIT(COL_PERIOD), BIT(COL_PERIOD) | BIT(COL_WEIGHT1),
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
		vec_push(&comparison->rows, (struct compared){ .event = like->event,
							       .timed = like->timed,
							       .of_clock = like->of_clock });
	struct compared *row = &comparison->rows.at[id];
	for (size_t k = 0; k < count; k++) {
		row->labels[k] = like->labels[k];
		row->spellings[k] = is_new || row->spellings[k] == like->spellings[k]
					    ? like->spellings[k]
					    : like->labels[k];
	}
	row->timed |= like->timed;
	return row;
}

/* `words` are an event and then the values of the keys. */
static struct compared *row_of(struct comparison *comparison, struct dataset *dataset,
			       const uint64_t *words)
{
	const struct query *query = &comparison->query;
	struct strset *labels = &comparison->labels;
	const struct event *event = &dataset->events.at[*words++];
	struct compared row = { .event = strset_keep(labels, event->name),
				.timed = dataset_counts_time(dataset, event),
				.of_clock = event_has(event, CAP_CLOCK) };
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

/* To within an eighth. */
static uint64_t roughly(uint64_t value)
{
	enum { KEPT_BITS = 4 };
	int dropped = MAX(64 - __builtin_clzll(value | 1) - KEPT_BITS, 0);
	return value >> dropped << dropped;
}

/* The latency, and then roughly the period, whose lowest bit says instead whether the
 * sample stands for accesses. */
static void fill_stratum(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	enum period_unit unit = slice->dataset->samplings.at[slice->event].unit;
	const struct key *op = &keys[KEY_OP];
	if (unit == PERIOD_OPERATIONS)
		op->fill(op, slice, out);
	for (size_t i = 0; i < slice->rows; i++) {
		uint64_t *value = &out.at[i * out.stride];
		bool is_access = unit == PERIOD_OPERATIONS ? value[0] : period_gives_accesses(unit);
		value[0] = batch_value(slice->batch, COL_WEIGHT1, i, 0);
		value[1] = roughly(batch_value(slice->batch, COL_PERIOD, i, 0)) << 1 | is_access;
	}
}

/* Groups samples that stand for about as much each. A few that are slow, or have long periods, make
 * a sum far less certain than many small ones. */
static const struct key stratum = { "stratum",
				    .needs = BIT(COL_WEIGHT1) | BIT(COL_PERIOD) | BIT(COL_DATA_SRC),
				    .two_words = true, .fill = fill_stratum };

/* The simulator samples time apart from accesses, so that has strata of its own. */
static void fill_time_stratum(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] = roughly(batch_value(slice->batch, COL_DURATION, i, 0));
}

static const struct key time_stratum = { "time stratum", .needs = BIT(COL_DURATION),
					 .fill = fill_time_stratum };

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

/* Returns the index of the side's first. */
static size_t add_events(struct comparison *comparison, enum side side, const struct result *result)
{
	const struct dataset *dataset = result->dataset;
	size_t sampled = 0, clocks = 0, first = comparison->events.len;
	bool all_accesses = true, has_levels = false;
	for (size_t i = 0; i < dataset->events.len; i++)
		has_levels |=
			result->spans[i].rows && event_has(&dataset->events.at[i], CAP_LEVELS);
	for (size_t i = 0; i < dataset->events.len; i++) {
		const struct event *event = &dataset->events.at[i];
		struct tally total = result->spans[i].total;
		enum period_unit unit = dataset_sampling(dataset, event).unit;
		bool is_clock = event_has(event, CAP_CLOCK), aside = is_clock && has_levels;
		clocks += is_clock && total.samples;
		if (total.samples && !aside) {
			sampled++;
			all_accesses &= event_has(event, CAP_LEVELS) && period_gives_accesses(unit);
		}
		vec_push(&comparison->events,
			 (struct compared_event){ strset_keep(&comparison->labels, event->name),
						  side,
						  event->columns,
						  { total.period && period_gives_accesses(unit),
						    total.cost, total.period },
						  unit,
						  is_clock,
						  aside });
	}
	comparison->unlike_events |= sampled > 1 && !all_accesses;
	comparison->several_clocks |= clocks > 1;
	comparison->measured |= clocks > 0;
	return first;
}

/* A clock that follows a command ticks evenly through all its time, `whole`. So chance only decides
 * how that is divided, and the whole is known to a tick. Without a whole, every sample is chance.
 */
static void narrow_to_whole(struct estimate *time, uint64_t whole)
{
	if (!whole || !time->value)
		return;
	double tick = time->variance / time->value;
	time->variance = time->variance * fmax(1 - time->value / (double)whole, 0) + tick * tick;
}

/* Of all that was sampled, whatever the filters; 0 unless that is all of a command's time. */
static struct error *find_whole_time(struct dataset *dataset, uint64_t *whole)
{
	const struct outcome *end = outcome_ending(&dataset->inputs.at[0].trace->sideband);
	*whole = 0;
	if (!dataset_models_time(dataset) &&
	    (!dataset_has(dataset, CAP_CLOCK) || !end || end->kind != OUTCOME_EXITED))
		return NULL;
	SCOPED(result_release) struct result *result = NULL;
	TRY(aggregate(dataset, &(struct query){ .unfiltered = true, .times = true }, &result));
	*whole = result_total(result).time + dataset_unsampled_time(dataset).other;
	return NULL;
}

static void add_strata(struct comparison *comparison, enum side side, struct compared *row,
		       const struct compared_event *event, struct facet_bins bins)
{
	vec_for_each(bin, &bins) {
		struct estimate period = estimate_of_stratum(bin->tally.period, bin->tally);
		if (event->aside)
			estimate_add(&row->estimates[MEASURE_PERIOD][side], period);
		else
			add_estimate(comparison, row, MEASURE_PERIOD, side, period);
		if (bin->value[1] & 1)
			add_estimate(comparison, row, MEASURE_ACCESSES, side, period);
		add_estimate(comparison, row, MEASURE_COST, side,
			     estimate_of_stratum(bin->tally.cost, bin->tally));
		if (row->of_clock)
			add_estimate(comparison, row, MEASURE_TIME, side,
				     estimate_of_stratum(bin->tally.time, bin->tally));
	}
}

static void add_time_strata(struct comparison *comparison, enum side side, struct compared *row,
			    struct facet_bins bins)
{
	vec_for_each(bin, &bins) {
		struct estimate time = estimate_of_stratum(
			bin->tally.time, (struct tally){ .samples = bin->tally.samples });
		time.stall = (double)bin->tally.stall;
		add_estimate(comparison, row, MEASURE_TIME, side, time);
	}
}

static struct error *add_samples(struct comparison *comparison, enum side side,
				 struct dataset *dataset)
{
	struct query query = comparison->query;
	bool has_clock = dataset_has(dataset, CAP_CLOCK);
	query.times = has_clock || dataset_models_time(dataset);
	if (!comparison->exact || has_clock)
		query_add_facet(&query, &stratum);
	if (!comparison->exact && dataset_models_time(dataset))
		query_add_facet(&query, &time_stratum);
	SCOPED(result_release) struct result *result = NULL;
	TRY(aggregate(dataset, &query, &result));
	size_t first = add_events(comparison, side, result);
	for (size_t index = 0; index < result_rows(result); index++) {
		struct compared *row = row_of(comparison, dataset, result_words(result, index));
		row->samples[side] += result_tally(result, index).samples;
		comparison->total.samples[side] += result_tally(result, index).samples;
		if (!comparison->exact || row->of_clock)
			add_strata(comparison, side, row,
				   &comparison->events.at[first + result_event(result, index)],
				   result_facet(result, index, &stratum));
		add_time_strata(comparison, side, row, result_facet(result, index, &time_stratum));
	}
	comparison->sampled_time[side] = result_total(result).time;
	if (comparison->exact && !has_clock)
		return NULL;
	uint64_t whole;
	TRY(find_whole_time(dataset, &whole));
	vec_for_each(row, &comparison->rows)
		narrow_to_whole(&row->estimates[MEASURE_TIME][side], whole);
	narrow_to_whole(&comparison->total.estimates[MEASURE_TIME][side], whole);
	return NULL;
}

static struct error *add_totals(struct comparison *comparison, enum side side,
				struct dataset *dataset)
{
	struct query query = comparison->query;
	query.of_totals = true;
	query.times = dataset_models_time(dataset);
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
			const uint64_t sums[MEASURES] = { bin->tally.period, bin->tally.weight,
							  bin->tally.period, bin->tally.time };
			for (enum measure measure = 0; measure < MEASURES; measure++) {
				double value = (double)sums[measure];
				add_estimate(comparison, row, measure, side,
					     (struct estimate){ value,
								.system = is_system ? value : 0 });
			}
			add_estimate(comparison, row, MEASURE_TIME, side,
				     (struct estimate){ .stall = (double)bin->tally.stall });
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
	for (enum measure measure = 0; measure < MEASURE_TIME; measure++) {
		comparison->known[measure][side] =
			comparison->total.estimates[measure][side].value > 0;
		vec_for_each(event, &dataset->events)
			comparison->known[measure][side] |= !comparison->total.samples[side] &&
							    !(needs[measure] & ~event->columns);
	}
	return NULL;
}

/* Where one side has time, a clock without a sample on the other has found that to be none. */
static void find_known_time(struct comparison *comparison, struct dataset *const datasets[SIDES])
{
	bool *known = comparison->known[MEASURE_TIME];
	for (enum side side = 0; side < SIDES; side++) {
		comparison->unsampled[side] = dataset_unsampled_time(datasets[side]).kernel;
		known[side] = comparison->total.estimates[MEASURE_TIME][side].value > 0 ||
			      comparison->unsampled[side] ||
			      (dataset_models_time(datasets[side]) && datasets[side]->filter);
		comparison->measured |= comparison->unsampled[side] > 0;
	}
	vec_for_each(event, &comparison->events)
		known[event->side] |= event->is_clock && comparison->measured;
	comparison->unlike_times =
		known[OLD] && known[NEW] &&
		dataset_models_time(datasets[OLD]) != dataset_models_time(datasets[NEW]);
}

/* The modelled time of what -t or --ldlat left out. Totals have the fast loads' part of it. */
static void add_hidden_time(struct comparison *comparison, enum side side,
			    const struct dataset *dataset)
{
	double hidden = (double)dataset_unsampled_time(dataset).other;
	double rest = (double)comparison->sampled_time[side] + hidden -
		      comparison->total.estimates[MEASURE_TIME][side].value;
	if (!hidden || rest < ROUNDING * hidden)
		return;
	struct compared like = {
		.event = strset_keep(&comparison->labels, dataset->events.at[0].name), .timed = true
	};
	like.labels[0] = like.spellings[0] = "[not recorded]";
	add_estimate(comparison, find_row(comparison, &like, comparison->shown_keys), MEASURE_TIME,
		     side, (struct estimate){ .value = rest });
	comparison->known[MEASURE_TIME][side] = true;
}

/* So that the rows add up to the total, and a rise in page faults has a place to show. */
static void add_unsampled_time(struct comparison *comparison)
{
	struct compared like = { .timed = true, .of_clock = true };
	like.labels[0] = like.spellings[0] = "[kernel, not sampled]";
	for (enum side side = 0; side < SIDES; side++) {
		double time = (double)comparison->unsampled[side];
		double user = comparison->total.estimates[MEASURE_TIME][side].value;
		like.event = NULL;
		vec_for_each(event, &comparison->events)
			if (!like.event && event->side == side && event->is_clock)
				like.event = event->name;
		if (time && like.event)
			add_estimate(comparison,
				     find_row(comparison, &like, comparison->shown_keys),
				     MEASURE_TIME, side,
				     (struct estimate){ time, .variance = KERNEL_TICK * time *
									  user / (time + user) });
	}
}

static int compare_rows(const void *left, const void *right, void *comparison)
{
	const struct compared *a = left, *b = right;
	enum measure by = compared_measure(comparison, a);
	int order = COMPARE(compared_measure(comparison, b), by);
	if (!order)
		order = COMPARE(fabs(compared_difference(b, by)), fabs(compared_difference(a, by)));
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
	for (enum measure measure = 0; measure < MEASURE_TIME; measure++)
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
	comparison->total.timed = true;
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
	find_known_time(comparison, datasets);
	match_rows(comparison);
	merge_rows(comparison);
	add_unsampled_time(comparison);
	for (enum side side = 0; side < SIDES; side++)
		add_hidden_time(comparison, side, datasets[side]);
	mark_unrecorded(comparison, OLD);
	mark_unrecorded(comparison, NEW);
	if (comparison->rows.len)
		qsort_r(comparison->rows.at, comparison->rows.len, sizeof(struct compared),
			compare_rows, comparison);
	return NULL;
}
