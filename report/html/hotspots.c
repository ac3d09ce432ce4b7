/* The costliest functions and data objects of each event, and which of them met. */
#include "report/html/tables.h"
#include "report/query/statistics.h"

/* The events share these. */
enum { MOST_NAMES = 1500, MOST_PAIRS = 6000 };

#define FIGURES "event samples weight overhead median p99 tiers"

struct error *hotspots_find(struct dataset *dataset, struct hotspots *hotspots)
{
	struct query queries[] = {
		{ .keys = { &keys[KEY_MEM] }, .key_count = 1 },
		{ .keys = { &keys[KEY_SYM], &keys[KEY_DSO], &keys[KEY_OBJECT] },
		  .key_count = PAIR_OBJECT + 1 },
	};
	query_add_facet(&queries[0], &keys[KEY_LOCAL_WEIGHT]);
	query_add_facet(&queries[1], &keys[KEY_MEM]);
	query_add_facet(&queries[1], &keys[KEY_LOCAL_WEIGHT]);
	struct result *results[ARRAY_LEN(queries)];
	TRY(aggregate_all(dataset, queries, ARRAY_LEN(queries), results));
	hotspots->levels = results[0];
	hotspots->pairs = results[1];
	hotspots->functions = result_coarsen(hotspots->pairs, PAIR_SYM, 2);
	hotspots->objects = result_coarsen(hotspots->pairs, PAIR_OBJECT, 1);
	hotspots->function_of = result_parents(hotspots->functions, hotspots->pairs, PAIR_SYM);
	hotspots->object_of = result_parents(hotspots->objects, hotspots->pairs, PAIR_OBJECT);
	return NULL;
}

void hotspots_deinit(struct hotspots *hotspots)
{
	result_destroy(hotspots->levels);
	result_destroy(hotspots->functions);
	result_destroy(hotspots->objects);
	result_destroy(hotspots->pairs);
	free(hotspots->function_of);
	free(hotspots->object_of);
}

/* The events of each tier, with spaces between them. */
static struct cell count_tiers(struct document *document, const struct result *result, size_t row)
{
	uint64_t counts[TIER_COUNT] = { 0 };
	struct facet_bins places = result_facet(result, row, &keys[KEY_MEM]);
	vec_for_each(place, &places)
		counts[place_tier(place->value[0])] += tally_events(place->tally);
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
	static const enum field_id ids[] = { FIELD_SAMPLES, FIELD_WEIGHT, FIELD_OVERHEAD,
					     FIELD_MEDIAN, FIELD_P99 };
	vec_push(&table->stored, cell_integer(result_event(result, row)));
	for (size_t i = 0; i < ARRAY_LEN(ids); i++) {
		const struct field *field = &all_fields[ids[i]];
		vec_push(&table->stored, field->value(field, result, row));
	}
	vec_push(&table->stored, count_tiers(document, result, row));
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
