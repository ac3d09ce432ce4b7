/* The footprints of functions, objects and their pairs, in bounded memory.
 *
 * A footprint is estimated from samples, and a random part of them serves too. So where there are
 * too many, the pairs with most samples give only so many each, and the others keep all of theirs.
 */
#include "report/html/tables.h"
#include "report/query/footprint.h"

enum { MOST_DRAWN = 1 << 18 };

struct drawn {
	uint64_t value[KEY_MOST_WORDS]; /* of the facet */
	size_t pair;
};

typedef VEC(struct drawn) drawn_vec;

struct footprint_finder {
	struct sweep sweep;
	struct hotspots *hotspots;
	struct rowmap pairs; /* by row: the share of its samples that is drawn, of 2^32 */
	drawn_vec *drawn;    /* by worker */
};

static struct error *visit(void *context, size_t worker, struct slice *slice)
{
	enum { WORDS = 1 + PAIR_OBJECT + 1 };
	struct footprint_finder *finder = context;
	const struct query *query = &finder->hotspots->pairs->query;
	uint64_t words[SCAN_ROWS][WORDS], lines[SCAN_ROWS][KEY_MOST_WORDS];
	for (size_t k = 0; k < WORDS - 1; k++)
		query->keys[k]->fill(query->keys[k], slice,
				     (struct key_out){ &words[0][1 + k], WORDS });
	footprint_facet.fill(&footprint_facet, slice, (struct key_out){ lines[0], KEY_MOST_WORDS });
	size_t event = query_event(query, slice->dataset, slice->event);
	for (size_t i = 0; i < slice->rows; i++) {
		words[i][0] = event;
		uint32_t slot = *rowmap_slot(&finder->pairs, words[i], WORDS);
		uint64_t random = hash_mix(
			0, hash_mix(batch_value(slice->batch, COL_TIME, i, 0), lines[i][1]));
		if (slot && lines[i][0] != VALUE_UNKNOWN &&
		    random >> 32 < *rowmap_values(&finder->pairs, slot - 1))
			vec_push(&finder->drawn[worker],
				 (struct drawn){ { lines[i][0], lines[i][1] }, slot - 1 });
	}
	return NULL;
}

/* The most samples that a pair may give. */
static uint64_t find_allowance(const struct result *pairs, uint64_t step)
{
	SCOPED(u64_vec_deinit) u64_vec counts = { 0 };
	for (size_t row = 0; row < result_rows(pairs); row++)
		vec_push(&counts, result_tally(pairs, row).samples / step);
	vec_sort(&counts, compare_u64);
	uint64_t room = MOST_DRAWN;
	for (size_t i = 0; i < counts.len; room -= counts.at[i++])
		if (counts.at[i] > room / (counts.len - i))
			return MAX(room / (counts.len - i), 1);
	return MOST_DRAWN;
}

struct footprint_finder *footprint_finder_create(struct hotspots *hotspots)
{
	const struct result *pairs = hotspots->pairs;
	if (!pairs->query.times || !dataset_has(pairs->dataset, CAP_DATA_ADDRESS))
		return NULL;
	struct footprint_finder *finder = xcalloc(1, sizeof(*finder));
	*finder = (struct footprint_finder){
		{ .columns = footprint_facet.needs | SITE_COLUMNS,
		  .visit = visit,
		  .context = finder },
		.hotspots = hotspots,
		.drawn = xcalloc(pairs->dataset->jobs, sizeof(*finder->drawn)),
	};
	finder->sweep.filter = pairs->query.filter;
	for (size_t k = 0; k < pairs->query.key_count; k++)
		finder->sweep.columns |= pairs->query.keys[k]->needs;
	rowmap_init(&finder->pairs, pairs->key_width, 1);
	uint64_t allowance = find_allowance(pairs, hotspots->step);
	for (size_t row = 0; row < result_rows(pairs); row++)
		*rowmap_at(&finder->pairs, result_words(pairs, row)) =
			(allowance << 32) /
			MAX(result_tally(pairs, row).samples / hotspots->step, 1);
	return finder;
}

void footprint_finder_release(struct footprint_finder **guarded)
{
	struct footprint_finder *finder = *guarded;
	if (!finder)
		return;
	for (size_t i = 0; i < finder->hotspots->pairs->dataset->jobs; i++)
		vec_deinit(&finder->drawn[i]);
	free(finder->drawn);
	rowmap_deinit(&finder->pairs);
	free(finder);
}

const struct sweep *footprint_finder_sweep(const struct footprint_finder *finder)
{
	return finder ? &finder->sweep : NULL;
}

static int compare_drawn(const void *left, const void *right)
{
	const struct drawn *a = left, *b = right;
	return COMPARE(a->value[0], b->value[0]) ?: COMPARE(a->value[1], b->value[1]);
}

/* By row of `result`. `row_of` gives each pair's, and is NULL for the pairs themselves. */
static uint64_t *measure(const drawn_vec *drawn, const struct result *result, const size_t *row_of)
{
	/* A list for each row, in the order of `drawn`: indices plus 1. */
	SCOPED(free_ptr) size_t *first = xcalloc(result_rows(result), sizeof(*first));
	SCOPED(free_ptr) size_t *next = xcalloc(drawn->len, sizeof(*next));
	for (size_t i = drawn->len; i--;) {
		size_t row = row_of ? row_of[drawn->at[i].pair] : drawn->at[i].pair;
		next[i] = first[row];
		first[row] = i + 1;
	}
	uint64_t *bytes = xcalloc(result_rows(result), sizeof(*bytes));
	VEC(struct facet_bin) bins = { 0 };
	for (size_t row = 0; row < result_rows(result); row++) {
		bins.len = 0;
		for (size_t at = first[row]; at; at = next[at - 1]) {
			const uint64_t *value = drawn->at[at - 1].value;
			if (!bins.len ||
			    memcmp(vec_last(&bins)->value, value, sizeof(bins.at->value)) != 0)
				vec_push(&bins,
					 (struct facet_bin){ .value = { value[0], value[1] } });
			vec_last(&bins)->tally.samples++;
		}
		bytes[row] = bins_footprint((struct facet_bins){ bins.at, bins.len });
	}
	vec_deinit(&bins);
	return bytes;
}

void footprints_find(struct footprint_finder *finder)
{
	if (!finder)
		return;
	struct hotspots *hotspots = finder->hotspots;
	drawn_vec *all = finder->drawn;
	for (size_t i = 1; i < hotspots->pairs->dataset->jobs; i++)
		vec_append(all, &finder->drawn[i]);
	vec_sort(all, compare_drawn);
	hotspots->footprints.functions = measure(all, hotspots->functions, hotspots->function_of);
	hotspots->footprints.objects = measure(all, hotspots->objects, hotspots->object_of);
	hotspots->footprints.pairs = measure(all, hotspots->pairs, NULL);
}
