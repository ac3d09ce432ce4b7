#include "report/query/aggregate.h"

#include <assert.h>

#include "report/query/order.h"
#include "report/query/sweep.h"

/* One worker's sums. A group's key is its event and then the keys' words. A bin's key is its
 * group's index and then the facet's words. */
struct partial {
	struct rowmap groups, bins[QUERY_MOST_FACETS];
	uint64_t *words;
	uint32_t group_of[SCAN_ROWS];
};

struct facet {
	struct facet_bin *bins;
	size_t *ends; /* by group */
};

struct result {
	struct dataset *dataset;
	struct query query;
	size_t key_offsets[QUERY_MOST_KEYS], key_width, sum_width;
	struct partial **partials; /* by worker, while sweeping */
	struct rowmap groups;
	uint32_t *order, *row_of; /* the group of each row, and the reverse */
	struct facet facets[QUERY_MOST_FACETS];
	struct event_span *spans;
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

size_t query_add_facet(struct query *query, const struct key *key)
{
	return add_once(query->facets, &query->facet_count, QUERY_MOST_FACETS, key);
}

void tally_add(struct tally *sum, struct tally more)
{
	sum->samples += more.samples;
	sum->weight += more.weight;
	sum->timed += more.timed;
	sum->period += more.period;
	sum->cost += more.cost;
}

double tally_overhead(struct tally part, struct tally whole)
{
	return whole.weight ? 100.0 * (double)part.weight / (double)whole.weight
			    : 100.0 * (double)part.samples / (double)MAX(whole.samples, 1);
}

static struct tally tally_at(const struct rowmap *map, size_t index)
{
	const uint64_t *sums = rowmap_values(map, index);
	struct tally tally = { .samples = sums[SUM_SAMPLES], .weight = sums[SUM_WEIGHT] };
	if (map->width - map->keys > SUM_COST) {
		tally.timed = sums[SUM_TIMED];
		tally.period = sums[SUM_PERIOD];
		tally.cost = sums[SUM_COST];
	}
	return tally;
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

/* Adds each sample to the row that its words name, and notes which row that was. */
static void add_samples(struct rowmap *map, const uint64_t *words, const struct batch *batch,
			uint32_t *indices)
{
	const size_t rows = batch->rows;
	rowmap_intern_all(map, words, rows, indices);

	const uint64_t *weight = batch->col[COL_WEIGHT1], *period = batch->col[COL_PERIOD];
	uint64_t *all_sums = rowmap_values(map, 0);
	const size_t width = map->width;
	for (size_t i = 0; i < rows; i++) {
		uint64_t *sums = all_sums + indices[i] * width;
		sums[SUM_SAMPLES]++;
		sums[SUM_WEIGHT] += weight ? weight[i] : 0;
	}
	for (size_t i = 0; width - map->keys > SUM_COST && i < rows; i++) {
		uint64_t *sums = all_sums + indices[i] * width;
		uint64_t latency = weight ? weight[i] : 0, accesses = period ? period[i] : 0;
		sums[SUM_TIMED] += latency != 0;
		sums[SUM_PERIOD] += accesses;
		sums[SUM_COST] += latency * accesses;
	}
}

static struct error *visit(void *context, size_t worker, struct slice *slice)
{
	struct result *result = context;
	const struct query *query = &result->query;
	if (!result->partials[worker])
		result->partials[worker] = partial_create(result);
	struct partial *partial = result->partials[worker];
	uint64_t *words = partial->words;

	const size_t rows = slice->rows, width = result->key_width, event = slice->event;
	for (size_t i = 0; i < rows; i++)
		words[i * width] = event;
	for (size_t k = 0; k < query->key_count; k++)
		query->keys[k]->fill(query->keys[k], slice,
				     (struct key_out){ words + result->key_offsets[k], width });
	add_samples(&partial->groups, words, slice->batch, partial->group_of);

	for (size_t f = 0; f < query->facet_count; f++) {
		struct rowmap *bins = &partial->bins[f];
		for (size_t i = 0; i < rows; i++)
			words[i * bins->keys] = partial->group_of[i];
		query->facets[f]->fill(query->facets[f], slice,
				       (struct key_out){ words + 1, bins->keys });
		uint32_t bin_of[SCAN_ROWS];
		add_samples(bins, words, slice->batch, bin_of);
	}
	return NULL;
}

/* Adds each row of `from` to the row of the same key in `to`, and notes which that was. */
static void merge_rows(struct rowmap *to, const struct rowmap *from, uint32_t *moved)
{
	enum { RUN = 256 };
	const size_t width = from->keys;
	SCOPED(free_ptr) uint64_t *words = xcalloc(RUN, width * sizeof(*words));
	for (size_t first = 0; first < from->len; first += RUN) {
		size_t count = MIN(from->len - first, RUN);
		for (size_t i = 0; i < count; i++)
			memcpy(words + i * width, rowmap_key(from, first + i),
			       width * sizeof(*words));
		rowmap_intern_all(to, words, count, moved + first);
		for (size_t i = first; i < first + count; i++)
			for (size_t sum = 0; sum < to->width - width; sum++)
				rowmap_values(to, moved[i])[sum] += rowmap_values(from, i)[sum];
	}
}

static void merge(struct partial *to, struct partial *from, size_t facet_count)
{
	SCOPED(free_ptr) uint32_t *moved = xcalloc(from->groups.len, sizeof(*moved));
	merge_rows(&to->groups, &from->groups, moved);
	for (size_t f = 0; f < facet_count; f++) {
		struct rowmap *bins = &from->bins[f];
		for (size_t i = 0; i < bins->len; i++)
			*rowmap_key(bins, i) = moved[*rowmap_key(bins, i)];
		SCOPED(free_ptr) uint32_t *moved_bins = xcalloc(bins->len, sizeof(*moved_bins));
		merge_rows(&to->bins[f], bins, moved_bins);
	}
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
	size_t rows = result->groups.len;
	result->order = order_groups(&result->groups, &result->query, result->dataset);
	result->row_of = xcalloc(rows, sizeof(*result->row_of));
	result->spans = xcalloc(result->dataset->events.len, sizeof(*result->spans));
	for (size_t row = 0; row < rows; row++)
		result->row_of[result->order[row]] = row;
	for (size_t group = 0; group < rows; group++) {
		struct event_span *span = &result->spans[*rowmap_key(&result->groups, group)];
		span->rows++;
		tally_add(&span->total, tally_at(&result->groups, group));
	}
	for (size_t event = 0, first = 0; event < result->dataset->events.len; event++) {
		result->spans[event].first = result->spans[event].rows ? first : 0;
		first += result->spans[event].rows;
	}
}

static void finish(struct result *result)
{
	struct partial *all = NULL;
	for (size_t i = 0; i < result->dataset->jobs; i++) {
		struct partial *part = result->partials[i];
		if (all && part)
			merge(all, part, result->query.facet_count);
		if (all)
			partial_destroy(part);
		else
			all = part;
	}
	if (!all)
		all = partial_create(result);
	result->groups = all->groups;
	all->groups = (struct rowmap){ 0 };
	for (size_t f = 0; f < result->query.facet_count; f++)
		result->facets[f] = gather_bins(result, result->query.facets[f], &all->bins[f]);
	partial_destroy(all);
	order_rows(result);
}

struct error *aggregate(struct dataset *dataset, const struct query *query, struct result **out)
{
	struct result *result = xcalloc(1, sizeof(*result));
	result->dataset = dataset;
	result->query = *query;
	result->key_width = 1;
	result->sum_width = query->estimate ? SUM_COST + 1 : SUM_WEIGHT + 1;
	result->partials = xcalloc(dataset->jobs, sizeof(*result->partials));
	struct sweep sweep = { .columns =
				       BIT(COL_WEIGHT1) | (query->estimate ? BIT(COL_PERIOD) : 0),
			       .filter = query->filter,
			       .visit = visit,
			       .context = result };
	for (size_t k = 0; k < query->key_count; k++) {
		result->key_offsets[k] = result->key_width;
		result->key_width += key_words(query->keys[k]);
		sweep.columns |= query->keys[k]->needs;
	}
	for (size_t f = 0; f < query->facet_count; f++)
		sweep.columns |= query->facets[f]->needs;

	struct error *err = sweep_run(dataset, &sweep);
	finish(result);
	if (err)
		result_destroy(result);
	else
		*out = result;
	return err;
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
	free(result->row_of);
	free(result->spans);
	free(result);
}

void result_release(struct result **result)
{
	result_destroy(*result);
}

const struct query *result_query(const struct result *result)
{
	return &result->query;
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

struct tally result_tally(const struct result *result, size_t row)
{
	return tally_at(&result->groups, result->order[row]);
}

const uint64_t *result_words(const struct result *result, size_t row)
{
	enum { AHEAD = 16 };
	if (row + AHEAD < result->groups.len) {
		const uint64_t *later = rowmap_key(&result->groups, result->order[row + AHEAD]);
		__builtin_prefetch(later);
		__builtin_prefetch(later + result->groups.width - 1);
	}
	return rowmap_key(&result->groups, result->order[row]);
}

size_t result_key_offset(const struct result *result, size_t key)
{
	return key < result->query.key_count ? result->key_offsets[key] : result->key_width;
}

struct facet_bins result_facet(const struct result *result, size_t row, const struct key *key)
{
	size_t f = 0, group = result->order[row];
	while (f < result->query.facet_count && result->query.facets[f] != key)
		f++;
	assert(f < result->query.facet_count);
	const struct facet *facet = &result->facets[f];
	size_t start = group ? facet->ends[group - 1] : 0;
	return (struct facet_bins){ facet->bins + start, facet->ends[group] - start };
}

size_t result_find(const struct result *result, const struct result *finer, size_t row)
{
	size_t group = rowmap_find(&result->groups, rowmap_key(&finer->groups, finer->order[row]));
	return group == ROWMAP_ABSENT ? group : result->row_of[group];
}

struct event_span result_span(const struct result *result, size_t event)
{
	return result->spans[event];
}
