#include "fmt/native/sums.h"

#include "fmt/native/chunk.h"

/* A cell is a sum of latencies, and below that a count. */
enum { COUNT_BITS = 17, CELLS_PER_ROW = 2 };
#define MOST_LATENCY BIT(64 - 2 * COUNT_BITS)
_Static_assert(SCAN_ROWS % CODE_LANES == 0, "codes are taken in whole vectors");
_Static_assert(CHUNK_MAX_ROWS < BIT(COUNT_BITS), "a count must fit its bits");

void summer_deinit(struct summer *summer)
{
	vec_deinit(&summer->cells);
	batch_deinit(&summer->batch);
}

static uint64_t digit_columns(const struct summands *summands)
{
	return summands->columns & ~(BIT(COL_TIME) | BIT(COL_WEIGHT1));
}

bool summands_fit(struct summands *summands)
{
	if (summands->columns & BIT(COL_WEIGHT1) &&
	    !integer_reader_is_below(&summands->readers[COL_WEIGHT1], MOST_LATENCY))
		return false;
	summands->cells = 1;
	bits_for_each(column, digit_columns(summands)) {
		summands->cells *= integer_reader_find_codes(&summands->readers[column]);
		if (!summands->cells || summands->cells > CELLS_PER_ROW * summands->rows)
			return false;
	}
	return true;
}

static bool fill_cells(const struct summands *summands, uint64_t *cells)
{
	uint64_t latencies[SCAN_ROWS] = { 0 };
	for (size_t left = summands->rows, rows; left; left -= rows) {
		uint32_t indices[SCAN_ROWS] = { 0 };
		rows = MIN(left, SCAN_ROWS);
		bits_for_each(column, digit_columns(summands))
			if (!integer_reader_take_codes(&summands->readers[column], indices, rows))
				return false;
		if (summands->columns & BIT(COL_WEIGHT1) &&
		    !integer_reader_take(&summands->readers[COL_WEIGHT1], latencies, rows))
			return false;
		for (size_t i = 0; i < rows; i++)
			cells[indices[i]] += latencies[i] << COUNT_BITS | 1;
	}
	return true;
}

/* Overwrites `indices`, which has one for each of the batch's rows. */
static void describe_cells(const struct summands *summands, uint64_t *cells, uint32_t *indices,
			   struct batch *batch)
{
	const size_t rows = batch->rows;
	uint64_t *weight = batch->col[COL_WEIGHT1], *time = batch->col[COL_TIME];
	for (size_t i = 0; i < rows; i++) {
		batch->counts[i] = cells[indices[i]] % BIT(COUNT_BITS);
		if (weight)
			weight[i] = cells[indices[i]] >> COUNT_BITS;
		if (time)
			time[i] = summands->time;
	}
	for (int column = COLUMN_COUNT - 1; column >= 0; column--)
		if (digit_columns(summands) & BIT(column))
			integer_reader_explain_codes(&summands->readers[column], indices, rows,
						     batch->col[column]);
}

struct error *summer_run(struct summer *summer, const struct summands *summands, batch_fn *receive,
			 void *context)
{
	size_t count = summands->cells;
	vec_reserve(&summer->cells, count);
	uint64_t *cells = memset(summer->cells.at, 0, count * sizeof(*cells));
	if (!fill_cells(summands, cells))
		return error_new(ERR_FORMAT, "a column is malformed");

	uint64_t counts[SCAN_ROWS];
	if (summer->batch.columns != summands->columns) {
		batch_deinit(&summer->batch);
		batch_init(&summer->batch, 0, summands->columns, SCAN_ROWS);
	}
	struct batch batch = summer->batch;
	batch.event = summands->event;
	batch.counts = counts;
	for (size_t next = 0; next < count;) {
		uint32_t indices[SCAN_ROWS];
		size_t rows = 0;
		for (; next < count && rows < SCAN_ROWS; next++) {
			indices[rows] = next;
			rows += cells[next] != 0;
		}
		batch.rows = rows;
		describe_cells(summands, cells, indices, &batch);
		if (rows)
			TRY(receive(context, &batch));
	}
	return NULL;
}
