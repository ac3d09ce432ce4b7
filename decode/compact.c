#include "decode/compact.h"

#include "base/rowmap.h"
#include "decode/heap/range_name.h"
#include "decode/range/layer.h"
#include "fmt/native/tables.h"

/* The first are the program's own data, heap and stack, which are worth keeping however old. */
enum { EARLY_MAPPINGS = 1024 };

struct thread {
	const struct task *start, *end; /* NULL if they were not seen */
	uint64_t tid, named_at;
	const char *comm;
	/* The anonymous mapping that its process made just before it, which may be its stack. */
	const struct mapping *stack;
	struct process *process;
};

typedef VEC(const struct mapping *) mapping_list;

/* What a pid stands for from one fork or exec to the next. */
struct process {
	uint64_t pid;
	const struct process *parent;
	size_t inherited; /* how many of the parent's own mappings came before the fork */
	mapping_list mappings;
	const struct mapping *unclaimed; /* the next thread's `stack` */
	VEC(struct thread *) threads;	 /* the first is the leader */
	bool replaced;
};

struct replay {
	VEC(struct process *) processes;
	VEC(struct thread *) threads;
	struct rowmap by_pid, by_tid; /* 1 + the latest one's index */
	struct arena arena;
};

static struct thread *find_thread(const struct replay *replay, uint64_t tid)
{
	const uint64_t *number = rowmap_get(&replay->by_tid, &tid);
	return number ? replay->threads.at[*number - 1] : NULL;
}

static struct process *find_process(const struct replay *replay, uint64_t pid)
{
	const uint64_t *number = rowmap_get(&replay->by_pid, &pid);
	return number ? replay->processes.at[*number - 1] : NULL;
}

static struct thread *begin_thread(struct replay *replay, struct process *process, uint64_t tid)
{
	struct thread *thread = arena_alloc(&replay->arena, sizeof(*thread));
	*thread = (struct thread){ .tid = tid, .process = process };
	vec_push(&process->threads, thread);
	vec_push(&replay->threads, thread);
	*rowmap_at(&replay->by_tid, &tid) = replay->threads.len;
	return thread;
}

static struct process *begin_process(struct replay *replay, uint64_t pid)
{
	struct process *earlier = find_process(replay, pid);
	if (earlier)
		earlier->replaced = true;
	struct process *process = arena_alloc(&replay->arena, sizeof(*process));
	process->pid = pid;
	vec_push(&replay->processes, process);
	*rowmap_at(&replay->by_pid, &pid) = replay->processes.len;
	begin_thread(replay, process, pid);
	return process;
}

static struct process *process_of(struct replay *replay, uint64_t pid)
{
	return find_process(replay, pid) ?: begin_process(replay, pid);
}

static struct thread *thread_of(struct replay *replay, const struct task *task)
{
	struct process *process = process_of(replay, task->pid);
	struct thread *thread = find_thread(replay, task->tid);
	return task->tid == task->pid		      ? process->threads.at[0]
	       : thread && thread->process == process ? thread
						      : begin_thread(replay, process, task->tid);
}

static void replay_fork(struct replay *replay, const struct task *task)
{
	const struct thread *creator =
		find_thread(replay, task->parent_tid) ?: find_thread(replay, task->parent_pid);
	struct thread *thread;
	if (task->pid == task->parent_pid) {
		struct process *process = process_of(replay, task->pid);
		thread = begin_thread(replay, process, task->tid);
		thread->start = task;
		thread->stack = process->unclaimed;
		process->unclaimed = NULL;
	} else {
		const struct process *parent = find_process(replay, task->parent_pid);
		struct process *child = begin_process(replay, task->pid);
		child->parent = parent;
		child->inherited = parent ? parent->mappings.len : 0;
		thread = child->threads.at[0];
	}
	thread->comm = creator ? creator->comm : NULL;
	thread->named_at = task->time;
}

static void replay_task(struct replay *replay, const struct task *task)
{
	if (task->change == TASK_FORK && task->time)
		replay_fork(replay, task);
	else if (task->change == TASK_EXEC)
		begin_process(replay, task->pid);
	struct thread *thread = thread_of(replay, task);
	if (task->change == TASK_EXIT) {
		thread->end = task;
	} else if (task->comm && *task->comm) {
		thread->comm = task->comm;
		thread->named_at = task->time;
	}
}

static void replay_mapping(struct replay *replay, const struct mapping *mapping)
{
	struct process *process = process_of(replay, mapping->pid);
	vec_push(&process->mappings, mapping);
	if (mapping->flags & MAPPING_STACK ||
	    (mapping->flags & MAPPING_WRITE && mapping->path && str_eq(mapping->path, "//anon")))
		process->unclaimed = mapping;
}

/* A row of one table or the other. At equal times tasks come first, as in a timeline. */
struct step {
	uint64_t time, row;
};

#define IS_MAPPING BIT(63)

/* Rows from the horizon on, and the kernel's, go to `out` as they are. */
static void replay_past(struct replay *replay, const struct sideband *in, uint64_t horizon,
			struct sideband *out)
{
	SCOPED(vec_release) VEC(struct step) steps = { 0 };
	vec_for_each(task, &in->tasks) {
		if (task->time < horizon)
			vec_push(&steps, (struct step){ task->time, task - in->tasks.at });
		else
			vec_push(&out->tasks, *task);
	}
	vec_for_each(mapping, &in->mappings) {
		if (mapping->time < horizon && !(mapping->flags & MAPPING_KERNEL))
			vec_push(&steps, (struct step){ mapping->time,
							IS_MAPPING | (mapping - in->mappings.at) });
		else
			vec_push(&out->mappings, *mapping);
	}
	vec_sort(&steps, compare_u64_pairs);
	vec_for_each(step, &steps) {
		if (step->row & IS_MAPPING)
			replay_mapping(replay, &in->mappings.at[step->row & ~IS_MAPPING]);
		else
			replay_task(replay, &in->tasks.at[step->row]);
	}
}

static bool still_runs(const struct process *process)
{
	vec_for_each(thread, &process->threads)
		if (!(*thread)->end)
			return !process->replaced;
	return false;
}

/* With those that it inherited, oldest first. Each range's time is its place, counted from 1. */
static void layer_mappings(const struct process *process, struct layer *layer)
{
	SCOPED(vec_release) mapping_list all = { 0 };
	for (size_t count = process->mappings.len; process;
	     count = process->inherited, process = process->parent)
		while (count--)
			vec_push(&all, process->mappings.at[count]);
	while (all.len) {
		const struct mapping *mapping = all.at[--all.len];
		vec_push(&layer->ranges,
			 (struct layer_range){ layer->ranges.len + 1, mapping->start,
					       end_of(mapping->start, mapping->size), mapping });
	}
	layer_index(layer);
}

static void keep(struct rowmap *kept, const struct mapping *mapping)
{
	if (mapping)
		*rowmap_at(kept, &(uint64_t){ (uintptr_t)mapping }) = true;
}

static uint64_t *is_kept(const struct rowmap *kept, const struct mapping *mapping)
{
	uint64_t *mark = rowmap_get(kept, &(uint64_t){ (uintptr_t)mapping });
	return mark && *mark ? mark : NULL;
}

/* Saves those that still show somewhere, and running threads' stacks. Marks them in `kept`. */
static bool save_mappings(const struct process *process, struct rowmap *kept, struct sideband *out)
{
	SCOPED(layer_deinit) struct layer layer = { 0 };
	layer_mappings(process, &layer);
	vec_for_each(edge, &layer.edges)
		keep(kept, layer_find(&layer, UINT64_MAX, *edge, &EXTENT_ALL));
	vec_for_each(thread, &process->threads)
		keep(kept, (*thread)->end ? NULL : (*thread)->stack);

	size_t excess = kept->len - MIN(kept->len, COMPACT_MOST_MAPPINGS);
	vec_for_each(range, &layer.ranges) {
		struct mapping mapping = *(const struct mapping *)range->value;
		uint64_t *mark = is_kept(kept, range->value);
		if (mark && excess && range->time > EARLY_MAPPINGS && mapping.time &&
		    !(mapping.flags & MAPPING_EXEC)) {
			*mark = false;
			excess--;
		} else if (mark) {
			/* Only the process that declared a stack has a thread on it. */
			if (mapping.pid != process->pid)
				mapping.flags &= ~(uint64_t)MAPPING_STACK;
			mapping.pid = process->pid;
			vec_push(&out->mappings, mapping);
		}
	}
	return kept->len <= COMPACT_MOST_MAPPINGS;
}

/* An ended thread stays with its stack, or that would seem to wait for the next one. */
static void save_threads(const struct process *process, const struct rowmap *kept,
			 struct sideband *out)
{
	/* Or a timeline would take it for the next process with its pid. */
	if (!kept->len)
		vec_push(&out->tasks,
			 (struct task){ 0, TASK_EXEC, process->pid, process->pid, .comm = "" });
	vec_for_each(item, &process->threads) {
		const struct thread *thread = *item;
		bool named = !thread->end || item == process->threads.at;
		if (!named && !is_kept(kept, thread->stack))
			continue;
		if (thread->start)
			vec_push(&out->tasks, *thread->start);
		if (named)
			vec_push(&out->tasks,
				 (struct task){ thread->named_at, TASK_NAME, process->pid,
						thread->tid, .comm = thread->comm });
		if (thread->end)
			vec_push(&out->tasks, *thread->end);
	}
}

static struct heap *heap_before(const struct sideband *in, uint64_t horizon, struct sideband *out)
{
	struct heap *heap = heap_create(in);
	vec_for_each(row, &in->allocations) {
		if (row->time < horizon)
			heap_add(heap, row, 1);
		else
			vec_push(&out->allocations, *row);
	}
	heap_index(heap, 1);
	return heap;
}

/* A stack comes before its first allocation, so one that none has named yet stays too. */
static void save_stacks(const struct sideband *in, struct sideband *out)
{
	SCOPED(rowmap_deinit) struct rowmap needed;
	rowmap_init(&needed, 1, 1);
	vec_for_each(row, &in->allocations)
		rowmap_at(&needed, &row->stack);
	vec_for_each(row, &out->allocations)
		*rowmap_at(&needed, &row->stack) = true;
	vec_for_each(frame, &in->stack_frames) {
		const uint64_t *is_needed = rowmap_get(&needed, &frame->stack);
		if (!is_needed || *is_needed)
			vec_push(&out->stack_frames, *frame);
	}
}

static bool save_state(const struct sideband *in, uint64_t horizon, struct sideband *out)
{
	struct replay replay = { 0 };
	rowmap_init(&replay.by_pid, 1, 1);
	rowmap_init(&replay.by_tid, 1, 1);
	replay_past(&replay, in, horizon, out);
	struct heap *heap = heap_before(in, horizon, out);
	struct range_names *names = range_names_create(heap, NULL);
	vec_for_each(row, &in->range_names)
		if (row->time >= horizon)
			vec_push(&out->range_names, *row);
	bool whole = true;
	vec_for_each(item, &replay.processes) {
		if (!still_runs(*item))
			continue;
		SCOPED(rowmap_deinit) struct rowmap kept;
		rowmap_init(&kept, 1, 1);
		whole &= save_mappings(*item, &kept, out);
		save_threads(*item, &kept, out);
		heap_save_state(heap, (*item)->pid, horizon - 1, out);
		if (names)
			range_names_save_state(names, (*item)->pid, horizon - 1, out);
	}
	save_stacks(in, out);

	range_names_destroy(names);
	heap_destroy(heap);
	vec_for_each(item, &replay.processes) {
		vec_deinit(&(*item)->mappings);
		vec_deinit(&(*item)->threads);
	}
	vec_deinit(&replay.processes);
	vec_deinit(&replay.threads);
	rowmap_deinit(&replay.by_pid);
	rowmap_deinit(&replay.by_tid);
	arena_deinit(&replay.arena);
	return whole;
}

static void copy_strings(struct sideband *sideband, const struct stored_table *table)
{
	size_t count;
	char *rows = (char *)stored_table_rows(table, sideband, &count);
	for (size_t id = 0; id < table->field_count; id++) {
		for (size_t row = 0; table->fields[id].is_string && row < count; row++) {
			const char **text =
				(void *)(rows + row * table->row_size + table->fields[id].offset);
			*text = sideband_keep(sideband, *text ?: "");
		}
	}
}

#define SWAP(member)                                     \
	do {                                             \
		__auto_type swapped_ = sideband->member; \
		sideband->member = other.member;         \
		other.member = swapped_;                 \
	} while (0)

bool sideband_compact(struct sideband *sideband, uint64_t horizon)
{
	if (!horizon)
		return true;
	SCOPED(sideband_deinit) struct sideband other = { 0 };
	bool whole = save_state(sideband, horizon, &other);
	vec_for_each(loss, &sideband->losses)
		if (loss->time >= horizon || !loss->time)
			vec_push(&other.losses, *loss);
	SWAP(tasks);
	SWAP(mappings);
	SWAP(allocations);
	SWAP(stack_frames);
	SWAP(range_names);
	SWAP(losses);
	SWAP(strings);
	for (size_t i = 0; i < stored_table_count; i++)
		copy_strings(sideband, &stored_tables[i]);
	return whole;
}
