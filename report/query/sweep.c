#include "report/query/sweep.h"

#include "base/cli/progress.h"
#include "base/file.h"
#include "base/parallel.h"
#include "report/dataset/presum.h"
#include "report/query/totals.h"

enum {
	MOST_PRINTERS = 8, /* more would only wait for their turn to write */
	FLUSH_BYTES = 1 << 18,
	MOST_HELD_BYTES = 1 << 24, /* by a worker whose turn has not come */
};

/* Keeps the blocks' texts in order. Blocks are handed out in order too, so the one whose turn it is
 * never waits. */
struct queue {
	int fd;
	pthread_mutex_t lock;
	pthread_cond_t turned;
	size_t turn;
	bool failed; /* an earlier block did, so no more is written */
};

struct pass {
	struct dataset *dataset;
	const struct filter *filter; /* before each sweep's own; may be NULL */
	const struct sweep *sweeps;
	size_t count;
	struct queue *queue; /* NULL unless the sweep prints */
	size_t step;	     /* it reads one block in so many; 0 is 1 */
	uint64_t columns;
	bool may_sum, finds_times;
	struct worker *workers;
	struct progress *progress;
};

struct worker {
	const struct pass *pass;
	size_t index, block;
	const struct input *input;
	uint64_t first_block; /* of `input`, counted over all inputs */
	struct scanner scanner;
	struct presum presum;
	struct slice slice;
	struct batch kept, kept_by_sweep;
	struct buffer text;
	char gap[64]; /* to the next one's cache lines */
};

/* Writes the worker's text if its turn has come, or with `wait`, once it has. */
static struct error *write_in_turn(struct worker *worker, bool wait)
{
	struct queue *queue = worker->pass->queue;
	pthread_mutex_lock(&queue->lock);
	while (wait && queue->turn != worker->block)
		pthread_cond_wait(&queue->turned, &queue->lock);
	bool in_turn = queue->turn == worker->block, failed = queue->failed;
	pthread_mutex_unlock(&queue->lock);
	if (!in_turn)
		return NULL;
	size_t size = worker->text.len;
	worker->text.len = 0;
	return failed ? NULL : file_write(queue->fd, worker->text.data, size);
}

static struct error *end_turn(struct worker *worker, struct error *err)
{
	struct queue *queue = worker->pass->queue;
	err = error_first(err, write_in_turn(worker, true));
	pthread_mutex_lock(&queue->lock);
	queue->failed |= err != NULL;
	queue->turn++;
	pthread_cond_broadcast(&queue->turned);
	pthread_mutex_unlock(&queue->lock);
	return err;
}

/* Moves the slice to those of its samples that pass, if any do. The filter may be NULL. */
static bool narrow(struct worker *worker, const struct filter *filter, struct batch *kept)
{
	if (!filter)
		return true;
	filter_apply(filter, &worker->slice, kept);
	if (kept->rows)
		slice_move(&worker->slice, worker->input, kept);
	return kept->rows;
}

static struct error *serve(struct worker *worker, const struct sweep *sweep)
{
	if (!narrow(worker, sweep->filter, &worker->kept_by_sweep))
		return NULL;
	if (!worker->pass->queue)
		return sweep->visit(sweep->context, worker->index, &worker->slice);
	sweep->print(sweep->context, worker->index, &worker->slice, &worker->text);
	return worker->text.len < FLUSH_BYTES
		       ? NULL
		       : write_in_turn(worker, worker->text.len >= MOST_HELD_BYTES);
}

/* Leaves the slice as it was. */
static struct error *serve_all(struct worker *worker, bool unfiltered)
{
	const struct pass *pass = worker->pass;
	const struct batch *shared = worker->slice.batch;
	for (size_t i = 0; i < pass->count; i++) {
		if (pass->sweeps[i].unfiltered == unfiltered)
			TRY(serve(worker, &pass->sweeps[i]));
		if (worker->slice.batch != shared)
			slice_move(&worker->slice, worker->input, shared);
	}
	return NULL;
}

static void widen_times(struct slice *slice)
{
	uint64_t first = UINT64_MAX, last = 0;
	if (slice_is_rerun(slice))
		return;
	for (size_t i = 0; i < slice->rows; i++) {
		uint64_t time = batch_value(slice->batch, COL_TIME, i, VALUE_UNKNOWN);
		first = MIN(first, time);
		last = time == VALUE_UNKNOWN ? last : MAX(last, time);
	}
	struct dataset *dataset = slice->dataset;
	struct value_range *times = &dataset->inputs.at[dataset_index(dataset, slice->input)].times;
	pthread_mutex_lock(&dataset->lock);
	*times = (struct value_range){ MIN(times->first, first), MAX(times->last, last) };
	pthread_mutex_unlock(&dataset->lock);
}

/* What was there before the recording has no time, or next to none. */
static uint64_t earlier(uint64_t start, uint64_t time)
{
	enum { SOONEST_NS = 1000 * 1000 };
	return time >= SOONEST_NS ? MIN(start, time) : start;
}

/* The command's exec, or the moment of attaching; failing those, the first sign of life. */
static uint64_t find_start(const struct input *input)
{
	const struct sideband *sideband = &input->trace->sideband;
	vec_for_each(window, &sideband->windows)
		if (window->origin && window->origin <= input->times.first)
			return window->origin;
	uint64_t start = earlier(input->times.first, sideband->machine.attached);
	vec_for_each(task, &sideband->tasks)
		start = earlier(start, task->time);
	vec_for_each(mapping, &sideband->mappings)
		start = earlier(start, mapping->time);
	return start;
}

static struct error *receive(void *context, const struct batch *batch)
{
	struct worker *worker = context;
	slice_move(&worker->slice, worker->input, batch);
	if (worker->pass->finds_times)
		widen_times(&worker->slice);
	TRY(serve_all(worker, true));
	return narrow(worker, worker->pass->filter, &worker->kept) ? serve_all(worker, false)
								   : NULL;
}

static struct error *receive_to_sum(void *context, const struct batch *batch)
{
	return batch->counts ? receive(context, batch)
			     : presum_add(&((struct worker *)context)->presum, batch);
}

static struct error *flush_sums(void *context, size_t thread UNUSED, size_t index)
{
	struct worker *worker = &((const struct pass *)context)->workers[index];
	TRY(scanner_flush(&worker->scanner, receive, worker));
	return presum_flush(&worker->presum);
}

static size_t count_blocks(const struct pass *pass, const struct input *input)
{
	return pass->sweeps->of_totals ? 1 : input->trace->block_count;
}

/* Each worker is handed blocks in ascending order. */
static struct error *scan_block(void *context, size_t index, size_t block)
{
	const struct pass *pass = context;
	struct worker *worker = &pass->workers[index];
	block = block * pass->step + pass->step / 2;
	if (!worker->slice.dataset)
		slice_init(&worker->slice, pass->dataset);
	while (block - worker->first_block >= count_blocks(pass, worker->input)) {
		TRY(flush_sums(context, index, index));
		worker->first_block += count_blocks(pass, worker->input++);
	}
	progress_add(pass->progress, 1);
	const struct trace *trace = worker->input->trace;
	if (pass->sweeps->of_totals)
		return totals_scan(trace, receive, worker);
	worker->block = block;
	worker->presum.changes =
		pass->may_sum ? dataset_changes(pass->dataset, worker->input) : NULL;
	worker->scanner.changes = worker->presum.changes;
	struct error *err =
		scanner_scan(&worker->scanner, trace, block - worker->first_block, pass->columns,
			     pass->may_sum ? receive_to_sum : receive, worker);
	return pass->queue ? end_turn(worker, err) : err;
}

static void find_needs(struct pass *pass)
{
	pass->columns = pass->filter ? filter_columns(pass->filter) : 0;
	pass->may_sum = !pass->filter;
	for (const struct sweep *sweep = pass->sweeps; sweep < pass->sweeps + pass->count;
	     sweep++) {
		pass->columns |=
			sweep->columns | (sweep->filter ? filter_columns(sweep->filter) : 0);
		pass->may_sum &= sweep->takes_sums && !sweep->filter;
		pass->finds_times |= sweep->finds_times && !pass->dataset->has_times;
	}
	pass->columns |= pass->finds_times ? BIT(COL_TIME) : 0;
	pass->may_sum &= !pass->finds_times;
	if (pass->columns & BIT(COL_DATA_SRC))
		pass->columns |= slice_data_src_columns(pass->dataset);
}

/* Text for anything but a file may reach the terminal, where a bar would get in its way. */
static bool may_show_progress(const struct queue *queue)
{
	struct stat status;
	return !queue || (fstat(queue->fd, &status) == 0 && S_ISREG(status.st_mode));
}

static struct error *run(struct pass pass)
{
	struct dataset *dataset = pass.dataset;
	size_t jobs = pass.queue ? MIN(dataset->jobs, MOST_PRINTERS) : dataset->jobs, blocks = 0;
	if (pass.sweeps->in_order)
		jobs = 1;
	vec_for_each(input, &dataset->inputs)
		blocks += count_blocks(&pass, input);
	pass.step = MAX(MIN(pass.step, blocks), 1);
	blocks /= pass.step;
	SCOPED(progress_end)
	struct progress progress = { .label = may_show_progress(pass.queue) ? "Reading samples"
									    : NULL,
				     .total = blocks };
	SCOPED(free_ptr) struct worker *workers = xcalloc(jobs, sizeof(*workers));
	for (size_t i = 0; i < jobs; i++)
		workers[i] =
			(struct worker){ .pass = &pass,
					 .index = i,
					 .input = dataset->inputs.at,
					 .presum = { .receive = receive, .context = &workers[i] } };
	pass.workers = workers;
	pass.progress = &progress;
	find_needs(&pass);
	for (size_t i = 0; pass.finds_times && i < dataset->inputs.len; i++)
		dataset->inputs.at[i].times = (struct value_range){ .first = UINT64_MAX };
	struct error *err = parallel_for(jobs, blocks, scan_block, &pass);
	if (pass.may_sum && !err)
		err = parallel_for(blocks > 1 ? jobs : 1, jobs, flush_sums, &pass);
	if (pass.finds_times && !err) {
		vec_for_each(input, &dataset->inputs)
			input->start = find_start(input);
		dataset->has_times = true;
	}
	for (struct worker *worker = workers; worker < workers + jobs; worker++) {
		scanner_deinit(&worker->scanner);
		presum_deinit(&worker->presum);
		slice_deinit(&worker->slice);
		batch_deinit(&worker->kept);
		batch_deinit(&worker->kept_by_sweep);
		buffer_deinit(&worker->text);
	}
	return err;
}

struct error *sweep_run(struct dataset *dataset, const struct sweep *sweeps, size_t count)
{
	return run((struct pass){ dataset, dataset->filter, sweeps, .count = count });
}

struct error *sweep_some(struct dataset *dataset, const struct sweep *sweep, uint64_t bytes)
{
	uint64_t all = 0;
	vec_for_each(input, &dataset->inputs)
		all += input->trace->bytes;
	return run((struct pass){ dataset, dataset->filter, sweep, 1, .step = all / bytes });
}

struct error *sweep_print(struct dataset *dataset, const struct sweep *sweep, int fd)
{
	struct queue queue = { fd, PTHREAD_MUTEX_INITIALIZER, .turned = PTHREAD_COND_INITIALIZER };
	return run((struct pass){ dataset, dataset->filter, sweep, 1, .queue = &queue });
}

struct error *sweep_find_times(struct dataset *dataset)
{
	return dataset->has_times ? NULL
				  : run((struct pass){ dataset, .sweeps = &(struct sweep){ 0 },
						       .finds_times = true });
}
