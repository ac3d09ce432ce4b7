#include "fmt/native/sums.h"

#include "fmt/native/chunk.h"

/* A cell's first word is a sum of latencies, and below that a count. It has the others only where
 * the period varies within a chunk. */
enum { CELL_LATENCY_AND_COUNT, CELL_PERIOD, CELL_COST, CELL_WORDS };
enum { COUNT_BITS = 22, CELLS_PER_ROW = 2, SPARE_CELLS = 4 };
#define LATENCY_ROOM BIT(64 - COUNT_BITS)
#define USUAL_LATENCY (LATENCY_ROOM >> COUNT_BITS)
#define MOST_LATENCY (LATENCY_ROOM / CHUNK_MAX_ROWS / 2)
_Static_assert(CHUNK_MAX_ROWS < BIT(COUNT_BITS), "a count must fit its bits");
_Static_assert(CHUNK_MAX_ROWS *CELLS_PER_ROW *SPARE_CELLS < BIT(20), "see describe_cells()");

void sum_table_deinit(struct sum_table *table)
{
	vec_deinit(&table->cells);
	for (size_t column = 0; column < COLUMN_COUNT; column++) {
		rowmap_deinit(&table->digits[column].values);
		vec_deinit(&table->digits[column].worth);
	}
	batch_deinit(&table->batch);
}

static uint64_t digit_columns(const struct sum_input *input)
{
	return input->columns & ~(BIT(COL_TIME) | BIT(COL_WEIGHT1) | BIT(COL_PERIOD));
}

static size_t cell_words(const struct sum_input *input)
{
	bool varies = input->columns & BIT(COL_PERIOD) && input->readers[COL_PERIOD].values.width;
	return varies ? CELL_WORDS : 1;
}

static uint64_t steady_period(const struct sum_input *input)
{
	return input->columns & BIT(COL_PERIOD) && cell_words(input) == 1
		       ? input->readers[COL_PERIOD].values.base
		       : 0;
}

static bool has_latencies_below(const struct sum_input *input, uint64_t limit)
{
	return !(input->columns & BIT(COL_WEIGHT1)) ||
	       integer_reader_is_below(&input->readers[COL_WEIGHT1], limit);
}

static uint64_t most_latency(const struct sum_input *input)
{
	return input->rows *
	       (has_latencies_below(input, USUAL_LATENCY) ? USUAL_LATENCY : MOST_LATENCY);
}

bool sum_input_fit(struct sum_input *input)
{
	if (!has_latencies_below(input, MOST_LATENCY))
		return false;
	if (input->columns & BIT(COL_PERIOD) &&
	    !integer_reader_is_below(&input->readers[COL_PERIOD], VALUE_UNKNOWN))
		return false;
	input->cells = 1;
	bits_for_each(column, digit_columns(input)) {
		input->cells *= integer_reader_find_codes(&input->readers[column]);
		if (!input->cells || input->cells > CELLS_PER_ROW * input->rows)
			return false;
	}
	return true;
}

/* Makes the empty table one for the input, with some room for values that later chunks bring. */
static void begin(struct sum_table *table, const struct sum_input *input)
{
	table->first = *input;
	table->first.readers = NULL;
	table->words = cell_words(input);
	table->period = steady_period(input);
	table->count = input->cells;
	bits_for_each(column, digit_columns(input)) {
		struct sum_digit *digit = &table->digits[column];
		size_t codes = input->readers[column].codes, roomy = codes + (codes + 2) / 4;
		digit->base =
			table->count / codes * roomy <= SPARE_CELLS * input->cells ? roomy : codes;
		table->count = table->count / codes * digit->base;
		if (digit->values.slots)
			rowmap_clear(&digit->values);
		else
			rowmap_init(&digit->values, 1, 0);
	}
	/* Each flush leaves the cells empty, so that none need go through them all. */
	size_t words = table->count * table->words;
	if (words > table->cells.len) {
		vec_reserve(&table->cells, words - table->cells.len);
		memset(table->cells.at, 0, words * sizeof(*table->cells.at));
		table->cells.len = words;
	}
}

/* False if a column has run out of digits. */
static bool give_digits(struct sum_table *table, const struct sum_input *input)
{
	size_t unit = table->count;
	bits_for_each(column, digit_columns(input)) {
		struct sum_digit *digit = &table->digits[column];
		const struct integer_reader *reader = &input->readers[column];
		unit /= digit->base;
		vec_reserve(&digit->worth, reader->codes);
		rowmap_intern_all(&digit->values, reader->table.at, reader->codes, digit->worth.at);
		if (digit->values.len > digit->base)
			return false;
		for (size_t code = 0; code < reader->codes; code++)
			digit->worth.at[code] *= unit;
	}
	return true;
}

static void fill_cells(struct sum_table *table, const struct sum_input *input)
{
	uint64_t latencies[SCAN_ROWS] = { 0 }, *cells = table->cells.at;
	for (size_t left = input->rows, rows; left; left -= rows) {
		uint32_t indices[SCAN_ROWS] = { 0 };
		rows = MIN(left, SCAN_ROWS);
		bits_for_each(column, digit_columns(input))
			integer_reader_add_codes(&input->readers[column],
						 table->digits[column].worth.at, indices, rows);
		if (input->columns & BIT(COL_WEIGHT1))
			integer_reader_take(&input->readers[COL_WEIGHT1], latencies, rows);
		if (table->words == 1) {
#pragma GCC unroll 4
			for (size_t i = 0; i < rows; i++)
				cells[indices[i]] += latencies[i] << COUNT_BITS | 1;
			continue;
		}
		uint64_t periods[SCAN_ROWS];
		integer_reader_take(&input->readers[COL_PERIOD], periods, rows);
		for (size_t i = 0; i < rows; i++) {
			uint64_t *cell = cells + (size_t)indices[i] * CELL_WORDS;
			cell[CELL_LATENCY_AND_COUNT] += latencies[i] << COUNT_BITS | 1;
			cell[CELL_PERIOD] += periods[i];
			cell[CELL_COST] += latencies[i] * periods[i];
		}
	}
}

static bool goes_with_cells(struct sum_table *table, const struct sum_input *input)
{
	const struct sum_input *first = &table->first;
	return table->samples && input->event == first->event && input->era == first->era &&
	       input->columns == first->columns && cell_words(input) == table->words &&
	       steady_period(input) == table->period &&
	       table->samples + input->rows < BIT(COUNT_BITS) &&
	       table->most_latency + most_latency(input) < LATENCY_ROOM &&
	       give_digits(table, input);
}

struct error *sum_table_add(struct sum_table *table, const struct sum_input *input,
			    batch_fn *receive, void *context)
{
	if (!goes_with_cells(table, input)) {
		TRY(sum_table_flush(table, receive, context));
		begin(table, input);
		give_digits(table, input);
	}
	fill_cells(table, input);
	table->samples += input->rows;
	table->most_latency += most_latency(input);
	return NULL;
}

/* Empties the cells, and overwrites `indices`, which has one for each of the batch's rows. */
static void describe_cells(struct sum_table *table, uint32_t *indices, struct batch *batch)
{
	const size_t rows = batch->rows, words = table->words;
	uint64_t *weight = batch->col[COL_WEIGHT1], *period = batch->col[COL_PERIOD];
	uint64_t *time = batch->col[COL_TIME];
	for (size_t i = 0; i < rows; i++) {
		uint64_t *cell = table->cells.at + indices[i] * words;
		uint64_t count = *cell % BIT(COUNT_BITS), latency = *cell >> COUNT_BITS;
		batch->counts[i] = count;
		batch->costs[i] = words > 1 ? cell[CELL_COST] : latency * table->period;
		if (weight)
			weight[i] = latency;
		if (period)
			period[i] = words > 1 ? cell[CELL_PERIOD] : count * table->period;
		if (time)
			time[i] = table->first.time;
		*cell = 0;
		if (words > 1)
			cell[CELL_PERIOD] = cell[CELL_COST] = 0;
	}
	for (int column = COLUMN_COUNT - 1; column >= 0; column--) {
		if (!(digit_columns(&table->first) & BIT(column)))
			continue;
		const uint64_t *values = table->digits[column].values.rows;
		/* Exact while an index times `base` is below 2^40, and much faster than dividing.
		 */
		const uint64_t base = table->digits[column].base, reciprocal = BIT(40) / base + 1;
		for (size_t i = 0; i < rows; i++) {
			uint32_t rest = indices[i] * reciprocal >> 40;
			batch->col[column][i] = values[indices[i] - rest * base];
			indices[i] = rest;
		}
	}
}

struct error *sum_table_flush(struct sum_table *table, batch_fn *receive, void *context)
{
	if (!table->samples)
		return NULL;
	table->samples = table->most_latency = 0;
	if (table->batch.columns != table->first.columns || !table->batch.capacity) {
		batch_deinit(&table->batch);
		batch_init(&table->batch, 0, table->first.columns, SCAN_ROWS);
	}
	uint64_t counts[SCAN_ROWS], costs[SCAN_ROWS];
	struct batch batch = table->batch;
	batch.event = table->first.event;
	batch.counts = counts;
	batch.costs = costs;
	uint32_t indices[SCAN_ROWS] = { 0 };
	const uint64_t *cells = table->cells.at;
	struct error *err = NULL;
	for (size_t next = 0, count = table->count, words = table->words; next < count;) {
		size_t rows = 0;
		for (; next < count && rows < SCAN_ROWS; next++) {
			indices[rows] = next;
			rows += cells[next * words] != 0;
		}
		batch.rows = rows;
		describe_cells(table, indices, &batch);
		if (rows && !err)
			err = receive(context, &batch);
	}
	return err;
}
