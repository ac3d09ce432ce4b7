#include "report/query/sweep.h"

#include "base/cli/progress.h"
#include "base/file.h"
#include "base/parallel.h"

enum {
	FILTERS = 2,	   /* the dataset's and the sweep's */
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

struct worker {
	const struct sweep *sweep;
	struct queue *queue; /* NULL unless the sweep prints */
	size_t index, block;
	const struct input *input;
	uint64_t first_block; /* of `input`, counted over all inputs */
	struct scanner scanner;
	struct slice slice;
	struct batch kept[FILTERS];
	struct buffer text;
	char gap[64]; /* to the next one's cache lines */
};

struct pass {
	struct dataset *dataset;
	uint64_t columns;
	bool may_sum;
	struct worker *workers;
	struct progress *progress;
};

/* Writes the worker's text if its turn has come, or with `wait`, once it has. */
static struct error *write_in_turn(struct worker *worker, bool wait)
{
	struct queue *queue = worker->queue;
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
	struct queue *queue = worker->queue;
	err = error_first(err, write_in_turn(worker, true));
	pthread_mutex_lock(&queue->lock);
	queue->failed |= err != NULL;
	queue->turn++;
	pthread_cond_broadcast(&queue->turned);
	pthread_mutex_unlock(&queue->lock);
	return err;
}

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
	const struct sweep *sweep = worker->sweep;
	if (!worker->queue)
		return sweep->visit(sweep->context, worker->index, &worker->slice);
	sweep->print(sweep->context, worker->index, &worker->slice, &worker->text);
	return worker->text.len < FLUSH_BYTES
		       ? NULL
		       : write_in_turn(worker, worker->text.len >= MOST_HELD_BYTES);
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
	const struct trace *trace = worker->input->trace;
	worker->block = block;
	worker->scanner.changes = pass->may_sum && trace->format->sums
					  ? dataset_changes(pass->dataset, worker->input)
					  : NULL;
	struct error *err = scanner_scan(&worker->scanner, trace, block - worker->first_block,
					 pass->columns, receive, worker);
	return worker->queue ? end_turn(worker, err) : err;
}

static uint64_t columns_of(const struct dataset *dataset, const struct sweep *sweep)
{
	uint64_t columns = sweep->columns;
	if (dataset->filter)
		columns |= filter_columns(dataset->filter);
	if (sweep->filter)
		columns |= filter_columns(sweep->filter);
	return columns & BIT(COL_DATA_SRC) ? columns | slice_data_src_columns(dataset) : columns;
}

/* Text for anything but a file may reach the terminal, where a bar would get in its way. */
static bool may_show_progress(const struct queue *queue)
{
	struct stat status;
	return !queue || (fstat(queue->fd, &status) == 0 && S_ISREG(status.st_mode));
}

static struct error *run(struct dataset *dataset, const struct sweep *sweep, struct queue *queue)
{
	size_t jobs = queue ? MIN(dataset->jobs, MOST_PRINTERS) : dataset->jobs, blocks = 0;
	vec_for_each(input, &dataset->inputs)
		blocks += input->trace->block_count;
	SCOPED(progress_end)
	struct progress progress = { .label = may_show_progress(queue) ? "Reading samples" : NULL,
				     .total = blocks };
	SCOPED(free_ptr) struct worker *workers = xcalloc(jobs, sizeof(*workers));
	for (size_t i = 0; i < jobs; i++)
		workers[i] = (struct worker){
			.sweep = sweep, .queue = queue, .index = i, .input = dataset->inputs.at
		};
	struct pass pass = { .dataset = dataset,
			     .columns = columns_of(dataset, sweep),
			     .may_sum = sweep->takes_sums && !dataset->filter && !sweep->filter,
			     .workers = workers,
			     .progress = &progress };
	struct error *err = parallel_for(jobs, blocks, scan_block, &pass);
	for (struct worker *worker = workers; worker < workers + jobs; worker++) {
		scanner_deinit(&worker->scanner);
		slice_deinit(&worker->slice);
		for (size_t stage = 0; stage < FILTERS; stage++)
			batch_deinit(&worker->kept[stage]);
		buffer_deinit(&worker->text);
	}
	return err;
}

struct error *sweep_run(struct dataset *dataset, const struct sweep *sweep)
{
	return run(dataset, sweep, NULL);
}

struct error *sweep_print(struct dataset *dataset, const struct sweep *sweep, int fd)
{
	struct queue queue = { fd, PTHREAD_MUTEX_INITIALIZER, .turned = PTHREAD_COND_INITIALIZER };
	return run(dataset, sweep, &queue);
}

static struct error *widen_times(void *context UNUSED, size_t worker UNUSED, struct slice *slice)
{
	uint64_t first = UINT64_MAX, last = 0;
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
	return NULL;
}

struct error *sweep_find_times(struct dataset *dataset)
{
	vec_for_each(input, &dataset->inputs)
		input->times = (struct value_range){ .first = UINT64_MAX };
	const struct filter *filter = dataset->filter;
	dataset->filter = NULL;
	struct error *err = sweep_run(
		dataset, &(struct sweep){ .columns = BIT(COL_TIME), .visit = widen_times });
	dataset->filter = filter;
	return err;
}
