/* One pass over a dataset's samples that pass its filter, a slice at a time. */
#pragma once

#include "report/query/filter.h"

struct sweep {
	uint64_t columns;	     /* BIT() of each that visit() needs; COL_DATA_SRC stands for
					slice_data_src() */
	const struct filter *filter; /* applied after the dataset's; may be NULL */
	bool unfiltered;	     /* the dataset's does not apply */
	bool of_totals; /* rows are from totals_scan(), for all sweeps of a pass or none */
	/* visit() only adds samples, latencies and periods up, by keys that key_allows_sums(). So
	 * it can take batches with `counts`. */
	bool takes_sums;
	bool finds_times; /* the pass does what sweep_find_times() would */
	bool in_order;	  /* one worker visits the slices as the files have them */
	/* `worker` is below dataset->jobs, and no two calls with the same one overlap. */
	struct error *(*visit)(void *context, size_t worker, struct slice *slice);
	/* Instead, for sweep_print(): appends the slice's text. */
	void (*print)(void *context, size_t worker, struct slice *slice, struct buffer *out);
	void *context;
};

/* One pass for them all: each slice is read once, and visited by one after the other. */
struct error *sweep_run(struct dataset *dataset, const struct sweep *sweeps, size_t count);
/* Reads only about so many bytes of the traces, in blocks that are spread evenly. */
struct error *sweep_some(struct dataset *dataset, const struct sweep *sweep, uint64_t bytes);
/* Writes the texts in the order in which the files have the samples, whichever thread made them. */
struct error *sweep_print(struct dataset *dataset, const struct sweep *sweep, int fd);
/* Sets each input's `times` and `start`, once, from all its samples, whatever the dataset's filter.
 */
struct error *sweep_find_times(struct dataset *dataset);
