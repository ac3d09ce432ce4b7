#include "report/html/tables.h"

#include "base/parse.h"
#include "base/text.h"

enum { LONGEST_NAME = 300 };

struct table *page_table(struct document *document, const char *name, const char *columns)
{
	struct table *table = document_add_table(document, name, NULL);
	SCOPED(str_vec_deinit) str_vec names = { 0 };
	parse_split(columns, " ", &document->arena, &names);
	vec_for_each(column, &names)
		table_add_column(table, *column, NULL, COLUMN_REAL);
	return table;
}

struct cell page_label(struct document *document, const struct result *result, size_t row,
		       size_t key)
{
	SCOPED(buffer_deinit) struct buffer whole = { 0 };
	SCOPED(buffer_deinit) struct buffer shown = { 0 };
	if (!result_put_label(result, row, key, &whole))
		return cell_unknown();
	text_put_shortened(&shown, buffer_str(&whole), LONGEST_NAME);
	return cell_text(arena_strdup(&document->arena, buffer_str(&shown)));
}

uint64_t page_whole_time(const struct result *result, size_t event)
{
	const struct dataset *dataset = result->dataset;
	uint64_t time = result->spans[event].total.time;
	if (!time || !dataset_counts_time(dataset, &dataset->events.at[event]))
		return 0;
	return time + dataset_time_without_samples(dataset);
}

double page_share(const struct result *result, size_t row)
{
	uint64_t whole = page_whole_time(result, result_event(result, row));
	return whole ? 100 * (double)result_tally(result, row).time / (double)whole
		     : result_overhead(result, row);
}
