#include "decode/symbol/timeline.h"

#include "decode/symbol/history.h"
#include "decode/symbol/space.h"

struct timeline {
	struct history spaces; /* by pid */
	struct history names;  /* by tid */
	VEC(struct space *) all_spaces;
	struct space kernel;
	struct arena arena;
	/* Old recorders give a time only to forks and exits, so these cannot order the rest. */
	bool untimed;
};

/* A row of the side-band. At equal times tasks come first: an exec precedes what it maps. */
struct step {
	uint64_t time;
	bool is_mapping;
	size_t row;
};

static int compare_steps(const void *left, const void *right)
{
	const struct step *a = left, *b = right;
	if (a->time != b->time)
		return COMPARE(a->time, b->time);
	return a->is_mapping != b->is_mapping ? a->is_mapping - b->is_mapping
					      : COMPARE(a->row, b->row);
}

static uint64_t known_time(uint64_t time)
{
	return time == VALUE_UNKNOWN ? 0 : time;
}

static struct space *current_space(const struct timeline *timeline, uint64_t pid)
{
	return (struct space *)history_find(&timeline->spaces, pid, UINT64_MAX, NULL);
}

static struct space *begin_space(struct timeline *timeline, uint64_t pid, uint64_t time)
{
	struct space *space = arena_alloc(&timeline->arena, sizeof(*space));
	vec_push(&timeline->all_spaces, space);
	history_add(&timeline->spaces, pid, time, space);
	return space;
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
	const struct space *parent = current_space(timeline, task->parent_pid);
	struct space *child = timeline->untimed ? current_space(timeline, task->pid) : NULL;
	if (child)
		space_adopt(child, parent);
	else
		space_inherit(begin_space(timeline, task->pid, time), parent, time);
}

/* An exit changes nothing: samples of a dying task still come after it. */
static void apply_task(struct timeline *timeline, const struct task *task, uint64_t time)
{
	if (task->change == TASK_FORK)
		apply_fork(timeline, task, time);
	else if (task->change == TASK_EXEC)
		begin_space(timeline, task->pid, time);
	if (task->change != TASK_EXIT && task->comm && *task->comm)
		history_add(&timeline->names, task->tid, time, task->comm);
}

static void apply_mapping(struct timeline *timeline, struct placement *placement, uint64_t time)
{
	const struct mapping *mapping = placement->mapping;
	struct layer_range range = { time, mapping->start, end_of(mapping->start, mapping->size),
				     placement };
	if (mapping->flags & MAPPING_KERNEL) {
		/* Old versions of perf start the kernel at 0, and give its address as the offset.
		 */
		if (!range.start)
			range.start = mapping->offset;
		if (range.start && range.start < range.end)
			vec_push(&timeline->kernel.layers[LAYER_MAPPINGS].ranges, range);
		return;
	}
	struct space *space = current_space(timeline, mapping->pid);
	if (!space)
		space = begin_space(timeline, mapping->pid, time);
	vec_push(&space->layers[LAYER_MAPPINGS].ranges, range);

	const struct layout *layout = binary_layout(placement->binary);
	placement->is_image = layout_bias(layout, mapping, &placement->bias);
	if (placement->is_image) {
		range.start = layout->start + placement->bias;
		range.end = end_of(range.start, layout->end - layout->start);
		vec_push(&space->layers[LAYER_IMAGES].ranges, range);
	}
}

struct timeline *timeline_create(const struct sideband *sideband, struct binary_set *set)
{
	struct timeline *timeline = xcalloc(1, sizeof(*timeline));
	history_init(&timeline->spaces);
	history_init(&timeline->names);
	binary_set_add_saved(set, sideband);

	VEC(struct step) steps = { 0 };
	timeline->untimed = sideband->mappings.len > 0;
	for (size_t row = 0; row < sideband->mappings.len; row++) {
		uint64_t time = known_time(sideband->mappings.at[row].time);
		vec_push(&steps, (struct step){ time, true, row });
		timeline->untimed &= !time;
	}
	for (size_t row = 0; row < sideband->tasks.len; row++) {
		const struct task *task = &sideband->tasks.at[row];
		vec_push(&steps, (struct step){ known_time(task->time), false, row });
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
		placement->binary = binary_set_add(set, placement->mapping);
		placement->order = step - steps.at;
		apply_mapping(timeline, placement, step->time);
	}
	vec_deinit(&steps);

	space_index(&timeline->kernel);
	vec_for_each(space, &timeline->all_spaces)
		space_index(*space);
	return timeline;
}

void timeline_destroy(struct timeline *timeline)
{
	if (!timeline)
		return;
	vec_for_each(space, &timeline->all_spaces)
		space_deinit(*space);
	vec_deinit(&timeline->all_spaces);
	space_deinit(&timeline->kernel);
	history_deinit(&timeline->spaces);
	history_deinit(&timeline->names);
	arena_deinit(&timeline->arena);
	free(timeline);
}

const char *timeline_comm(const struct timeline *timeline, uint64_t pid, uint64_t tid,
			  uint64_t time)
{
	const char *name = history_find(&timeline->names, tid, time, NULL);
	return name ? name : history_find(&timeline->names, pid, time, NULL);
}

static const struct placement *find(const struct timeline *timeline, enum space_layer layer,
				    uint64_t pid, uint64_t time, uint64_t addr,
				    struct extent *valid)
{
	/* Samples need not name their process if there is only one. */
	if (pid == VALUE_UNKNOWN && timeline->spaces.ids.len == 1)
		pid = *rowmap_key(&timeline->spaces.ids, 0);
	const struct space *space = history_find(&timeline->spaces, pid, time, &valid->time);
	return space_find(space, layer, time, addr, valid);
}

const struct placement *timeline_mapping(const struct timeline *timeline, uint64_t pid,
					 uint64_t time, uint64_t addr, struct extent *valid)
{
	return find(timeline, LAYER_MAPPINGS, pid, time, addr, valid);
}

const struct placement *timeline_image(const struct timeline *timeline, uint64_t pid, uint64_t time,
				       uint64_t addr, struct extent *valid)
{
	return find(timeline, LAYER_IMAGES, pid, time, addr, valid);
}

const struct placement *timeline_kernel_mapping(const struct timeline *timeline, uint64_t time,
						uint64_t addr, struct extent *valid)
{
	return space_find(&timeline->kernel, LAYER_MAPPINGS, time, addr, valid);
}
