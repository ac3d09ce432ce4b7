#include "report/query/sweep.h"

#include "base/parallel.h"

struct worker {
	const struct sweep *sweep;
	size_t index;
	const struct input *input;
	uint64_t first_block; /* of `input`, counted over all inputs */
	struct scanner scanner;
	struct slice slice;
};

struct pass {
	struct dataset *dataset;
	uint64_t columns;
	struct worker *workers;
};

static struct error *receive(void *context, const struct batch *batch)
{
	struct worker *worker = context;
	slice_move(&worker->slice, worker->input, batch);
	return worker->sweep->visit(worker->sweep->context, worker->index, &worker->slice);
}

/* Each worker is handed blocks in ascending order. */
static struct error *scan_block(void *context, size_t index, size_t block)
{
	const struct pass *pass = context;
	struct worker *worker = &pass->workers[index];
	if (!worker->slice.dataset)
		slice_init(&worker->slice, pass->dataset);
	while (block - worker->first_block >= worker->input->trace->block_count)
		worker->first_block += worker->input++->trace->block_count;
	return scanner_scan(&worker->scanner, worker->input->trace, block - worker->first_block,
			    pass->columns, receive, worker);
}

struct error *sweep_run(struct dataset *dataset, const struct sweep *sweep)
{
	size_t jobs = sweep->in_order ? 1 : dataset->jobs, blocks = 0;
	vec_for_each(input, &dataset->inputs)
		blocks += input->trace->block_count;
	struct pass pass = { dataset, sweep->columns, xcalloc(jobs, sizeof(*pass.workers)) };
	if (pass.columns & BIT(COL_DATA_SRC))
		pass.columns |= slice_data_src_columns(dataset);
	for (size_t i = 0; i < jobs; i++)
		pass.workers[i] =
			(struct worker){ .sweep = sweep, .index = i, .input = dataset->inputs.at };

	struct error *err = parallel_for(jobs, blocks, scan_block, &pass);
	for (size_t i = 0; i < jobs; i++) {
		scanner_deinit(&pass.workers[i].scanner);
		slice_deinit(&pass.workers[i].slice);
	}
	free(pass.workers);
	return err;
}
