#include "record/sources/pmu/sample_queue.h"

#include <linux/perf_event.h>

#include "decode/stall/stall.h"
#include "decode/unwind/unwind.h"
#include "record/core/kept_binaries.h"
#include "record/os/machine.h"
#include "record/os/proc.h"
#include "record/sources/pmu/code_maps.h"

/* Memory for so many samples stays allocated, since fresh pages cost more than unwinding. */
enum { MOST_SPARE = 4096 };

struct waiting_sample {
	uint64_t time;
	size_t event;
	uint16_t misc;
	struct buffer body;
};

struct queued_event {
	bool is_taken, is_timer, unwinds;
	struct perf_layout layout;
	bool late;	      /* its registers are */
	struct batch current; /* one sample, with its registers */
};

struct sample_queue {
	VEC(struct queued_event) events; /* as the sink numbers them */
	struct timer_sampling timer;
	const char *sysfs;
	VEC(struct waiting_sample) waiting;
	VEC(struct buffer) spare;
	uint64_t latest, time_stored;
	struct binary_set *binaries;
	u64_vec sampled_at; /* by binary ID: the last time, or 0 */
	struct code_maps *maps;
	struct stall_finder *finder; /* NULL where a timer's registers cannot be read */
	struct unwinder *unwinder;
	struct chain_cuts cuts;
	bool kernel_described;
};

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
	struct code_place place = code_maps_find(queue->maps, pid, ip);
	if (place.kind == CODE_IMAGE) {
		while (queue->sampled_at.len <= binary_id(place.binary))
			vec_push(&queue->sampled_at, 0);
		queue->sampled_at.at[binary_id(place.binary)] = time;
	}
	return place;
}

static bool needs_queue(const struct planned_event *event)
{
	return event->provenance == FROM_TIMER || event->attr.sample_type & PERF_SAMPLE_REGS_USER;
}

static void add_event(struct sample_queue *queue, const struct planned_event *planned,
		      const struct machine *machine)
{
	struct event description = planned_description(planned);
	struct queued_event event = { needs_queue(planned), planned->provenance == FROM_TIMER,
				      .layout = planned_layout(planned),
				      .late = registers_are_late(machine, &description) };
	event.unwinds = event.layout.regs_user && description.columns & BIT(COL_CHAIN);
	batch_init(&event.current, queue->events.len, description.columns | BIT(COL_REGISTERS), 1);
	vec_push(&queue->events, event);
	const struct instruction_set *set = machine_instruction_set();
	if (event.is_timer && set && set->sampled_mask)
		queue->finder = stall_finder_create(&(struct stall_options){
			set, locate, queue, .time_only = !queue->timer.finds_addresses,
			/* The kernel leaves those out, and 0 is also any
			   process outside our namespace. */
			.keeps_idle = true });
}

struct sample_queue *sample_queue_create(const struct plan *plan, struct timer_sampling timer,
					 const char *sysfs, struct sink *sink)
{
	bool needed = false;
	vec_for_each(event, &plan->events)
		needed |= needs_queue(event);
	if (!needed)
		return NULL;
	const struct machine *machine = &sink_sideband(sink)->machine;
	struct sample_queue *queue = xcalloc(1, sizeof(*queue));
	queue->timer = timer;
	queue->sysfs = sysfs;
	queue->binaries = kept_binaries_set(sink_kept_binaries(sink));
	binary_set_add_saved(queue->binaries, sink_sideband(sink));
	queue->maps = code_maps_create(queue->binaries);
	queue->unwinder = unwinder_create(machine, locate, queue);
	chain_cuts_init(&queue->cuts);
	vec_for_each(event, &plan->events)
		add_event(queue, event, machine);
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
	vec_for_each(body, &queue->spare)
		buffer_deinit(body);
	vec_deinit(&queue->spare);
	vec_for_each(event, &queue->events)
		batch_deinit(&event->current);
	vec_deinit(&queue->events);
	stall_finder_destroy(queue->finder);
	unwinder_destroy(queue->unwinder);
	chain_cuts_deinit(&queue->cuts);
	code_maps_destroy(queue->maps);
	vec_deinit(&queue->sampled_at);
	free(queue);
}

bool sample_queue_takes(const struct sample_queue *queue, size_t event)
{
	return queue && queue->events.at[event].is_taken;
}

void sample_queue_describe(const struct sample_queue *queue, size_t event,
			   struct event *description)
{
	if (!queue->events.at[event].is_timer)
		return;
	description->name = queue->timer.name;
	description->frequency = queue->timer.frequency;
	description->period = description->frequency ? 0 : description->period;
	description->columns |= queue->timer.finds_addresses ? STALL_COLUMNS
				: queue->finder		     ? STALL_TIME_COLUMNS
							     : 0;
}

static bool make_current(struct queued_event *event, const struct perf_record *record)
{
	batch_clear(&event->current);
	return perf_decode_sample(&event->layout, record, &event->current);
}

/* Most of a shallow stack's copy is padding, which is left as it is. */
static void copy_body(const struct cursor *body, const struct batch *decoded, struct buffer *out)
{
	const struct stack_copy *stack = decoded->stacks.at;
	size_t head = body->size, tail = body->size;
	if (decoded->stacks.len && stack->bytes) {
		head = stack->bytes + stack->size - body->data;
		tail = stack->bytes + stack->room - body->data;
	}
	out->len = 0;
	uint8_t *bytes = buffer_reserve(out, body->size);
	out->len = body->size;
	memcpy(bytes, body->data, head);
	memcpy(bytes + tail, body->data + tail, body->size - tail);
}

bool sample_queue_add(struct sample_queue *queue, size_t event, const struct perf_record *record)
{
	const struct batch *current = &queue->events.at[event].current;
	if (!make_current(&queue->events.at[event], record))
		return false;
	struct waiting_sample sample = { current->col[COL_TIME][0], event, .misc = record->misc };
	if (queue->spare.len)
		sample.body = queue->spare.at[--queue->spare.len];
	copy_body(&record->body, current, &sample.body);
	vec_push(&queue->waiting, sample);
	queue->latest = MAX(queue->latest, sample.time);
	return true;
}

uint64_t sample_queue_latest(const struct sample_queue *queue)
{
	return MAX(queue->latest, code_maps_latest(queue->maps));
}

/* Takes the last row back if the kernel was busy with neither a system call nor a page fault, or
 * was stepping through its copy of a probed instruction. */
static bool drop_if_trapped(const struct sample_queue *queue, struct batch *batch)
{
	size_t row = batch->rows - 1;
	const struct binary *code = code_maps_find(queue->maps, batch_value(batch, COL_PID, row, 0),
						   batch_value(batch, COL_IP, row, 0))
					    .binary;
	if (batch_value(batch, COL_ACTIVITY, row, ACTIVITY_USER) != ACTIVITY_KERNEL &&
	    !(code && str_eq(binary_path(code), "[uprobes]")))
		return false;
	batch->rows--;
	batch->frames.len = batch->rows ? batch_value(batch, COL_CHAIN, batch->rows - 1, 0) : 0;
	return true;
}

static void store_sample(struct sample_queue *queue, const struct waiting_sample *sample,
			 struct sink *sink)
{
	struct queued_event *event = &queue->events.at[sample->event];
	make_current(event, &(struct perf_record){ PERF_RECORD_SAMPLE, sample->misc,
						   cursor_make(sample->body.data, sample->body.len,
							       HOST_BIG_ENDIAN) });
	struct batch current = event->unwinds ? unwind_batch(queue->unwinder, &event->current,
							     event->late, &queue->cuts)
					      : event->current;
	struct batch *out = sink_batch(sink, sample->event);
	if (event->is_timer && queue->finder)
		stall_recover(queue->finder, &current, out);
	else
		batch_append(out, &current, 0, 1);
	if (!event->is_timer)
		return;
	queue->time_stored += event->layout.period;
	if (sink_probe_cost(sink)->has_probes && drop_if_trapped(queue, out)) {
		sink_probe_cost(sink)->left_out += event->layout.period;
		return;
	}
	/* Few samples stay in the kernel, often none, and its symbols are slow to read. */
	if (out->col[COL_MODE][out->rows - 1] == MODE_KERNEL && !queue->kernel_described) {
		proc_describe_kernel(queue->sysfs, "/proc", sink_sideband(sink));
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
		if (queue->spare.len < MOST_SPARE)
			vec_push(&queue->spare, sample->body);
		else
			buffer_deinit(&sample->body);
	}
	vec_drop_first(&queue->waiting, due);
	code_maps_advance(queue->maps, time);
	unload_idle_binaries(queue);
}

void sample_queue_add_notes(const struct sample_queue *queue, struct notes *notes)
{
	SCOPED(free_ptr) char *text = chain_cuts_explain(&queue->cuts, queue->binaries);
	if (text)
		notes_add(notes, "%s", text);
}

void sample_queue_list_processes(const struct sample_queue *queue, u64_vec *pids)
{
	code_maps_list(queue->maps, pids);
}

uint64_t sample_queue_time_stored(const struct sample_queue *queue)
{
	return queue->time_stored;
}
