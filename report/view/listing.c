#include "report/view/listing.h"

#include <assert.h>

enum { MOST_COLUMNS = 1 + 2 * QUERY_MOST_KEYS + 2 * MOST_FIELDS };

struct listing {
	struct table *table;
	const struct result *result;
	size_t first;
	size_t *shown; /* the result's rows, unless they simply follow the first */
	struct content {
		const struct field *field;
		const struct own_rows *own; /* if it is of those */
		const struct key *key;	    /* with neither, it is the event's name */
		size_t key_index;
	} contents[MOST_COLUMNS];
	struct word_span made_from[MOST_COLUMNS];
};

void own_rows_init(struct own_rows *rows, struct result *own, const struct result *with_children)
{
	*rows = (struct own_rows){ own, result_parents(own, with_children, 0) };
}

void own_rows_deinit(struct own_rows *rows)
{
	result_destroy(rows->result);
	free(rows->of_row);
}

struct cell shown_field_cell(struct shown_field shown, const struct result *result,
			     const struct own_rows *own, size_t row)
{
	const struct field *field = shown.field;
	if (!shown.own)
		return field->value(field, result, row);
	struct cell cell = own->of_row[row] == ROWMAP_ABSENT
				   ? cell_unknown()
				   : field->value(field, own->result, own->of_row[row]);
	if (cell.kind != CELL_UNKNOWN || field > &all_fields[FIELD_SECONDS])
		return cell;
	/* A sum that is known with the children is 0 without them. */
	struct cell all = field->value(field, result, row);
	if (all.kind == CELL_UNKNOWN)
		return all;
	return all.kind == CELL_INTEGER ? cell_integer(0) : cell_number(0);
}

static size_t row_of(const struct listing *listing, size_t row)
{
	return listing->shown ? listing->shown[row] : listing->first + row;
}

static struct cell produce(void *context, size_t row, size_t column, struct buffer *scratch)
{
	const struct listing *listing = context;
	const struct content *content = &listing->contents[column];
	const struct result *result = listing->result;
	row = row_of(listing, row);
	if (content->field)
		return shown_field_cell((struct shown_field){ content->field, .own = content->own },
					result, content->own, row);
	if (!content->key)
		return cell_text(result->dataset->events.at[result_event(result, row)].name);
	uint64_t value = *result_key(result, row, content->key_index);
	if (!content->key->label && value != VALUE_UNKNOWN)
		return cell_integer(value);
	return result_put_label(result, row, content->key_index, scratch)
		       ? cell_text(buffer_str(scratch))
		       : cell_unknown();
}

static const uint64_t *row_words(void *context, size_t row)
{
	const struct listing *listing = context;
	return result_words(listing->result, row_of(listing, row));
}

static bool widest_rows(void *context, u64_vec *rows)
{
	const struct listing *listing = context;
	for (size_t i = 0; i < listing->table->columns.len; i++) {
		const struct content *content = &listing->contents[i];
		bool is_plain_sum = content->field == &all_fields[FIELD_OVERHEAD] ||
				    content->field == &all_fields[FIELD_SAMPLES] ||
				    content->field == &all_fields[FIELD_WEIGHT] ||
				    content->field == &all_fields[FIELD_PERIOD];
		if (content->own || (content->field && !is_plain_sum))
			return false;
	}
	size_t event = result_event(listing->result, listing->first);
	return listing->table->rows == listing->result->spans[event].rows &&
	       result_extreme_rows(listing->result, event, rows);
}

static struct word_span words_of(const struct listing *listing, struct content content)
{
	const struct result *result = listing->result;
	if (content.key)
		return (struct word_span){ result->key_offsets[content.key_index],
					   key_words(content.key) };
	if (!content.field)
		return (struct word_span){ 0, 1 };
	if (content.field->facet || content.own || !listing->table->rows)
		return (struct word_span){ 0 };
	size_t sums = result->key_width;
	if (content.field == &all_fields[FIELD_STALL])
		return (struct word_span){ sums + SUM_TIME, SUMS - SUM_TIME };
	if (content.field != &all_fields[FIELD_OVERHEAD])
		return (struct word_span){ sums + content.field->param / sizeof(uint64_t), 1 };
	/* The rows are of one event. */
	bool has_periods = result->spans[result_event(result, listing->first)].total.period;
	return (struct word_span){ sums + (has_periods ? SUM_PERIOD : SUM_SAMPLES), 2 };
}

struct listing *listing_create(struct document *document, struct table *table,
			       const struct result *result, struct event_span span, double percent)
{
	size_t rows = span.rows;
	while (rows && result_share(result, span.first + rows - 1) < percent)
		rows--;
	struct listing *listing = arena_alloc(&document->arena, sizeof(*listing));
	*listing = (struct listing){ .table = table, .result = result, .first = span.first };
	if (percent > 0 && query_time_key(&result->query) != SIZE_MAX) {
		size_t end = span.first + rows;
		listing->shown =
			arena_alloc(&document->arena, (rows + 1) * sizeof(*listing->shown));
		rows = 0;
		for (size_t row = span.first; row < end; row++)
			if (result_share(result, row) >= percent)
				listing->shown[rows++] = row;
	}
	table->rows = rows;
	table->produce = produce;
	table->row_words = row_words;
	table->widest_rows = widest_rows;
	table->made_from = listing->made_from;
	table->jobs = result->dataset->jobs;
	table->context = listing;
	return listing;
}

static struct table_column *add(struct listing *listing, struct content content, const char *name,
				const char *heading, enum column_type type)
{
	assert(listing->table->columns.len < MOST_COLUMNS);
	listing->contents[listing->table->columns.len] = content;
	listing->made_from[listing->table->columns.len] = words_of(listing, content);
	table_add_column(listing->table, name, heading, type);
	return vec_last(&listing->table->columns);
}

struct table_column *listing_add_event(struct listing *listing)
{
	return add(listing, (struct content){ 0 }, "event", "Event", COLUMN_TEXT);
}

struct table_column *listing_add_key(struct listing *listing, size_t index)
{
	const struct key *key = listing->result->query.keys[index];
	/* Remote RAM and Remote cache would look the same. */
	if (key->label == label_place && listing->table->columns.len < 64)
		listing->table->kept_whole |= BIT(listing->table->columns.len);
	return add(listing, (struct content){ .key = key, .key_index = index }, key->name,
		   key->heading, key->label ? COLUMN_TEXT : COLUMN_INTEGER);
}

struct table_column *listing_add_field(struct listing *listing, const struct field *field)
{
	return add(listing, (struct content){ .field = field }, field->name, field->heading,
		   field->type);
}

struct table_column *listing_add_shown(struct listing *listing, struct shown_field shown,
				       const struct own_rows *own)
{
	return add(listing, (struct content){ shown.field, .own = shown.own ? own : NULL },
		   shown.field->name, shown.heading, shown.field->type);
}
