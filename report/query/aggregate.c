#include "report/query/aggregate.h"

#include <assert.h>

#include "report/key/blame.h"
#include "report/query/merge.h"
#include "report/query/order.h"
#include "report/query/sweep.h"

/* One worker's sums. A group's key is its event and then the keys' words. A bin's key is its
 * group's index and then the facet's words. */
struct partial {
	struct rowmap groups, bins[QUERY_MOST_FACETS];
	uint64_t *words;
	uint32_t group_of[SCAN_ROWS];
};

static size_t add_once(const struct key **list, size_t *count, size_t most, const struct key *key)
{
	for (size_t i = 0; i < *count; i++)
		if (list[i] == key)
			return i;
	assert(*count < most);
	list[*count] = key;
	return (*count)++;
}

size_t query_add_key(struct query *query, const struct key *key)
{
	return add_once(query->keys, &query->key_count, QUERY_MOST_KEYS, key);
}

size_t query_time_key(const struct query *query)
{
	size_t place = query->nests ? query->key_count - 1 : 0;
	return query->key_count && key_is_time(query->keys[place]) ? place : SIZE_MAX;
}

size_t query_add_facet(struct query *query, const struct key *key)
{
	return add_once(query->facets, &query->facet_count, QUERY_MOST_FACETS, key);
}

static struct tally tally_at(const struct rowmap *map, size_t index)
{
	_Static_assert(sizeof(struct tally) == SUMS * sizeof(uint64_t), "a tally is its sums");
	struct tally tally = { 0 };
	memcpy(&tally, rowmap_values(map, index), (map->width - map->keys) * sizeof(uint64_t));
	return tally;
}

static void add_tally(struct rowmap *map, size_t index, struct tally tally)
{
	uint64_t more[SUMS];
	memcpy(more, &tally, sizeof(more));
	for (size_t sum = 0; sum < map->width - map->keys; sum++)
		rowmap_values(map, index)[sum] += more[sum];
}

static struct partial *partial_create(const struct result *result)
{
	struct partial *partial = xcalloc(1, sizeof(*partial));
	rowmap_init(&partial->groups, result->key_width, result->sum_width);
	for (size_t i = 0; i < result->query.facet_count; i++)
		rowmap_init(&partial->bins[i], 1 + key_words(result->query.facets[i]),
			    result->sum_width);
	partial->words =
		xcalloc(SCAN_ROWS, sizeof(uint64_t) * (result->key_width + KEY_MOST_WORDS));
	return partial;
}

static void partial_destroy(struct partial *partial)
{
	if (!partial)
		return;
	rowmap_deinit(&partial->groups);
	for (size_t i = 0; i < QUERY_MOST_FACETS; i++)
		rowmap_deinit(&partial->bins[i]);
	free(partial->words);
	free(partial);
}

/* What a sample adds to a sum. */
static inline uint64_t amount(const uint64_t *column, size_t row)
{
	return column[row] != VALUE_UNKNOWN ? column[row] : 0;
}

/* Adds each sample to the row that its words name, and notes which row that was. */
static void add_samples(struct rowmap *map, const uint64_t *words, struct slice *slice,
			uint32_t *indices)
{
	const struct batch *batch = slice->batch;
	const size_t rows = batch->rows;
	rowmap_intern_all(map, words, rows, indices);

	static const uint64_t absent[SCAN_ROWS];
	const uint64_t *weight = batch->col[COL_WEIGHT1] ?: absent;
	const uint64_t *period = batch->col[COL_PERIOD] ?: absent;
	const uint64_t *counts = batch->counts, *costs = batch->costs;
	const size_t width = map->width, kept = width - map->keys;
	const uint64_t *time = kept > SUM_TIME ? slice_time(slice) : NULL;
	const uint64_t *stall = time ? slice_stall(slice) : NULL;
	uint64_t *restrict all_sums = rowmap_values(map, 0);
	/* In one loop, so that the sums of a hot row do not wait for each other. */
	for (size_t i = 0; i < rows; i++) {
		uint64_t *sums = all_sums + indices[i] * width;
		uint64_t latency = amount(weight, i), events = amount(period, i);
		sums[SUM_SAMPLES] += counts ? counts[i] : 1;
		sums[SUM_WEIGHT] += latency;
		sums[SUM_PERIOD] += events;
		sums[SUM_COST] += counts ? costs[i] : latency * events;
		if (kept <= SUM_TIMED)
			continue;
		sums[SUM_TIMED] += latency ? MAX(events, 1) : 0;
		if (!time)
			continue;
		sums[SUM_TIME] += amount(time, i);
		if (stall && stall[i] != VALUE_UNKNOWN) {
			sums[SUM_STALL] += stall[i];
			sums[SUM_MODELLED] += amount(time, i);
		}
	}
}

size_t query_event(const struct query *query, const struct dataset *dataset, size_t index)
{
	if (!query->pools_events)
		return index;
	const unsigned kinds = CAP_CLOCK | CAP_STALLS | CAP_LEVELS;
	const struct event *event = &dataset->events.at[index], *first = dataset->events.at;
	if (query->pools_joined && dataset_joins(dataset, event))
		for (event = first; !event_has(event, CAP_CLOCK | CAP_STALLS);)
			event++;
	while (first->provenance != event->provenance ||
	       (event_capabilities(first) ^ event_capabilities(event)) & kinds)
		first++;
	return first - dataset->events.at;
}

static struct error *visit(void *context, size_t worker, struct slice *slice)
{
	struct result *result = context;
	const struct query *query = &result->query;
	if (!result->partials[worker])
		result->partials[worker] = partial_create(result);
	struct partial *partial = result->partials[worker];
	uint64_t *words = partial->words;

	const size_t rows = slice->rows, width = result->key_width;
	size_t event = query_event(query, slice->dataset, slice->event);
	for (size_t i = 0; i < rows; i++)
		words[i * width] = event;
	for (size_t k = 0; k < query->key_count; k++)
		query->keys[k]->fill(query->keys[k], slice,
				     (struct key_out){ words + result->key_offsets[k], width });
	size_t before = partial->groups.len, jobs = result->dataset->jobs;
	if (query->facet_count)
		rowmap_intern_all(&partial->groups, words, rows, partial->group_of);
	else
		add_samples(&partial->groups, words, slice, partial->group_of);
	blame_growth(&partial->groups, before, query->keys, query->key_count, jobs);

	for (size_t f = 0; f < query->facet_count; f++) {
		struct rowmap *bins = &partial->bins[f];
		for (size_t i = 0; i < rows; i++)
			words[i * bins->keys] = partial->group_of[i];
		query->facets[f]->fill(query->facets[f], slice,
				       (struct key_out){ words + 1, bins->keys });
		uint32_t bin_of[SCAN_ROWS];
		before = bins->len;
		add_samples(bins, words, slice, bin_of);
		if (bins->len / 4 > partial->groups.len)
			blame_growth(bins, before, &query->facets[f], 1, jobs);
	}
	return NULL;
}

/* A sweep leaves the sums of groups that have bins for later. */
static void sum_bins(struct partial *partial)
{
	const struct rowmap *bins = partial->bins;
	for (size_t bin = 0; bin < bins->len; bin++)
		add_tally(&partial->groups, *rowmap_key(bins, bin), tally_at(bins, bin));
}

/* Ends the workers' partials, and returns their sum. */
static struct partial *merge_partials(struct result *result)
{
	size_t jobs = result->dataset->jobs, count = 0;
	struct partial **parts = result->partials;
	SCOPED(free_ptr) struct rowmap **groups = xcalloc(jobs, sizeof(*groups));
	SCOPED(free_ptr) uint32_t **moved = xcalloc(jobs, sizeof(*moved));
	for (size_t i = 0; i < jobs; i++) {
		if (!parts[i])
			continue;
		groups[count] = &parts[i]->groups;
		moved[count] = count ? xcalloc(parts[i]->groups.len, sizeof(**moved)) : NULL;
		parts[count++] = parts[i];
	}
	if (!count)
		return partial_create(result);
	merge_all(groups, count, jobs, moved);
	for (size_t i = 1; i < count; i++) {
		for (size_t f = 0; f < result->query.facet_count; f++) {
			struct rowmap *bins = &parts[i]->bins[f];
			for (size_t bin = 0; bin < bins->len; bin++)
				*rowmap_key(bins, bin) = moved[i][*rowmap_key(bins, bin)];
			merge_into(&parts[0]->bins[f], bins);
		}
		partial_destroy(parts[i]);
		free(moved[i]);
	}
	return parts[0];
}

struct bin_order {
	const struct key *key;
	struct dataset *dataset;
};

static int compare_bins(const void *a, const void *b, void *context)
{
	const struct bin_order *order = context;
	return key_compare(order->key, order->dataset, ((const struct facet_bin *)a)->value,
			   ((const struct facet_bin *)b)->value);
}

/* Lays the bins out group by group. */
static struct facet gather_bins(const struct result *result, const struct key *key,
				const struct rowmap *bins)
{
	size_t groups = result->groups.len;
	struct facet facet = { xcalloc(bins->len, sizeof(*facet.bins)),
			       xcalloc(groups + 1, sizeof(size_t)) };
	for (size_t i = 0; i < bins->len; i++)
		facet.ends[*rowmap_key(bins, i) + 1]++;
	for (size_t group = 0; group < groups; group++)
		facet.ends[group + 1] += facet.ends[group];
	/* Each entry is now its group's start, and becomes its end as the bins are placed. */
	for (size_t i = 0; i < bins->len; i++) {
		const uint64_t *words = rowmap_key(bins, i);
		struct facet_bin *bin = &facet.bins[facet.ends[words[0]]++];
		memcpy(bin->value, words + 1, key_words(key) * sizeof(*words));
		bin->tally = tally_at(bins, i);
	}
	for (size_t group = 0, start = 0; group < groups; start = facet.ends[group++])
		qsort_r(facet.bins + start, facet.ends[group] - start, sizeof(*facet.bins),
			compare_bins, &(struct bin_order){ key, result->dataset });
	return facet;
}

static void order_rows(struct result *result)
{
	result->spans = xcalloc(result->dataset->events.len, sizeof(*result->spans));
	result->order =
		order_groups(&result->groups, &result->query, result->dataset, result->spans);
	for (size_t event = 0, first = 0; event < result->dataset->events.len; event++) {
		result->spans[event].first = result->spans[event].rows ? first : 0;
		first += result->spans[event].rows;
	}
}

static void finish(struct result *result)
{
	struct partial *all = merge_partials(result);
	result->groups = all->groups;
	all->groups = (struct rowmap){ 0 };
	for (size_t f = 0; f < result->query.facet_count; f++)
		result->facets[f] = gather_bins(result, result->query.facets[f], &all->bins[f]);
	partial_destroy(all);
	order_rows(result);
}

static struct result *result_create(struct dataset *dataset, const struct query *query)
{
	struct result *result = xcalloc(1, sizeof(*result));
	result->dataset = dataset;
	result->query = *query;
	result->key_width = 1;
	result->sum_width = query->times ? SUMS : query->means ? SUM_TIME : SUM_TIMED;
	result->partials = xcalloc(dataset->jobs, sizeof(*result->partials));
	for (size_t k = 0; k < query->key_count; k++) {
		result->key_offsets[k] = result->key_width;
		result->key_width += key_words(query->keys[k]);
	}
	return result;
}

static struct sweep sweep_of(struct result *result)
{
	const struct query *query = &result->query;
	struct sweep sweep = { .columns = BIT(COL_WEIGHT1) | BIT(COL_PERIOD),
			       .filter = query->filter,
			       .unfiltered = query->unfiltered,
			       .of_totals = query->of_totals,
			       .takes_sums = !query->means && !query->times,
			       .visit = visit,
			       .context = result };
	sweep.columns |= query->times ? slice_time_columns(result->dataset) : 0;
	for (size_t k = 0; k < query->key_count; k++) {
		sweep.columns |= query->keys[k]->needs;
		sweep.takes_sums &= key_allows_sums(query->keys[k]);
	}
	for (size_t f = 0; f < query->facet_count; f++) {
		sweep.columns |= query->facets[f]->needs;
		sweep.takes_sums &= key_allows_sums(query->facets[f]);
	}
	return sweep;
}

struct error *aggregate_all(struct dataset *dataset, const struct query *queries, size_t count,
			    struct result **out)
{
	for (size_t i = 0; i < count; i++)
		for (size_t k = 0; k < queries[i].key_count; k++)
			if (queries[i].keys[k]->fill == fill_elapsed)
				TRY(sweep_find_times(dataset));
	SCOPED(free_ptr) struct sweep *sweeps = xcalloc(2 * count, sizeof(*sweeps));
	size_t all = count;
	for (size_t i = 0; i < count; i++) {
		sweeps[i] = sweep_of(result_create(dataset, &queries[i]));
		if (queries[i].beside)
			sweeps[all++] = *queries[i].beside;
	}
	struct error *err = sweep_run(dataset, sweeps, all);
	for (size_t i = 0; i < count; i++) {
		struct result *result = sweeps[i].context;
		for (size_t worker = 0; worker < dataset->jobs; worker++)
			if (result->partials[worker])
				sum_bins(result->partials[worker]);
		finish(result);
		if (err)
			result_destroy(result);
		else
			out[i] = result;
	}
	return err;
}

struct error *aggregate(struct dataset *dataset, const struct query *query, struct result **out)
{
	return aggregate_all(dataset, query, 1, out);
}

static struct result *begin_regrouping(const struct result *fine, size_t first, size_t count,
				       const struct key *more)
{
	struct query query = fine->query;
	query.key_count = count;
	for (size_t k = 0; k < count; k++)
		query.keys[k] = fine->query.keys[first + k];
	if (more)
		query_add_key(&query, more);
	struct result *result = result_create(fine->dataset, &query);
	result->partials[0] = partial_create(result);
	return result;
}

struct result *result_begin(const struct result *fine, size_t count, const struct key *more)
{
	return begin_regrouping(fine, 0, count, more);
}

size_t result_group(struct result *result, const uint64_t *words)
{
	return rowmap_intern(&result->partials[0]->groups, words);
}

void result_add(struct result *result, size_t group, const struct result *fine, size_t row)
{
	struct partial *sums = result->partials[0];
	add_tally(&sums->groups, group, result_tally(fine, row));
	for (size_t f = 0; f < result->query.facet_count; f++) {
		struct facet_bins bins = result_facet(fine, row, result->query.facets[f]);
		vec_for_each(bin, &bins) {
			const uint64_t key[] = { group, bin->value[0], bin->value[1] };
			add_tally(&sums->bins[f], rowmap_intern(&sums->bins[f], key), bin->tally);
		}
	}
}

void result_end(struct result *result, const struct result *fine)
{
	finish(result);
	for (size_t event = 0; event < result->dataset->events.len; event++)
		result->spans[event].total = fine->spans[event].total;
}

/* Writes to `out`, and returns, the key in `coarse` of a row of `fine`. */
static const uint64_t *coarse_key(const struct result *coarse, const struct result *fine,
				  size_t row, size_t first, uint64_t *out)
{
	const uint64_t *words = result_words(fine, row);
	out[0] = words[0];
	memcpy(out + 1, words + fine->key_offsets[first], (coarse->key_width - 1) * sizeof(*words));
	return out;
}

struct result *result_coarsen(const struct result *fine, size_t first, size_t count)
{
	struct result *result = begin_regrouping(fine, first, count, NULL);
	uint64_t *words = result->partials[0]->words;
	for (size_t row = 0; row < result_rows(fine); row++)
		result_add(result,
			   result_group(result, coarse_key(result, fine, row, first, words)), fine,
			   row);
	finish(result);
	return result;
}

void result_destroy(struct result *result)
{
	if (!result)
		return;
	for (size_t f = 0; f < result->query.facet_count; f++) {
		free(result->facets[f].bins);
		free(result->facets[f].ends);
	}
	rowmap_deinit(&result->groups);
	free(result->partials);
	free(result->order);
	free(result->spans);
	free(result);
}

void result_release(struct result **result)
{
	result_destroy(*result);
}

size_t result_rows(const struct result *result)
{
	return result->groups.len;
}

size_t result_event(const struct result *result, size_t row)
{
	return *rowmap_key(&result->groups, result->order[row]);
}

const uint64_t *result_key(const struct result *result, size_t row, size_t key)
{
	return rowmap_key(&result->groups, result->order[row]) + result->key_offsets[key];
}

bool result_put_label(const struct result *result, size_t row, size_t key, struct buffer *out)
{
	return key_put_label(result->query.keys[key], result->dataset, result_key(result, row, key),
			     out);
}

struct tally result_tally(const struct result *result, size_t row)
{
	return tally_at(&result->groups, result->order[row]);
}

double result_overhead(const struct result *result, size_t row)
{
	return tally_overhead(result_tally(result, row),
			      result->spans[result_event(result, row)].total);
}

double result_share(const struct result *result, size_t row)
{
	uint64_t time = result->spans[result_event(result, row)].total.time;
	return time && !result->query.by_cost
		       ? 100 * (double)result_tally(result, row).time / (double)time
		       : result_overhead(result, row);
}

const uint64_t *result_words(const struct result *result, size_t row)
{
	/* In bursts, so that the misses overlap. */
	enum { BURST = 8 };
	size_t end = row % BURST ? 0 : MIN(row + 3 * (size_t)BURST, result->groups.len);
	for (size_t ahead = row + 2 * (size_t)BURST; ahead < end; ahead++) {
		const uint64_t *later = rowmap_key(&result->groups, result->order[ahead]);
		__builtin_prefetch(later);
		__builtin_prefetch(later + result->groups.width / 2);
		__builtin_prefetch(later + result->groups.width - 1);
	}
	return rowmap_key(&result->groups, result->order[row]);
}

struct facet_bins result_facet(const struct result *result, size_t row, const struct key *key)
{
	size_t index = 0;
	while (index < result->query.facet_count && result->query.facets[index] != key)
		index++;
	if (index == result->query.facet_count)
		return (struct facet_bins){ 0 };
	const struct facet *facet = &result->facets[index];
	size_t group = result->order[row];
	size_t start = group ? facet->ends[group - 1] : 0;
	return (struct facet_bins){ facet->bins + start, facet->ends[group] - start };
}

size_t *result_parents(const struct result *result, const struct result *finer, size_t first)
{
	SCOPED(rowmap_deinit) struct rowmap rows;
	rowmap_init(&rows, result->key_width, 0);
	for (size_t row = 0; row < result_rows(result); row++)
		rowmap_intern(&rows, result_words(result, row));
	size_t *parents = xcalloc(result_rows(finer), sizeof(*parents));
	uint64_t words[1 + QUERY_MOST_KEYS * KEY_MOST_WORDS];
	for (size_t row = 0; row < result_rows(finer); row++)
		parents[row] = rowmap_find(&rows, coarse_key(result, finer, row, first, words));
	return parents;
}
