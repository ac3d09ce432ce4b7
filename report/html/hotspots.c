/* The costliest functions and data objects of each event, and which of them met. */
#include <math.h>

#include "report/html/tables.h"
#include "report/query/footprint.h"
#include "report/query/join.h"
#include "report/query/statistics.h"

/* The events share these. */
enum { MOST_NAMES = 1500, MOST_PAIRS = 6000 };

#define FIGURES "event samples weight overhead median p99 tiers seconds kernel footprint stall"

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

struct error *hotspots_find(struct dataset *dataset, struct hotspots *hotspots)
{
	struct query levels;
	TRY(choose_pools(dataset, &levels));
	query_add_facet(&levels, &keys[KEY_LOCAL_WEIGHT]);
	if (dataset_has_activities(dataset))
		query_add_facet(&levels, &keys[KEY_ACTIVITY]);
	struct query pairs = levels;
	query_add_key(&levels, &keys[KEY_MEM]);
	query_add_key(&pairs, &keys[KEY_SYM]);
	query_add_key(&pairs, &keys[KEY_DSO]);
	query_add_key(&pairs, &keys[KEY_DATA]);
	query_add_facet(&pairs, &keys[KEY_MEM]);
	if (pairs.times)
		query_add_facet(&pairs, &footprint_facet);
	struct query queries[] = { { .key_count = 0 }, levels, pairs };
	struct result *results[ARRAY_LEN(queries)];
	TRY(aggregate_all(dataset, queries, ARRAY_LEN(queries), results));
	hotspots->events = results[0];
	hotspots->levels = results[1];
	hotspots->pairs = results[2];
	hotspots->functions = result_coarsen(hotspots->pairs, PAIR_SYM, 2);
	hotspots->objects = result_coarsen(hotspots->pairs, PAIR_OBJECT, 1);
	hotspots->function_of = result_parents(hotspots->functions, hotspots->pairs, PAIR_SYM);
	hotspots->object_of = result_parents(hotspots->objects, hotspots->pairs, PAIR_OBJECT);
	return NULL;
}

void hotspots_deinit(struct hotspots *hotspots)
{
	result_destroy(hotspots->events);
	result_destroy(hotspots->levels);
	result_destroy(hotspots->functions);
	result_destroy(hotspots->objects);
	result_destroy(hotspots->pairs);
	free(hotspots->function_of);
	free(hotspots->object_of);
}

/* The time of each tier, or else its events, with spaces between them. */
static struct cell count_tiers(struct document *document, const struct result *result, size_t row)
{
	uint64_t counts[TIER_COUNT] = { 0 };
	struct facet_bins places = result_facet(result, row, &keys[KEY_MEM]);
	bool by_time = page_whole_time(result, result_event(result, row));
	vec_for_each(place, &places)
		counts[place_tier(place->value[0])] +=
			by_time ? place->tally.time : tally_events(place->tally);
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	for (size_t tier = 0; tier < TIER_UNKNOWN; tier++) {
		buffer_puts(&text, tier ? " " : "");
		buffer_put_decimal(&text, counts[tier]);
	}
	return cell_text(arena_strdup(&document->arena, buffer_str(&text)));
}

/* Ends a row with FIGURES. */
static void add_figures(struct document *document, struct table *table, const struct result *result,
			size_t row)
{
	size_t event = result_event(result, row);
	struct tally tally = result_tally(result, row);
	struct facet_bins latencies = result_facet(result, row, &keys[KEY_LOCAL_WEIGHT]);
	double kernel = (double)bins_kernel_time(result_facet(result, row, &keys[KEY_ACTIVITY]));
	const struct cell cells[] = {
		cell_integer(event),
		cell_integer(tally.samples),
		cell_if_any(tally.weight),
		cell_number(page_share(result, row)),
		cell_number(bins_percentile(latencies, 50)),
		cell_number(bins_percentile(latencies, 99)),
		count_tiers(document, result, row),
		cell_seconds(tally.time),
		cell_number(kernel ? 100 * kernel / (double)tally.time : NAN),
		cell_if_any(bins_footprint(result_facet(result, row, &footprint_facet))),
		cell_number(tally_stall_share(tally)),
	};
	for (size_t i = 0; i < ARRAY_LEN(cells); i++)
		vec_push(&table->stored, cells[i]);
	table->rows++;
}

static size_t each_events_part(const struct dataset *dataset, const struct result *result,
			       size_t limit)
{
	size_t sampled = 0;
	for (size_t event = 0; event < dataset->events.len; event++)
		sampled += result->spans[event].rows != 0;
	return MAX(limit / MAX(sampled, 1), 1);
}

static void add_names(struct document *document, struct table *table, struct dataset *dataset,
		      const struct result *result, size_t most)
{
	for (size_t event = 0; event < dataset->events.len; event++) {
		struct event_span span = result->spans[event];
		for (size_t row = span.first; row < span.first + MIN(span.rows, most); row++) {
			vec_push(&table->stored, cell_integer(row));
			for (size_t key = 0; key < result->query.key_count; key++)
				vec_push(&table->stored, page_label(document, result, row, key));
			add_figures(document, table, result, row);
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
	size_t names = each_events_part(dataset, hotspots->pairs, MOST_NAMES);
	add_names(document, page_table(document, "functions", "id name dso " FIGURES), dataset,
		  hotspots->functions, names);
	add_names(document, page_table(document, "objects", "id name " FIGURES), dataset,
		  hotspots->objects, names);

	struct table *sizes = page_table(document, "sizes", "event functions objects");
	struct table *pairs = page_table(document, "pairs", "functions objects " FIGURES);
	for (size_t event = 0; event < dataset->events.len; event++) {
		table_add_row(
			document, sizes,
			(struct cell[]){ cell_integer(event),
					 cell_integer(hotspots->functions->spans[event].rows),
					 cell_integer(hotspots->objects->spans[event].rows) });
		struct event_span span = hotspots->pairs->spans[event];
		size_t room = each_events_part(dataset, hotspots->pairs, MOST_PAIRS);
		for (size_t row = span.first; room && row < span.first + span.rows; row++) {
			if (!is_listed(hotspots->functions, event, hotspots->function_of[row],
				       names) ||
			    !is_listed(hotspots->objects, event, hotspots->object_of[row], names))
				continue;
			vec_push(&pairs->stored, cell_integer(hotspots->function_of[row]));
			vec_push(&pairs->stored, cell_integer(hotspots->object_of[row]));
			add_figures(document, pairs, hotspots->pairs, row);
			room--;
		}
	}
}
