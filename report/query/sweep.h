/* One pass over a dataset's samples that pass its filter, a slice at a time. */
#pragma once

#include "report/query/filter.h"

struct sweep {
	uint64_t columns;	     /* BIT() of each that visit() needs; COL_DATA_SRC stands for
					slice_data_src() */
	const struct filter *filter; /* applied after the dataset's; may be NULL */
	bool in_order;		     /* on one thread, as the files have them */
	bool quiet; /* no progress bar, as what visit() prints may reach the terminal */
	/* visit() only adds samples and latencies up, by keys that key_allows_sums(). So it can
	 * take batches with `counts`. */
	bool takes_sums;
	/* `worker` is below dataset->jobs, and no two calls with the same one overlap. */
	struct error *(*visit)(void *context, size_t worker, struct slice *slice);
	void *context;
};

struct error *sweep_run(struct dataset *dataset, const struct sweep *sweep);
/* The times of the first and the last sample; both are 0 if none has one. */
struct error *sweep_time_span(struct dataset *dataset, struct value_range *span);
