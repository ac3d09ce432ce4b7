#include "fmt/native/sums.h"

#include "fmt/native/chunk.h"

/* A cell's first word is a sum of latencies, and below that a count. It has the others only where
 * the period varies within the chunk. */
enum { CELL_LATENCY_AND_COUNT, CELL_PERIOD, CELL_COST, CELL_WORDS };
enum { COUNT_BITS = 17, CELLS_PER_ROW = 2 };
#define MOST_LATENCY BIT(64 - 2 * COUNT_BITS)
_Static_assert(SCAN_ROWS % CODE_LANES == 0, "codes are taken in whole vectors");
_Static_assert(CHUNK_MAX_ROWS < BIT(COUNT_BITS), "a count must fit its bits");

void sum_table_deinit(struct sum_table *sum_table)
{
	vec_deinit(&sum_table->cells);
}

static uint64_t digit_columns(const struct sum_input *sum_input)
{
	return sum_input->columns & ~(BIT(COL_TIME) | BIT(COL_WEIGHT1) | BIT(COL_PERIOD));
}

static size_t cell_words(const struct sum_input *sum_input)
{
	bool varies =
		sum_input->columns & BIT(COL_PERIOD) && sum_input->readers[COL_PERIOD].values.width;
	return varies ? CELL_WORDS : 1;
}

bool sum_input_fit(struct sum_input *sum_input)
{
	if (sum_input->columns & BIT(COL_WEIGHT1) &&
	    !integer_reader_is_below(&sum_input->readers[COL_WEIGHT1], MOST_LATENCY))
		return false;
	if (sum_input->columns & BIT(COL_PERIOD) &&
	    !integer_reader_is_below(&sum_input->readers[COL_PERIOD], VALUE_UNKNOWN))
		return false;
	sum_input->cells = 1;
	bits_for_each(column, digit_columns(sum_input)) {
		sum_input->cells *= integer_reader_find_codes(&sum_input->readers[column]);
		if (!sum_input->cells || sum_input->cells > CELLS_PER_ROW * sum_input->rows)
			return false;
	}
	return true;
}

static bool fill_cells(const struct sum_input *sum_input, uint64_t *cells)
{
	uint64_t latencies[SCAN_ROWS] = { 0 };
	for (size_t left = sum_input->rows, rows; left; left -= rows) {
		uint32_t indices[SCAN_ROWS] = { 0 };
		rows = MIN(left, SCAN_ROWS);
		bits_for_each(column, digit_columns(sum_input))
			if (!integer_reader_take_codes(&sum_input->readers[column], indices, rows))
				return false;
		if (sum_input->columns & BIT(COL_WEIGHT1) &&
		    !integer_reader_take(&sum_input->readers[COL_WEIGHT1], latencies, rows))
			return false;
		if (cell_words(sum_input) == 1) {
#pragma GCC unroll 4
			for (size_t i = 0; i < rows; i++)
				cells[indices[i]] += latencies[i] << COUNT_BITS | 1;
			continue;
		}
		uint64_t periods[SCAN_ROWS];
		if (!integer_reader_take(&sum_input->readers[COL_PERIOD], periods, rows))
			return false;
		for (size_t i = 0; i < rows; i++) {
			uint64_t *cell = cells + (size_t)indices[i] * CELL_WORDS;
			cell[CELL_LATENCY_AND_COUNT] += latencies[i] << COUNT_BITS | 1;
			cell[CELL_PERIOD] += periods[i];
			cell[CELL_COST] += latencies[i] * periods[i];
		}
	}
	return true;
}

/* Empties the cells, and overwrites `indices`, which has one for each of the batch's rows. */
static void describe_cells(const struct sum_input *sum_input, uint64_t *cells, uint32_t *indices,
			   struct batch *batch)
{
	const size_t rows = batch->rows, words = cell_words(sum_input);
	uint64_t *weight = batch->col[COL_WEIGHT1], *period = batch->col[COL_PERIOD];
	uint64_t *time = batch->col[COL_TIME];
	const uint64_t steady = period ? sum_input->readers[COL_PERIOD].values.base : 0;
	for (size_t i = 0; i < rows; i++) {
		uint64_t *cell = cells + indices[i] * words;
		uint64_t count = *cell % BIT(COUNT_BITS), latency = *cell >> COUNT_BITS;
		batch->counts[i] = count;
		batch->costs[i] = words > 1 ? cell[CELL_COST] : latency * steady;
		if (weight)
			weight[i] = latency;
		if (period)
			period[i] = words > 1 ? cell[CELL_PERIOD] : count * steady;
		if (time)
			time[i] = sum_input->time;
		*cell = 0;
		if (words > 1)
			cell[CELL_PERIOD] = cell[CELL_COST] = 0;
	}
	for (int column = COLUMN_COUNT - 1; column >= 0; column--)
		if (digit_columns(sum_input) & BIT(column))
			integer_reader_explain_codes(&sum_input->readers[column], indices, rows,
						     batch->col[column]);
}

struct error *sum_table_run(struct sum_table *sum_table, const struct sum_input *sum_input,
			    struct batch batch, batch_fn *receive, void *context)
{
	/* Each run leaves the cells empty, so that none need go through them all. */
	const size_t count = sum_input->cells, words = count * cell_words(sum_input);
	size_t empty = sum_table->cells.len;
	sum_table->cells.len = 0;
	vec_reserve(&sum_table->cells, words);
	uint64_t *cells = sum_table->cells.at;
	if (words > empty)
		memset(cells + empty, 0, (words - empty) * sizeof(*cells));
	if (!fill_cells(sum_input, cells))
		return error_new(ERR_FORMAT, "a column is malformed");

	uint64_t counts[SCAN_ROWS], costs[SCAN_ROWS];
	batch.counts = counts;
	batch.costs = costs;
	uint32_t indices[SCAN_ROWS] = { 0 };
	for (size_t next = 0; next < count;) {
		size_t rows = 0;
		for (size_t step = cell_words(sum_input); next < count && rows < SCAN_ROWS;
		     next++) {
			indices[rows] = next;
			rows += cells[next * step] != 0;
		}
		batch.rows = rows;
		describe_cells(sum_input, cells, indices, &batch);
		if (rows)
			TRY(receive(context, &batch));
	}
	sum_table->cells.len = MAX(words, empty);
	return NULL;
}
