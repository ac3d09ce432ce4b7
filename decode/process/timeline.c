#include "decode/process/timeline.h"

#include "decode/binary/jit.h"
#include "decode/binary/kernel.h"
#include "decode/binary/vdso.h"
#include "decode/process/managed_heap.h"
#include "decode/process/moved_text.h"
#include "decode/range/history.h"

enum { MOST_EARLY_IMAGES = 512 };

/* One of the first binaries of a process, and the one before it. */
struct early_image {
	const struct placement *placement;
	const struct early_image *previous;
	size_t count;
};

/* What a pid stands for from one fork or exec to the next. */
struct process {
	struct space space;
	VEC(struct placement *) placements; /* its own, while the timeline is built */
	const struct process *parent;
	struct jit_process jit;
	bool makes_code;
	struct binary *jit_map;
	/* The last of its first binaries, and the last of those that cannot be unloaded. */
	const struct early_image *early, *lasting;
	bool is_loading; /* the dynamic linker has not got to the C library yet */
};

struct timeline {
	const struct sideband *sideband;
	struct binary_set *binaries;
	struct history processes; /* by pid */
	struct history names;	  /* by tid */
	VEC(struct process *) all_processes;
	struct space kernel;
	struct placement unmapped_kernel; /* has no binary if the trace maps the kernel */
	struct binary *cut_marker;
	struct arena arena;
	/* Old recorders give a time only to forks and exits, so these cannot order the rest. */
	bool untimed;
};

/* A row of the side-band. At equal times tasks come first: an exec precedes what it maps. */
struct step {
	uint64_t time;
	bool is_mapping;
	size_t row;
	/* Its address. A module's size includes data that lies elsewhere, so it may seem to cover
	 * the next one's code, which must then go on top. */
	uint64_t module;
};

static int compare_steps(const void *left, const void *right)
{
	const struct step *a = left, *b = right;
	if (a->time != b->time)
		return COMPARE(a->time, b->time);
	if (a->is_mapping != b->is_mapping)
		return a->is_mapping - b->is_mapping;
	return a->module != b->module ? COMPARE(a->module, b->module) : COMPARE(a->row, b->row);
}

static uint64_t known_time(uint64_t time)
{
	return time == VALUE_UNKNOWN ? 0 : time;
}

static struct process *current_process(const struct timeline *timeline, uint64_t pid)
{
	return (struct process *)history_find(&timeline->processes, pid, UINT64_MAX, NULL);
}

static struct process *begin_process(struct timeline *timeline, uint64_t pid, uint64_t time)
{
	struct process *process = arena_alloc(&timeline->arena, sizeof(*process));
	process->jit = (struct jit_process){ .pid = pid, .is_new = time != 0 };
	vec_push(&timeline->all_processes, process);
	history_add(&timeline->processes, pid, time, process);
	return process;
}

static void add_code(struct process *process, struct span code)
{
	struct span *all = &process->jit.code;
	*all = process->makes_code
		       ? (struct span){ MIN(all->first, code.first), MAX(all->last, code.last) }
		       : code;
	process->makes_code = true;
}

static void apply_fork(struct timeline *timeline, const struct task *task, uint64_t time)
{
	/* A fork at time 0 only introduces a task that was already running. Whatever it had from
	 * its parent it may long since have replaced. */
	bool seen = time != 0, overrides = seen && !timeline->untimed;
	if (overrides || !history_find(&timeline->names, task->tid, time, NULL))
		history_add(&timeline->names, task->tid, time,
			    timeline_comm(timeline, task->parent_pid, task->parent_tid, time));

	if (!seen || task->pid == task->parent_pid)
		return;
	const struct process *parent = current_process(timeline, task->parent_pid);
	const struct space *inherited = parent ? &parent->space : NULL;
	struct process *child = timeline->untimed ? current_process(timeline, task->pid) : NULL;
	if (child) {
		space_adopt(&child->space, inherited);
		return;
	}
	child = begin_process(timeline, task->pid, time);
	space_inherit(&child->space, inherited, time);
	child->parent = parent;
	child->early = child->lasting = parent ? parent->lasting : NULL;
	if (parent && parent->makes_code)
		add_code(child, parent->jit.code);
}

/* An exit changes nothing: samples of a dying task still come after it. */
static void apply_task(struct timeline *timeline, const struct task *task, uint64_t time)
{
	if (task->change == TASK_FORK)
		apply_fork(timeline, task, time);
	else if (task->change == TASK_EXEC)
		begin_process(timeline, task->pid, time);
	if (task->change != TASK_EXIT && task->comm && *task->comm)
		history_add(&timeline->names, task->tid, time, task->comm);
}

static void apply_kernel_mapping(struct timeline *timeline, const struct placement *placement,
				 struct layer_range range, bool is_module)
{
	/* Its variables follow its code. No kernel is larger than this. */
	enum { MAX_KERNEL_BYTES = 256 << 20 };
	/* Old versions of perf start the kernel at 0, and give its address as the offset. */
	if (!range.start)
		range.start = placement->mapping->offset;
	if (!range.start || range.start >= range.end)
		return;
	vec_push(&timeline->kernel.layers[LAYER_MAPPINGS].ranges, range);
	range.end = end_of(range.start, MAX_KERNEL_BYTES);
	if (!is_module && placement->bias)
		vec_push(&timeline->kernel.layers[LAYER_IMAGES].ranges, range);
}

/* The program comes first. It stays, and so does all that its dynamic linker loads before the C
 * library, without which nothing can call dlopen(). */
static void add_early_image(struct timeline *timeline, struct process *process,
			    const struct placement *placement)
{
	const char *name = path_base(binary_path(placement->binary));
	size_t count = process->early ? process->early->count : 0;
	if (count == 1 && process->jit.is_new && !process->parent)
		process->is_loading = str_starts(name, "ld-") || str_starts(name, "ld64.so");
	if (count && (!process->is_loading || count == MOST_EARLY_IMAGES))
		return;
	struct early_image *image = arena_alloc(&timeline->arena, sizeof(*image));
	*image = (struct early_image){ placement, process->early, count + 1 };
	process->early = image;
	bool is_libc = str_starts(name, "libc.so") || str_starts(name, "libc-2.");
	if (count ? is_libc : !strstr(name, ".so") && !process->parent)
		process->lasting = image;
	process->is_loading &= !is_libc;
}

static const struct segments *segments_of(void *set, const struct mapping *file)
{
	struct mapping as_code = *file;
	as_code.flags |= MAPPING_EXEC;
	return binary_segments(binary_set_add(set, &as_code));
}

static bool find_moved_text(const struct timeline *timeline, const struct process *process,
			    const struct mapping *copy, struct mapping *text)
{
	for (const struct early_image *image = process->lasting; image; image = image->previous) {
		const struct placement *file = image->placement;
		if (copy->start < end_of(file->mapping->start, file->mapping->size) &&
		    file->mapping->start < end_of(copy->start, copy->size))
			return moved_text_over(copy, file->mapping, binary_segments(file->binary),
					       file->bias, text);
	}
	/* What a process had when the recorder attached is listed without a time. */
	const struct sideband *sideband = timeline->sideband;
	return !known_time(copy->time) &&
	       moved_text_in_listing(sideband->mappings.at, sideband->mappings.len,
				     copy - sideband->mappings.at, segments_of, timeline->binaries,
				     text);
}

static void apply_image(struct space *space, const struct placement *placement, uint64_t time)
{
	const struct segments *segments = binary_segments(placement->binary);
	uint64_t start = segments->start + placement->bias;
	vec_push(&space->layers[LAYER_IMAGES].ranges,
		 (struct layer_range){ time, start, end_of(start, segments->end - segments->start),
				       placement });
}

/* Lays a binary's code over a mapping, if that is a copy of it. */
static void apply_moved_text(struct timeline *timeline, struct process *process,
			     const struct placement *copy, uint64_t time)
{
	struct mapping text;
	if (!find_moved_text(timeline, process, copy->mapping, &text))
		return;
	struct placement *moved = arena_alloc(&timeline->arena, sizeof(*moved));
	*moved = (struct placement){
		memcpy(arena_alloc(&timeline->arena, sizeof(text)), &text, sizeof(text)),
		binary_set_add(timeline->binaries, &text), .order = copy->order
	};
	moved->is_image = segments_bias(binary_segments(moved->binary), &text, &moved->bias);
	if (!moved->is_image)
		return;
	vec_push(&process->space.layers[LAYER_MAPPINGS].ranges,
		 (struct layer_range){ time, text.start, end_of(text.start, text.size), moved });
	apply_image(&process->space, moved, time);
	if (!process->early)
		add_early_image(timeline, process, moved);
}

static void apply_mapping(struct timeline *timeline, struct binary_set *set, struct kernel *kernel,
			  struct placement *placement, uint64_t time)
{
	const struct mapping *mapping = placement->mapping;
	struct layer_range range = { time, mapping->start, end_of(mapping->start, mapping->size),
				     placement };
	if (mapping->flags & MAPPING_KERNEL) {
		placement->binary = kernel_add(kernel, mapping, &placement->bias);
		apply_kernel_mapping(timeline, placement, range, mapping != kernel_mapping(kernel));
		return;
	}
	placement->binary = binary_set_add(set, mapping);
	struct process *process = current_process(timeline, mapping->pid)
					  ?: begin_process(timeline, mapping->pid, time);
	struct space *space = &process->space;
	vec_push(&process->placements, placement);
	vec_push(&space->layers[LAYER_MAPPINGS].ranges, range);
	if (jit_may_fill(mapping) && range.start < range.end)
		add_code(process, (struct span){ range.start, range.end - 1 });
	if (binary_is_vdso(placement->binary)) {
		placement->bias = mapping->start;
		vdso_set_loader(placement->binary);
	}

	const struct segments *segments = binary_segments(placement->binary);
	placement->is_image = segments_bias(segments, mapping, &placement->bias);
	if (placement->is_image) {
		apply_image(space, placement, time);
		add_early_image(timeline, process, placement);
	} else if (mapping->flags & MAPPING_EXEC && !binary_is_vdso(placement->binary)) {
		apply_moved_text(timeline, process, placement, time);
	}
}

/* A pid has one map, and the last process to make code under that pid has written it. */
static void add_jit_maps(struct timeline *timeline, struct binary_set *set)
{
	SCOPED(rowmap_deinit) struct rowmap taken;
	rowmap_init(&taken, 1, 0);
	for (size_t i = timeline->all_processes.len; i--;) {
		struct process *process = timeline->all_processes.at[i];
		size_t count = taken.len;
		if (process->makes_code && rowmap_intern(&taken, &process->jit.pid) == count)
			process->jit_map = jit_add(set, &process->jit);
	}
}

static void add_unmapped_kernel(struct timeline *timeline, struct kernel *kernel)
{
	static const struct mapping nowhere = { .flags = MAPPING_KERNEL,
						.path = "[kernel.kallsyms]" };
	struct placement *placement = &timeline->unmapped_kernel;
	/* Under kernel.kptr_restrict perf writes a mapping without addresses. */
	const struct mapping *mapping = kernel_mapping(kernel);
	if (mapping && (mapping->start || mapping->offset))
		return;
	placement->mapping = &nowhere;
	placement->binary = kernel_add(kernel, &nowhere, &placement->bias);
}

struct timeline *timeline_create(const struct sideband *sideband, struct binary_set *set)
{
	struct timeline *timeline = xcalloc(1, sizeof(*timeline));
	timeline->sideband = sideband;
	timeline->binaries = set;
	history_init(&timeline->processes);
	history_init(&timeline->names);
	binary_set_add_saved(set, sideband);
	struct kernel *kernel = kernel_create(set, sideband);

	VEC(struct step) steps = { 0 };
	timeline->untimed = sideband->mappings.len > 0;
	for (size_t row = 0; row < sideband->mappings.len; row++) {
		const struct mapping *mapping = &sideband->mappings.at[row];
		uint64_t time = known_time(mapping->time);
		bool is_module =
			mapping->flags & MAPPING_KERNEL && mapping != kernel_mapping(kernel);
		vec_push(&steps, (struct step){ time, true, row, is_module ? mapping->start : 0 });
		timeline->untimed &= !time;
	}
	for (size_t row = 0; row < sideband->tasks.len; row++) {
		const struct task *task = &sideband->tasks.at[row];
		vec_push(&steps, (struct step){ known_time(task->time), false, row, 0 });
		if (task->change == TASK_NAME || task->change == TASK_EXEC)
			timeline->untimed &= !known_time(task->time);
	}
	vec_sort(&steps, compare_steps);

	vec_for_each(step, &steps) {
		if (!step->is_mapping) {
			apply_task(timeline, &sideband->tasks.at[step->row], step->time);
			continue;
		}
		struct placement *placement = arena_alloc(&timeline->arena, sizeof(*placement));
		placement->mapping = &sideband->mappings.at[step->row];
		placement->order = step - steps.at;
		apply_mapping(timeline, set, kernel, placement, step->time);
	}
	vec_deinit(&steps);
	add_jit_maps(timeline, set);
	add_unmapped_kernel(timeline, kernel);
	vec_for_each(event, &sideband->events)
		if (event->columns & BIT(COL_CHAIN))
			timeline->cut_marker = binary_set_add_marker(set, "[truncated]");

	space_index(&timeline->kernel);
	vec_for_each(process, &timeline->all_processes)
		space_index(&(*process)->space);
	vec_for_each(each, &timeline->all_processes) {
		struct process *process = *each;
		managed_heaps_mark(&process->space, process->placements.at, process->placements.len,
				   set);
		vec_deinit(&process->placements);
	}
	return timeline;
}

void timeline_destroy(struct timeline *timeline)
{
	if (!timeline)
		return;
	vec_for_each(process, &timeline->all_processes)
		space_deinit(&(*process)->space);
	vec_deinit(&timeline->all_processes);
	space_deinit(&timeline->kernel);
	history_deinit(&timeline->processes);
	history_deinit(&timeline->names);
	arena_deinit(&timeline->arena);
	free(timeline);
}

const struct sideband *timeline_sideband(const struct timeline *timeline)
{
	return timeline->sideband;
}

struct binary_set *timeline_binaries(const struct timeline *timeline)
{
	return timeline->binaries;
}

const char *timeline_comm(const struct timeline *timeline, uint64_t pid, uint64_t tid,
			  uint64_t time)
{
	const char *name = history_find(&timeline->names, tid, time, NULL);
	return name ? name : history_find(&timeline->names, pid, time, NULL);
}

static const struct process *find_process(const struct timeline *timeline, uint64_t pid,
					  uint64_t time, struct extent *valid)
{
	/* Samples need not name their process if there is only one. */
	if (pid == VALUE_UNKNOWN && timeline->processes.ids.len == 1)
		pid = *rowmap_key(&timeline->processes.ids, 0);
	return history_find(&timeline->processes, pid, time, &valid->time);
}

const struct placement *timeline_find(const struct timeline *timeline, enum space_layer layer,
				      uint64_t pid, uint64_t time, uint64_t addr,
				      struct extent *valid)
{
	const struct process *process = find_process(timeline, pid, time, valid);
	return space_find(process ? &process->space : NULL, layer, time, addr, valid);
}

const struct placement *timeline_find_kernel(const struct timeline *timeline,
					     enum space_layer layer, uint64_t time, uint64_t addr,
					     struct extent *valid)
{
	return space_find(&timeline->kernel, layer, time, addr, valid);
}

const struct placement *timeline_unmapped_kernel(const struct timeline *timeline)
{
	return timeline->unmapped_kernel.binary ? &timeline->unmapped_kernel : NULL;
}

struct binary *timeline_cut_marker(const struct timeline *timeline)
{
	return timeline->cut_marker;
}

struct binary *timeline_jit(const struct timeline *timeline, const struct placement *found,
			    uint64_t pid, uint64_t time, uint64_t ip, struct extent *valid)
{
	enum { MAX_ANCESTORS = 16 };
	if (!found || !jit_may_fill(found->mapping))
		return NULL;
	/* Code that a child inherited is in the map of the ancestor that made it. */
	const struct process *process = find_process(timeline, pid, time, valid);
	for (int i = 0; process && i < MAX_ANCESTORS; i++, process = process->parent) {
		struct binary *map = process->jit_map;
		if (map && symtab_find_span(binary_symtab(map), SYMBOL_FUNCTION, ip,
					    &valid->addr) != SYMBOL_NONE)
			return map;
		if (process->jit.pid == found->mapping->pid)
			break;
	}
	return NULL;
}
