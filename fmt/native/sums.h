/* Sums the alike samples of chunk after chunk, before their values are even looked up.
 *
 * A few thousand instructions and a handful of levels make up all the rows of a chunk, and are
 * stored as small codes. Each value gets a digit, and the digits of a row's columns index a flat
 * array. Its cells are handed on when a chunk comes that does not go with them, or at the end. */
#pragma once

#include "base/rowmap.h"
#include "fmt/native/encoding.h"
#include "fmt/trace/trace.h"

struct sum_input {
	struct integer_reader *readers; /* by column; open, and not yet read */
	uint64_t columns;		/* COL_TIME among them needs no reader */
	size_t event, rows;
	uint64_t time; /* stands for that of every row */
	size_t era;    /* the same for chunks between whose times nothing changes */
	size_t cells;  /* how many combinations the codes have; set by sum_input_fit() */
};

/* One thread's memory. The zero value is ready. */
struct sum_table {
	struct sum_input first;		/* of those in the cells; without readers */
	uint64_t samples, most_latency; /* their sums */
	uint64_t period;		/* of every sample, if a cell has one word */
	size_t count, words;
	u64_vec cells; /* its length is how many words have been set to 0 */
	struct sum_digit {
		struct rowmap values; /* by digit */
		size_t base;
		VEC(uint32_t) worth; /* what each code of the chunk in hand adds to an index */
	} digits[COLUMN_COUNT];
	struct batch batch;
};

/* Drops what has not been flushed. */
void sum_table_deinit(struct sum_table *table);
/* False if the columns have too many combinations, or are not stored as valid codes. */
bool sum_input_fit(struct sum_input *input);
/* For an input that fits. Both yield batches with `counts`. */
struct error *sum_table_add(struct sum_table *table, const struct sum_input *input,
			    batch_fn *receive, void *context);
struct error *sum_table_flush(struct sum_table *table, batch_fn *receive, void *context);
