#include "report/html/tables.h"

#include "base/parse.h"
#include "base/text/text.h"

enum { LONGEST_NAME = 2000 };

struct table *page_table(struct document *document, const char *name, const char *columns)
{
	struct table *table = document_add_table(document, name, NULL);
	SCOPED(str_vec_deinit) str_vec names = { 0 };
	parse_split(columns, " ", &document->arena, &names);
	vec_for_each(column, &names)
		table_add_column(table, *column, NULL, COLUMN_REAL);
	return table;
}

struct cell page_name(struct document *document, const char *name)
{
	SCOPED(buffer_deinit) struct buffer shown = { 0 };
	if (!name)
		return cell_unknown();
	text_put_shortened(&shown, name, LONGEST_NAME);
	return cell_text(arena_strdup(&document->arena, buffer_str(&shown)));
}

struct cell page_label(struct document *document, const struct result *result, size_t row,
		       size_t key)
{
	SCOPED(buffer_deinit) struct buffer whole = { 0 };
	return page_name(document,
			 result_put_label(result, row, key, &whole) ? buffer_str(&whole) : NULL);
}

uint64_t page_whole_time(const struct result *result, size_t event)
{
	const struct dataset *dataset = result->dataset;
	uint64_t time = result->spans[event].total.time;
	if (!time || !dataset_counts_time(dataset, &dataset->events.at[event]))
		return 0;
	return time + dataset_time_without_samples(dataset);
}

double page_share_of(const struct result *result, size_t event, struct tally tally)
{
	uint64_t whole = page_whole_time(result, event);
	return whole ? 100 * (double)tally.time / (double)whole
		     : tally_overhead(tally, result->spans[event].total);
}

double page_share(const struct result *result, size_t row)
{
	return page_share_of(result, result_event(result, row), result_tally(result, row));
}

size_t page_events_part(const struct result *result, size_t limit)
{
	size_t sampled = 0;
	for (size_t event = 0; event < result->dataset->events.len; event++)
		sampled += result->spans[event].rows != 0;
	return MAX(limit / MAX(sampled, 1), 1);
}

void page_count_tiers(const struct result *result, size_t row, uint64_t counts[TIER_COUNT])
{
	struct facet_bins places = result_facet(result, row, result->query.facets[FACET_LEVEL]);
	bool by_time = page_whole_time(result, result_event(result, row));
	vec_for_each(place, &places)
		counts[place_tier(place->value[0])] +=
			by_time ? place->tally.time : tally_events(place->tally);
}

struct cell page_tiers(struct document *document, const uint64_t counts[TIER_COUNT])
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	for (size_t tier = 0; tier < TIER_UNKNOWN; tier++) {
		buffer_puts(&text, tier ? " " : "");
		buffer_put_decimal(&text, counts[tier]);
	}
	return cell_text(arena_strdup(&document->arena, buffer_str(&text)));
}
