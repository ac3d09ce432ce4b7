/* Sums a chunk's alike samples before their values are even looked up.
 *
 * A few thousand instructions and a handful of levels make up all the rows of a chunk, and are
 * stored as small codes. So the codes of a row's columns, taken as digits, index a flat array. */
#pragma once

#include "fmt/native/encoding.h"
#include "fmt/trace/trace.h"

/* One thread's memory. The zero value is ready. */
struct sum_table {
	u64_vec cells; /* its length is how many are known to be 0 */
};

struct sum_input {
	struct integer_reader *readers; /* by column; open, and not yet read */
	uint64_t columns;		/* COL_TIME among them needs no reader */
	size_t rows;
	uint64_t time; /* stands for that of every row */
	size_t cells;  /* how many combinations the codes have; set by sum_input_fit() */
};

void sum_table_deinit(struct sum_table *sum_table);
/* False if the columns have too many combinations, or are not stored as codes. */
bool sum_input_fit(struct sum_input *sum_input);
/* For an input that fits. Yields batches with `counts`, in the arrays of `batch`. */
struct error *sum_table_run(struct sum_table *sum_table, const struct sum_input *sum_input,
			    struct batch batch, batch_fn *receive, void *context);
