/* The costliest functions and data objects of each event, and which of them met. */
#include <math.h>

#include "report/analysis/advice/advice.h"
#include "report/html/tables.h"
#include "report/query/join.h"
#include "report/query/statistics.h"
#include "report/view/annotation.h"

/* The events share these. */
enum { MOST_NAMES = 1500, MOST_PAIRS = 6000, MOST_DETAILED = 100 };

#define LEAST_DETAILED 0.1 /* percent */

#define FIGURES \
	"event samples weight overhead median p99 tiers seconds kernel footprint stall stores"

/* By so much of the time, rounding may change it in a join. */
#define JOIN_ERROR 0.01

/* A filter can tell the halves of a joined trace apart, as by process or by event. The samples that
 * pass may then no longer have between them the time that does. */
static struct error *keeps_time(struct dataset *dataset, struct query joined, bool *keeps)
{
	struct query queries[] = { { .times = true }, joined };
	struct result *results[ARRAY_LEN(queries)];
	TRY(aggregate_all(dataset, queries, ARRAY_LEN(queries), results));
	double measured = (double)result_run_time(results[0]);
	*keeps = !measured ||
		 fabs((double)result_run_time(results[1]) - measured) <= JOIN_ERROR * measured;
	result_destroy(results[0]);
	result_destroy(results[1]);
	return NULL;
}

/* What the page's queries have in common. */
static struct error *choose_pools(struct dataset *dataset, struct query *query)
{
	bool has_time = dataset_has_time(dataset), joins = dataset->joined.len;
	struct query joined = { .filter = join_remainder(),
				.times = true,
				.pools_events = true,
				.pools_joined = true };
	if (joins && dataset->filter)
		TRY(keeps_time(dataset, joined, &joins));
	*query = joins ? joined
		       : (struct query){ .times = has_time,
					 .pools_events =
						 has_time && !(dataset_has(dataset, CAP_CLOCK) &&
							       dataset_has(dataset, CAP_LEVELS)) };
	return NULL;
}

size_t hotspots_function_at(const struct hotspots *hotspots, size_t event,
			    const uint64_t *instruction)
{
	return rowmap_find(&hotspots->function_rows,
			   (uint64_t[]){ event, hotspots_function_key(hotspots, instruction) });
}

size_t hotspots_function_key(const struct hotspots *hotspots, const uint64_t *instruction)
{
	struct site site = site_of_instruction(instruction);
	return rowmap_find(&hotspots->function_keys,
			   (uint64_t[]){ symbol_value(site),
					 site.binary == SITE_NONE ? VALUE_UNKNOWN : site.binary });
}

static void index_rows(struct hotspots *hotspots)
{
	rowmap_init(&hotspots->function_rows, 2, 0);
	rowmap_init(&hotspots->function_keys, 2, 0);
	rowmap_init(&hotspots->object_keys, 1, 0);
	const struct result *functions = hotspots->functions;
	for (size_t row = 0; row < result_rows(functions); row++)
		rowmap_intern(&hotspots->function_rows,
			      (uint64_t[]){ result_event(functions, row),
					    rowmap_intern(&hotspots->function_keys,
							  result_key(functions, row, 0)) });
	for (size_t row = 0; row < result_rows(hotspots->objects); row++)
		rowmap_intern(&hotspots->object_keys, result_key(hotspots->objects, row, 0));
}

static void choose_detailed(struct hotspots *hotspots, const struct advice *advice)
{
	const struct result *functions = hotspots->functions;
	size_t most = page_events_part(functions, MOST_DETAILED);
	hotspots->detailed = xcalloc(result_rows(functions), sizeof(*hotspots->detailed));
	for (size_t event = 0; event < functions->dataset->events.len; event++) {
		struct event_span span = functions->spans[event];
		for (size_t row = span.first; row < span.first + MIN(span.rows, most); row++)
			hotspots->detailed[row] = page_share(functions, row) >= LEAST_DETAILED;
		vec_for_each(finding, &advice->findings.list) {
			size_t row = hotspots_function_at(hotspots, event, finding->instruction);
			if (row != ROWMAP_ABSENT)
				hotspots->detailed[row] = true;
		}
	}
}

/* Two keys as one facet, which costs a sample less than two. */
static void fill_level_and(const struct key *other, struct slice *slice, struct key_out out)
{
	keys[KEY_MEM].fill(&keys[KEY_MEM], slice, out);
	other->fill(other, slice, (struct key_out){ out.at + 1, out.stride });
}

static void fill_level_and_op(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	fill_level_and(&keys[KEY_OP], slice, out);
}

static void fill_level_and_skid(const struct key *key UNUSED, struct slice *slice,
				struct key_out out)
{
	fill_level_and(&skid_key, slice, out);
}

static const struct key level_and_op = { "mem", .needs = BIT(COL_DATA_SRC), .two_words = true,
					 .fill = fill_level_and_op };
static const struct key level_and_skid = { "mem", .needs = BIT(COL_DATA_SRC) | BIT(COL_EXACT_IP),
					   .two_words = true, .fill = fill_level_and_skid };

static bool all_have_time(const struct dataset *dataset, const struct query *query)
{
	for (size_t i = 0; i < dataset->events.len; i++) {
		const struct event *pool = &dataset->events.at[query_event(query, dataset, i)];
		if (!query->times || !(event_has(pool, CAP_CLOCK) || dataset_models_time(dataset)))
			return false;
	}
	return true;
}

struct error *hotspots_find(struct dataset *dataset, struct advice *advice,
			    const struct sweep *beside, struct hotspots *hotspots)
{
	struct query levels;
	TRY(choose_pools(dataset, &levels));
	struct query pairs = levels, instructions = levels;
	query_add_key(&instructions, &keys[KEY_SYMOFF]);
	query_add_facet(&instructions, &level_and_skid);
	/* Without time, a reader can sum these up before it hands them on. With it, they cost less
	 * in the advice's sweep. */
	struct result *results[3] = { 0 };
	TRY(aggregate_all(dataset, (struct query[]){ { .key_count = 0 }, instructions },
			  instructions.times ? 1 : 2, results));
	hotspots->events = results[0];
	hotspots->instructions = results[1];
	hotspots->step = result_total(hotspots->events).samples / LARGE_TRACE + 1;

	query_add_key(&levels, &keys[KEY_MEM]);
	query_add_facet(&levels, &keys[KEY_LOCAL_WEIGHT]);
	levels.beside = beside;
	query_add_key(&pairs, &keys[KEY_SYM]);
	query_add_key(&pairs, &keys[KEY_DSO]);
	query_add_key(&pairs, &keys[KEY_DATA]);
	query_add_facet(&pairs, &level_and_op);
	/* Rows that go by time show no percentiles. */
	if (!all_have_time(dataset, &pairs))
		query_add_facet(&pairs, hotspots->step > 1 ? &rounded_latency_key
							   : &keys[KEY_LOCAL_WEIGHT]);
	if (dataset_has_activities(dataset)) {
		query_add_facet(&levels, &keys[KEY_ACTIVITY]);
		query_add_facet(&pairs, &keys[KEY_ACTIVITY]);
	}
	results[0] = results[1] = NULL;
	struct error *err =
		advice_make_with(dataset, 0, (struct query[]){ levels, pairs, instructions },
				 instructions.times ? 3 : 2, results, advice);
	hotspots->levels = results[0];
	hotspots->pairs = results[1];
	hotspots->instructions = hotspots->instructions ?: results[2];
	TRY(err);
	hotspots->functions = result_coarsen(hotspots->pairs, PAIR_SYM, 2);
	hotspots->objects = result_coarsen(hotspots->pairs, PAIR_OBJECT, 1);
	hotspots->function_of = result_parents(hotspots->functions, hotspots->pairs, PAIR_SYM);
	hotspots->object_of = result_parents(hotspots->objects, hotspots->pairs, PAIR_OBJECT);
	index_rows(hotspots);
	choose_detailed(hotspots, advice);
	return NULL;
}

void hotspots_deinit(struct hotspots *hotspots)
{
	result_destroy(hotspots->events);
	result_destroy(hotspots->levels);
	result_destroy(hotspots->functions);
	result_destroy(hotspots->objects);
	result_destroy(hotspots->pairs);
	result_destroy(hotspots->instructions);
	rowmap_deinit(&hotspots->function_rows);
	rowmap_deinit(&hotspots->function_keys);
	rowmap_deinit(&hotspots->object_keys);
	free(hotspots->footprints.functions);
	free(hotspots->footprints.objects);
	free(hotspots->footprints.pairs);
	free(hotspots->detailed);
	free(hotspots->function_of);
	free(hotspots->object_of);
}

/* A decoded instruction may load and store. A PMU that says both does not know which. */
static uint64_t count_stores(const struct result *result, size_t row)
{
	bool decoded =
		event_has(&result->dataset->events.at[result_event(result, row)], CAP_STALLS);
	struct facet_bins ops = result_facet(result, row, &level_and_op);
	uint64_t stores = 0;
	vec_for_each(op, &ops)
		if (op->value[1] != VALUE_UNKNOWN && op->value[1] & OP_STORE &&
		    (decoded || !(op->value[1] & OP_LOAD)))
			stores += op->tally.samples;
	return stores;
}

/* Ends a row with FIGURES. */
static void add_figures(struct document *document, struct table *table, const struct result *result,
			const uint64_t *footprints, size_t row)
{
	size_t event = result_event(result, row);
	struct tally tally = result_tally(result, row);
	struct facet_bins latencies = result_facet(result, row, &rounded_latency_key);
	if (!latencies.len)
		latencies = result_facet(result, row, &keys[KEY_LOCAL_WEIGHT]);
	double kernel = (double)bins_kernel_time(result_facet(result, row, &keys[KEY_ACTIVITY]));
	uint64_t tiers[TIER_COUNT] = { 0 };
	page_count_tiers(result, row, tiers);
	const struct cell cells[] = {
		cell_integer(event),
		cell_integer(tally.samples),
		cell_if_any(tally.weight),
		cell_number(page_share(result, row)),
		cell_number(bins_percentile(latencies, 50)),
		cell_number(bins_percentile(latencies, 99)),
		page_tiers(document, tiers),
		cell_seconds(tally.time),
		cell_number(kernel ? 100 * kernel / (double)tally.time : NAN),
		cell_if_any(footprints ? footprints[row] : 0),
		cell_number(tally_stall_share(tally)),
		cell_integer(count_stores(result, row)),
	};
	for (size_t i = 0; i < ARRAY_LEN(cells); i++)
		vec_push(&table->stored, cells[i]);
	table->rows++;
}

/* Where an object was allocated; unknown if it is no block of the heap. */
static struct cell site_of(struct document *document, const struct result *objects, size_t row)
{
	SCOPED(buffer_deinit) struct buffer label = { 0 };
	const char *data = result_put_label(objects, row, 0, &label) ? buffer_str(&label) : NULL;
	const char *site = object_of_data(objects->dataset, data);
	return page_name(document, site == data ? NULL : site);
}

static void add_names(struct document *document, struct table *table, const struct rowmap *known,
		      const struct result *result, const uint64_t *footprints, size_t most)
{
	for (size_t event = 0; event < result->dataset->events.len; event++) {
		struct event_span span = result->spans[event];
		for (size_t row = span.first; row < span.first + MIN(span.rows, most); row++) {
			vec_push(&table->stored, cell_integer(row));
			vec_push(&table->stored,
				 cell_integer(rowmap_find(known, result_key(result, row, 0))));
			vec_push(&table->stored, page_label(document, result, row, 0));
			vec_push(&table->stored,
				 result->query.key_count > 1
					 ? page_label(document, result, row, PAIR_DSO)
					 : site_of(document, result, row));
			add_figures(document, table, result, footprints, row);
		}
	}
}

static bool is_listed(const struct result *result, size_t event, size_t row, size_t most)
{
	return row - result->spans[event].first < most;
}

void page_put_hotspots(struct dataset *dataset, const struct hotspots *hotspots,
		       struct document *document)
{
	size_t names = page_events_part(hotspots->pairs, MOST_NAMES);
	add_names(document, page_table(document, "functions", "id key name dso " FIGURES),
		  &hotspots->function_keys, hotspots->functions, hotspots->footprints.functions,
		  names);
	add_names(document, page_table(document, "objects", "id key name site " FIGURES),
		  &hotspots->object_keys, hotspots->objects, hotspots->footprints.objects, names);

	document_add_fact(document, "step", NULL, cell_integer(hotspots->step));
	struct table *sizes = page_table(document, "sizes", "event functions objects");
	struct table *pairs = page_table(document, "pairs", "functions objects " FIGURES);
	for (size_t event = 0; event < dataset->events.len; event++) {
		table_add_row(
			document, sizes,
			(struct cell[]){ cell_integer(event),
					 cell_integer(hotspots->functions->spans[event].rows),
					 cell_integer(hotspots->objects->spans[event].rows) });
		struct event_span span = hotspots->pairs->spans[event];
		size_t room = page_events_part(hotspots->pairs, MOST_PAIRS);
		for (size_t row = span.first; room && row < span.first + span.rows; row++) {
			if (!is_listed(hotspots->functions, event, hotspots->function_of[row],
				       names) ||
			    !is_listed(hotspots->objects, event, hotspots->object_of[row], names))
				continue;
			vec_push(&pairs->stored, cell_integer(hotspots->function_of[row]));
			vec_push(&pairs->stored, cell_integer(hotspots->object_of[row]));
			add_figures(document, pairs, hotspots->pairs, hotspots->footprints.pairs,
				    row);
			room--;
		}
	}
}
