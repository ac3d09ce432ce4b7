#include "record/sources/pmu/code_maps.h"

#include "decode/binary/jit.h"
#include "decode/binary/vdso.h"

/* Puts one item before the one at `index`, or at the end. */
#define vec_insert(vec, index, ...)                                    \
	do {                                                           \
		size_t index_ = (index);                               \
		vec_reserve(vec, 1);                                   \
		memmove((vec)->at + index_ + 1, (vec)->at + index_,    \
			((vec)->len++ - index_) * sizeof(*(vec)->at)); \
		(vec)->at[index_] = (__VA_ARGS__);                     \
	} while (0)

#define vec_remove(vec, index)                                         \
	do {                                                           \
		size_t index_ = (index);                               \
		memmove((vec)->at + index_, (vec)->at + index_ + 1,    \
			(--(vec)->len - index_) * sizeof(*(vec)->at)); \
	} while (0)

struct code_range {
	uint64_t start, end, bias;
	struct binary *binary;
	enum code_kind kind;
};

struct process {
	uint64_t pid;
	u64_vec tids;		       /* sorted; it lives until the last has ended */
	VEC(struct code_range) ranges; /* a later one hides the earlier */
};

/* A coarse clock gives one time to records that come through different rings. Those then count in
 * the order of a process's life: fork, exec, mappings, samples, exit. */
#define AFTER_FORKS BIT(62)
#define AFTER_TASKS BIT(63)

struct change {
	uint64_t time, order;
	struct task task;	 /* for a mapping, only the pid */
	struct code_range range; /* empty for a task */
};

struct code_maps {
	struct binary_set *set;
	VEC(struct process) processes; /* by pid */
	VEC(struct change) changes;
	size_t applied; /* of those */
	bool sorted;
	uint64_t added, latest;
};

struct code_maps *code_maps_create(struct binary_set *set)
{
	struct code_maps *maps = xcalloc(1, sizeof(*maps));
	maps->set = set;
	return maps;
}

static void process_clear(struct process *process)
{
	vec_deinit(&process->tids);
	vec_deinit(&process->ranges);
}

void code_maps_destroy(struct code_maps *maps)
{
	if (!maps)
		return;
	vec_for_each(process, &maps->processes)
		process_clear(process);
	vec_deinit(&maps->processes);
	vec_deinit(&maps->changes);
	free(maps);
}

static void add_change(struct code_maps *maps, struct change change)
{
	vec_drop_first(&maps->changes, maps->applied);
	maps->applied = 0;
	change.order += maps->added++;
	vec_push(&maps->changes, change);
	maps->sorted = false;
}

/* No sample can fall where data has replaced code, so data is of no interest. */
void code_maps_add_mapping(struct code_maps *maps, const struct mapping *mapping)
{
	if (!(mapping->flags & MAPPING_EXEC) || mapping->flags & MAPPING_KERNEL || !mapping->size)
		return;
	struct code_range range = { mapping->start, mapping->start + mapping->size,
				    .binary = binary_set_add(maps->set, mapping),
				    .kind = CODE_IMAGE };
	if (binary_is_vdso(range.binary)) {
		/* On arm64 it has no unwind table, so only its symbols tell where functions are. */
		vdso_set_loader(range.binary);
		range.bias = mapping->start;
	} else if (!segments_bias(binary_segments(range.binary), mapping, &range.bias)) {
		range.kind = jit_may_fill(mapping) ? CODE_GENERATED : CODE_MISSING;
	}
	add_change(maps, (struct change){ mapping->time, AFTER_TASKS, .task.pid = mapping->pid,
					  .range = range });
	maps->latest = MAX(maps->latest, mapping->time);
}

void code_maps_add_task(struct code_maps *maps, const struct task *task)
{
	struct change change = { end_of(task->time, task->change == TASK_EXIT),
				 task->change == TASK_FORK ? 0 : AFTER_FORKS, .task = *task };
	change.task.comm = NULL;
	add_change(maps, change);
	maps->latest = MAX(maps->latest, task->time);
}

uint64_t code_maps_latest(const struct code_maps *maps)
{
	return maps->latest;
}

static struct process *find_process(const struct code_maps *maps, uint64_t pid)
{
	size_t count = vec_count_up_to(&maps->processes, pid);
	return count && maps->processes.at[count - 1].pid == pid ? &maps->processes.at[count - 1]
								 : NULL;
}

static struct process *intern_process(struct code_maps *maps, uint64_t pid)
{
	if (!find_process(maps, pid))
		vec_insert(&maps->processes, vec_count_up_to(&maps->processes, pid),
			   (struct process){ .pid = pid });
	return find_process(maps, pid);
}

static void map_code(struct process *process, struct code_range range)
{
	size_t kept = 0;
	vec_for_each(old, &process->ranges)
		if (old->start < range.start || old->end > range.end)
			process->ranges.at[kept++] = *old;
	process->ranges.len = kept;
	vec_push(&process->ranges, range);
}

static void start_thread(struct code_maps *maps, const struct task *task)
{
	struct process *process = intern_process(maps, task->pid);
	bool is_forked = task->change == TASK_FORK && task->pid != task->parent_pid;
	if (is_forked || task->change == TASK_EXEC)
		process_clear(process);
	const struct process *parent = is_forked ? find_process(maps, task->parent_pid) : NULL;
	if (parent)
		vec_append(&process->ranges, &parent->ranges);
	if (!u64_vec_has(&process->tids, task->tid))
		vec_insert(&process->tids, vec_count_up_to(&process->tids, task->tid), task->tid);
}

static void end_thread(struct code_maps *maps, const struct task *task)
{
	struct process *process = find_process(maps, task->pid);
	if (!process || !u64_vec_has(&process->tids, task->tid))
		return;
	vec_remove(&process->tids, vec_count_up_to(&process->tids, task->tid) - 1);
	if (process->tids.len)
		return;
	process_clear(process);
	vec_remove(&maps->processes, process - maps->processes.at);
}

void code_maps_advance(struct code_maps *maps, uint64_t time)
{
	if (!maps->sorted)
		vec_sort(&maps->changes, compare_u64_pairs);
	maps->sorted = true;
	while (maps->applied < maps->changes.len && maps->changes.at[maps->applied].time <= time) {
		const struct change *change = &maps->changes.at[maps->applied++];
		if (change->range.end)
			map_code(intern_process(maps, change->task.pid), change->range);
		else if (change->task.change == TASK_EXIT)
			end_thread(maps, &change->task);
		else
			start_thread(maps, &change->task);
	}
}

struct code_place code_maps_find(const struct code_maps *maps, uint64_t pid, uint64_t ip)
{
	const struct process *process = find_process(maps, pid);
	for (size_t i = process ? process->ranges.len : 0; i--;) {
		const struct code_range *range = &process->ranges.at[i];
		if (ip >= range->start && ip < range->end)
			return (struct code_place){ range->kind, range->binary,
						    .vaddr = ip - range->bias };
	}
	return (struct code_place){ .kind = CODE_NONE };
}

void code_maps_list(const struct code_maps *maps, u64_vec *pids)
{
	vec_for_each(process, &maps->processes)
		vec_push(pids, process->pid);
}
