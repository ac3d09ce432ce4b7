#include "record/sources/timer/sample_queue.h"

#include <linux/perf_event.h>

#include "decode/stall/stall.h"
#include "record/core/kept_binaries.h"
#include "record/os/machine.h"
#include "record/os/proc.h"
#include "record/sources/timer/code_maps.h"

struct waiting_sample {
	uint64_t time;
	uint16_t misc;
	struct buffer body;
};

struct sample_queue {
	struct sample_queue_options options;
	VEC(struct waiting_sample) waiting;
	uint64_t latest, stored;
	struct binary_set *binaries;
	u64_vec sampled_at; /* by binary ID: the last time, or 0 */
	struct code_maps *maps;
	struct stall_finder *finder; /* NULL where no registers are sampled */
	struct batch current;	     /* one sample, with its registers */
	bool kernel_described;
};

uint64_t sample_queue_columns(const struct sample_queue_options *options)
{
	return perf_layout_columns(&options->layout) |
	       (options->finds_addresses    ? STALL_COLUMNS
		: options->layout.regs_user ? STALL_TIME_COLUMNS
					    : 0);
}

static void see_mapping(void *context, const struct mapping *mapping)
{
	struct sample_queue *queue = context;
	code_maps_add_mapping(queue->maps, mapping);
}

static void see_task(void *context, const struct task *task)
{
	struct sample_queue *queue = context;
	code_maps_add_task(queue->maps, task);
}

/* The maps have been advanced to the sample's time. */
static struct code_place locate(void *context, uint64_t pid, uint64_t time, uint64_t ip)
{
	struct sample_queue *queue = context;
	uint64_t bias = 0;
	struct binary *binary = code_maps_find(queue->maps, pid, ip, &bias);
	if (binary) {
		while (queue->sampled_at.len <= binary_id(binary))
			vec_push(&queue->sampled_at, 0);
		queue->sampled_at.at[binary_id(binary)] = time;
	}
	return (struct code_place){ binary, ip - bias };
}

struct sample_queue *sample_queue_create(const struct sample_queue_options *options,
					 struct sink *sink)
{
	struct sample_queue *queue = xcalloc(1, sizeof(*queue));
	queue->options = *options;
	queue->binaries = kept_binaries_set(sink_kept_binaries(sink));
	binary_set_add_saved(queue->binaries, sink_sideband(sink));
	queue->maps = code_maps_create(queue->binaries);
	if (options->layout.regs_user)
		queue->finder = stall_finder_create(
			&(struct stall_options){ machine_instruction_set(), locate, queue,
						 .time_only = !options->finds_addresses,
						 /* The kernel leaves those out, and 0 is also any
						    process outside our namespace. */
						 .keeps_idle = true });
	batch_init(&queue->current, options->event,
		   perf_layout_columns(&options->layout) | BIT(COL_REGISTERS), 1);
	sink_watch(sink, (struct sink_watcher){ .see_mapping = see_mapping,
						.see_task = see_task,
						.context = queue });
	return queue;
}

void sample_queue_destroy(struct sample_queue *queue)
{
	if (!queue)
		return;
	vec_for_each(sample, &queue->waiting)
		buffer_deinit(&sample->body);
	vec_deinit(&queue->waiting);
	batch_deinit(&queue->current);
	stall_finder_destroy(queue->finder);
	code_maps_destroy(queue->maps);
	vec_deinit(&queue->sampled_at);
	free(queue);
}

static bool make_current(struct sample_queue *queue, const struct perf_record *record)
{
	batch_clear(&queue->current);
	return perf_decode_sample(&queue->options.layout, record, &queue->current);
}

bool sample_queue_add(struct sample_queue *queue, const struct perf_record *record)
{
	if (!make_current(queue, record))
		return false;
	struct waiting_sample sample = { queue->current.col[COL_TIME][0], .misc = record->misc };
	buffer_put(&sample.body, record->body.data, record->body.size);
	vec_push(&queue->waiting, sample);
	queue->latest = MAX(queue->latest, sample.time);
	return true;
}

uint64_t sample_queue_latest(const struct sample_queue *queue)
{
	return MAX(queue->latest, code_maps_latest(queue->maps));
}

static void store_sample(struct sample_queue *queue, const struct waiting_sample *sample,
			 struct sink *sink)
{
	make_current(queue, &(struct perf_record){ PERF_RECORD_SAMPLE, sample->misc,
						   cursor_make(sample->body.data, sample->body.len,
							       HOST_BIG_ENDIAN) });
	struct batch *out = sink_batch(sink, queue->options.event);
	if (queue->finder)
		stall_recover(queue->finder, &queue->current, out);
	else
		batch_append(out, &queue->current, 0, 1);
	queue->stored++;
	/* Few samples stay in the kernel, often none, and its symbols are slow to read. */
	if (out->col[COL_MODE][out->rows - 1] == MODE_KERNEL && !queue->kernel_described) {
		proc_describe_kernel(queue->options.sysfs, "/proc", sink_sideband(sink));
		queue->kernel_described = true;
	}
}

/* Or a recording of all CPUs would grow with every program that has run. */
static void unload_idle_binaries(struct sample_queue *queue)
{
	const uint64_t idle_ns = UINT64_C(30) * 1000 * 1000 * 1000;
	for (size_t id = 0; id < queue->sampled_at.len; id++) {
		uint64_t *last = &queue->sampled_at.at[id];
		if (*last && *last + idle_ns < queue->latest) {
			binary_unload(binary_set_get(queue->binaries, id));
			*last = 0;
		}
	}
}

void sample_queue_store(struct sample_queue *queue, uint64_t time, struct sink *sink)
{
	vec_sort(&queue->waiting, compare_u64);
	size_t due = vec_count_up_to(&queue->waiting, time);
	for (size_t i = 0; i < due; i++) {
		struct waiting_sample *sample = &queue->waiting.at[i];
		code_maps_advance(queue->maps, sample->time);
		store_sample(queue, sample, sink);
		buffer_deinit(&sample->body);
	}
	vec_drop_first(&queue->waiting, due);
	code_maps_advance(queue->maps, time);
	unload_idle_binaries(queue);
}

void sample_queue_list_processes(const struct sample_queue *queue, u64_vec *pids)
{
	code_maps_list(queue->maps, pids);
}

uint64_t sample_queue_time_stored(const struct sample_queue *queue)
{
	return queue->stored * queue->options.layout.period;
}
