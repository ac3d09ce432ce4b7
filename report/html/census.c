/* The costliest functions and data objects of each event, and which of them met. */
#include "report/html/gather.h"
#include "report/query/statistics.h"

/* The events share these. */
enum { MOST_NAMES = 1500, MOST_PAIRS = 6000 };

#define FIGURES "event samples weight overhead median p99 tiers"

static size_t *find_objects(const struct census *census)
{
	SCOPED(rowmap_deinit) struct rowmap rows;
	rowmap_init(&rows, 2, 0);
	for (size_t row = 0; row < result_rows(census->objects); row++)
		rowmap_intern(&rows, (uint64_t[]){ result_event(census->objects, row),
						   *result_key(census->objects, row, 0) });
	size_t count = result_rows(census->pairs), *found = xcalloc(count, sizeof(*found));
	for (size_t row = 0; row < count; row++)
		found[row] = rowmap_find(
			&rows, (uint64_t[]){ result_event(census->pairs, row),
					     *result_key(census->pairs, row, PAIR_OBJECT) });
	return found;
}

struct error *census_take(struct dataset *dataset, struct census *census)
{
	struct query query = { .keys = { [PAIR_SYM] = key_named("sym"),
					 [PAIR_DSO] = key_named("dso"),
					 [PAIR_OBJECT] = key_named("object") },
			       .key_count = PAIR_OBJECT + 1 };
	query_add_levels_and_latencies(&query);
	TRY(aggregate(dataset, &query, &census->pairs));
	census->functions = result_coarsen(census->pairs, PAIR_SYM, 2);
	census->objects = result_coarsen(census->pairs, PAIR_OBJECT, 1);
	census->function_of = result_parents(census->functions, census->pairs);
	census->object_of = find_objects(census);
	return NULL;
}

void census_deinit(struct census *census)
{
	result_destroy(census->functions);
	result_destroy(census->objects);
	result_destroy(census->pairs);
	free(census->function_of);
	free(census->object_of);
}

/* The events of each tier, with spaces between them. */
static struct cell count_tiers(struct document *document, const struct result *result, size_t row)
{
	uint64_t counts[TIER_COUNT] = { 0 };
	struct facet_bins places = result_facet_at(result, row, FACET_LEVEL);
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
	static const char *const names[] = { "samples", "weight", "overhead", "median", "p99" };
	vec_push(&table->stored, cell_integer(result_event(result, row)));
	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		const struct field *field = field_named(names[i]);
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
		sampled += result_span(result, event).rows != 0;
	return MAX(limit / MAX(sampled, 1), 1);
}

static void add_names(struct document *document, struct table *table, struct dataset *dataset,
		      const struct result *result, size_t most)
{
	const struct query *query = result_query(result);
	for (size_t event = 0; event < dataset->events.len; event++) {
		struct event_span span = result_span(result, event);
		for (size_t row = span.first; row < span.first + MIN(span.rows, most); row++) {
			vec_push(&table->stored, cell_integer(row));
			for (size_t key = 0; key < query->key_count; key++)
				vec_push(&table->stored,
					 gather_label(document, dataset, query->keys[key],
						      result_key(result, row, key)));
			add_figures(document, table, result, row);
		}
	}
}

static bool is_listed(const struct result *result, size_t event, size_t row, size_t most)
{
	return row - result_span(result, event).first < most;
}

void gather_census(struct dataset *dataset, const struct census *census, struct document *document)
{
	size_t names = each_events_part(dataset, census->pairs, MOST_NAMES);
	add_names(document, gather_table(document, "functions", "id name dso " FIGURES), dataset,
		  census->functions, names);
	add_names(document, gather_table(document, "objects", "id name " FIGURES), dataset,
		  census->objects, names);

	struct table *sizes = gather_table(document, "sizes", "event functions objects");
	struct table *pairs = gather_table(document, "pairs", "functions objects " FIGURES);
	for (size_t event = 0; event < dataset->events.len; event++) {
		table_add_row(
			document, sizes,
			(struct cell[]){ cell_integer(event),
					 cell_integer(result_span(census->functions, event).rows),
					 cell_integer(result_span(census->objects, event).rows) });
		struct event_span span = result_span(census->pairs, event);
		size_t room = each_events_part(dataset, census->pairs, MOST_PAIRS);
		for (size_t row = span.first; room && row < span.first + span.rows; row++) {
			if (!is_listed(census->functions, event, census->function_of[row], names) ||
			    !is_listed(census->objects, event, census->object_of[row], names))
				continue;
			vec_push(&pairs->stored, cell_integer(census->function_of[row]));
			vec_push(&pairs->stored, cell_integer(census->object_of[row]));
			add_figures(document, pairs, census->pairs, row);
			room--;
		}
	}
}
