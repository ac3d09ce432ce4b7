#include "record/sources/uprobe/probe_events.h"

#include <time.h>

#include "decode/arch/arch.h"
#include "record/os/machine.h"
#include "record/os/proc.h"

enum {
	/* An allocator's wrappers have small frames. */
	STACK_BYTES = 512,
	LARGEST_SAMPLE = 1024,
	/* A loss costs every block its site, and only root gets here, who may lock this much. */
	LARGEST_RING = 32 << 20,
	SMALLEST_RING = 2 << 20,
	ALL_RINGS = 256 << 20,
	MOST_LISTINGS = 8,
};

struct probed_process {
	uint64_t pid;
	fd_vec anchors;
};

void probe_events_init(struct probe_events *events, int epoll)
{
	*events = (struct probe_events){ .epoll = epoll };
	machine_online_cpus("/sys", &events->cpus);
	for (size_t kind = 0; kind < PROBE_KINDS; kind++)
		events->layouts[kind].sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID |
						    PERF_SAMPLE_TIME | PERF_SAMPLE_RAW;
	const struct instruction_set *set = machine_instruction_set();
	events->layouts[PROBES_WITH_STACK].sample_type |=
		PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	events->layouts[PROBES_WITH_STACK].regs_user = set ? set->sampled_mask : 0;
}

void probe_events_deinit(struct probe_events *events)
{
	vec_for_each(process, &events->processes)
		fd_vec_close(&process->anchors);
	task_watch_deinit(&events->watch);
	vec_deinit(&events->processes);
	vec_deinit(&events->sets);
	vec_deinit(&events->cpus);
}

static struct perf_event_attr attr_of(uint64_t event)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT,
					 .size = sizeof(struct perf_event_attr),
					 .config = event };
}

static void anchor(struct probed_process *process, struct probe_set set)
{
	for (size_t kind = 0; kind < PROBE_KINDS; kind++) {
		struct perf_event_attr attr = attr_of(set.events[kind]);
		attr.disabled = 1;
		int fd = attr.config ? kernel_event_open(&attr, (pid_t)process->pid, -1, -1) : -1;
		if (fd >= 0 && descriptors_to_spare(fd))
			vec_push(&process->anchors, fd);
		else
			close_fd(&fd);
	}
}

void probe_events_add_process(struct probe_events *events, uint64_t pid)
{
	vec_push(&events->processes, (struct probed_process){ .pid = pid });
	vec_for_each(set, &events->sets)
		anchor(vec_last(&events->processes), *set);
}

static struct probed_process *find_process(const struct probe_events *events, uint64_t pid)
{
	vec_for_each(process, &events->processes)
		if (process->pid == pid)
			return process;
	return NULL;
}

bool probe_events_has_process(const struct probe_events *events, uint64_t pid)
{
	return find_process(events, pid);
}

void probe_events_drop_if_ended(struct probe_events *events, uint64_t pid, uint64_t tid)
{
	struct probed_process *process = find_process(events, pid);
	struct proc_task task;
	if (!process ||
	    (proc_task_read(pid, &task) && (task.threads > 1 || !(task.ended || tid == pid))))
		return;
	fd_vec_close(&process->anchors);
	*process = events->processes.at[--events->processes.len];
}

/* Frees first, so that no block begins before its end can be seen. */
static void open_on_thread(struct probe_events *events, struct probe_set set, uint64_t tid)
{
	size_t size = LARGEST_RING;
	while (size > SMALLEST_RING && size * events->cpus.len > ALL_RINGS)
		size /= 2;
	for (size_t kind = 0; kind < PROBE_KINDS; kind++) {
		struct perf_event_attr attr = attr_of(set.events[kind]);
		attr.sample_period = 1;
		attr.inherit = attr.use_clockid = attr.watermark = 1;
		attr.clockid = CLOCK_MONOTONIC;
		attr.wakeup_watermark = size / 8;
		attr.sample_type = events->layouts[kind].sample_type;
		attr.sample_regs_user = events->layouts[kind].regs_user;
		attr.sample_stack_user = kind == PROBES_WITH_STACK ? STACK_BYTES : 0;
		if (attr.config)
			task_watch_add(&events->watch, attr, (pid_t)tid, &events->cpus, size,
				       events->epoll);
	}
}

/* A thread that starts meanwhile may get the events twice. */
struct error *probe_events_add_set(struct probe_events *events, struct probe_set set)
{
	SCOPED(rowmap_deinit) struct rowmap known;
	rowmap_init(&known, 1, 0);
	vec_push(&events->sets, set);
	vec_for_each(process, &events->processes)
		anchor(process, set);
	for (size_t listing = 0, before = SIZE_MAX; listing < MOST_LISTINGS && known.len != before;
	     listing++) {
		before = known.len;
		SCOPED(u64_vec_deinit) u64_vec tids = { 0 };
		vec_for_each(process, &events->processes)
			proc_list_threads(process->pid, &tids);
		vec_for_each(tid, &tids) {
			size_t count = known.len;
			if (rowmap_intern(&known, tid) == count)
				open_on_thread(events, set, *tid);
		}
	}
	if (!events->watch.is_blind)
		return NULL;
	/* With a thread left out, its frees would be missed. */
	task_watch_deinit(&events->watch);
	return error_new(ERR_USAGE, "the kernel refused the uprobes' events or their rings, or "
				    "there are too few descriptors (`ulimit -n`)");
}

struct reader {
	record_fn *receive;
	void *context;
	uint64_t latest;
};

static void take_record(void *context, const struct perf_record *record)
{
	struct reader *reader = context;
	if (record->type != PERF_RECORD_SAMPLE || record->body.size < PROBE_SAMPLE_RAW)
		return;
	reader->latest = load_u64(record->body.data + PROBE_SAMPLE_TIME, HOST_BIG_ENDIAN);
	reader->receive(reader->context, record);
}

/* The kernel tells of a loss only before that ring's next record, which may never come. */
bool probe_events_drain(struct probe_events *events, record_fn *receive, void *context,
			struct span *gap)
{
	*gap = (struct span){ UINT64_MAX, 0 };
	for (size_t i = 0; i < events->watch.cpus.len; i++) {
		struct ring *ring = &events->watch.cpus.at[i].ring;
		struct reader reader = { receive, context, .latest = 0 };
		uint64_t tail = ring->control->data_tail;
		struct error *err = ring_drain(ring, take_record, &reader);
		uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
		if (err || head - tail + LARGEST_SAMPLE > ring->size)
			*gap = (struct span){ MIN(gap->first, reader.latest), monotonic_ns() };
		error_free(err);
	}
	return gap->last;
}
