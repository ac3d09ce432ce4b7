#include "report/query/sweep.h"

#include "base/parallel.h"
#include "base/progress.h"

enum { FILTERS = 2 }; /* the dataset's and the sweep's */

struct worker {
	const struct sweep *sweep;
	size_t index;
	const struct input *input;
	uint64_t first_block; /* of `input`, counted over all inputs */
	struct scanner scanner;
	struct slice slice;
	struct batch kept[FILTERS];
};

struct pass {
	struct dataset *dataset;
	uint64_t columns;
	struct worker *workers;
	struct progress *progress;
	u64_vec *changes; /* by input; NULL unless samples may be summed */
};

static struct error *receive(void *context, const struct batch *batch)
{
	struct worker *worker = context;
	const struct filter *filters[FILTERS] = { worker->slice.dataset->filter,
						  worker->sweep->filter };
	slice_move(&worker->slice, worker->input, batch);
	for (size_t i = 0; i < FILTERS; i++) {
		if (!filters[i])
			continue;
		filter_apply(filters[i], &worker->slice, &worker->kept[i]);
		if (!worker->kept[i].rows)
			return NULL;
		slice_move(&worker->slice, worker->input, &worker->kept[i]);
	}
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
	progress_add(pass->progress, 1);
	if (pass->changes)
		worker->scanner.changes = &pass->changes[worker->input - pass->dataset->inputs.at];
	return scanner_scan(&worker->scanner, worker->input->trace, block - worker->first_block,
			    pass->columns, receive, worker);
}

/* The times at which an address may change its meaning. */
static u64_vec *list_changes(const struct dataset *dataset)
{
	u64_vec *changes = xcalloc(dataset->inputs.len, sizeof(*changes));
	for (size_t i = 0; i < dataset->inputs.len; i++) {
		const struct sideband *sideband = &dataset->inputs.at[i].trace->sideband;
		vec_for_each(mapping, &sideband->mappings)
			vec_push(&changes[i], mapping->time);
		vec_for_each(task, &sideband->tasks)
			vec_push(&changes[i], task->time);
		u64_vec_sort_unique(&changes[i]);
	}
	return changes;
}

struct error *sweep_run(struct dataset *dataset, const struct sweep *sweep)
{
	size_t jobs = sweep->in_order ? 1 : dataset->jobs, blocks = 0;
	vec_for_each(input, &dataset->inputs)
		blocks += input->trace->block_count;
	SCOPED(progress_end)
	struct progress progress = { .label = sweep->quiet ? NULL : "Reading samples",
				     .total = blocks };
	struct pass pass = { .dataset = dataset,
			     .progress = &progress,
			     .columns = sweep->columns,
			     .workers = xcalloc(jobs, sizeof(*pass.workers)) };
	if (sweep->takes_sums && !dataset->filter && !sweep->filter)
		pass.changes = list_changes(dataset);
	if (dataset->filter)
		pass.columns |= filter_columns(dataset->filter);
	if (sweep->filter)
		pass.columns |= filter_columns(sweep->filter);
	if (pass.columns & BIT(COL_DATA_SRC))
		pass.columns |= slice_data_src_columns(dataset);
	for (size_t i = 0; i < jobs; i++)
		pass.workers[i] =
			(struct worker){ .sweep = sweep, .index = i, .input = dataset->inputs.at };

	struct error *err = parallel_for(jobs, blocks, scan_block, &pass);
	for (size_t i = 0; i < jobs; i++) {
		scanner_deinit(&pass.workers[i].scanner);
		slice_deinit(&pass.workers[i].slice);
		for (size_t stage = 0; stage < FILTERS; stage++)
			batch_deinit(&pass.workers[i].kept[stage]);
	}
	for (size_t i = 0; pass.changes && i < dataset->inputs.len; i++)
		vec_deinit(&pass.changes[i]);
	free(pass.changes);
	free(pass.workers);
	return err;
}

static struct error *widen_span(void *spans, size_t worker, struct slice *slice)
{
	struct value_range *span = (struct value_range *)spans + worker;
	for (size_t i = 0; i < slice->rows; i++) {
		uint64_t time = batch_value(slice->batch, COL_TIME, i, VALUE_UNKNOWN);
		span->first = MIN(span->first, time);
		span->last = time == VALUE_UNKNOWN ? span->last : MAX(span->last, time);
	}
	return NULL;
}

struct error *sweep_time_span(struct dataset *dataset, struct value_range *span)
{
	SCOPED(free_ptr) struct value_range *spans = xcalloc(dataset->jobs, sizeof(*spans));
	for (size_t i = 0; i < dataset->jobs; i++)
		spans[i].first = UINT64_MAX;
	TRY(sweep_run(dataset, &(struct sweep){ .columns = BIT(COL_TIME),
						.visit = widen_span,
						.context = spans }));
	*span = spans[0];
	for (size_t i = 1; i < dataset->jobs; i++)
		*span = (struct value_range){ MIN(span->first, spans[i].first),
					      MAX(span->last, spans[i].last) };
	span->first = MIN(span->first, span->last);
	return NULL;
}
