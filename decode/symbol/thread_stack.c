#include "decode/symbol/thread_stack.h"

#include "decode/symbol/history.h"

enum { SMALLEST_GUARD = 4 << 10, LARGEST_GUARD = 64 << 10 };

struct thread_stacks {
	const struct timeline *timeline;
	const struct mapping *mappings;
	struct rowmap ends;    /* a mapping's row -> where the stack in it ends */
	struct history owners; /* a mapping's row -> the task that started its thread, or NULL */
};

/* A row of one table or the other. */
struct step {
	uint64_t pid, time;
	const struct mapping *mapping;
	const struct task *task;
};

/* What has been seen of one process. Stacks are given by their mappings' rows. */
struct trail {
	struct thread_stacks *stacks;
	struct rowmap reserved; /* start -> end of a range without access */
	struct rowmap running;	/* tid -> stack */
	u64_vec fresh;		/* stacks that wait for their threads */
	size_t started;		/* threads since the first of those */
	u64_vec spare;		/* stacks that have no known owner */
	uint64_t last_creator;
};

static int compare_steps(const void *left, const void *right)
{
	const struct step *a = left, *b = right;
	if (a->pid != b->pid)
		return COMPARE(a->pid, b->pid);
	if (a->time != b->time)
		return COMPARE(a->time, b->time);
	if (a->mapping && b->mapping)
		return COMPARE(a->mapping, b->mapping);
	return a->task && b->task ? COMPARE(a->task, b->task) : COMPARE(!a->mapping, !b->mapping);
}

static void see_mapping(struct trail *trail, const struct mapping *mapping)
{
	uint64_t end = end_of(mapping->start, mapping->size);
	if (!mapping->flags)
		*rowmap_at(&trail->reserved, &mapping->start) = end;
	if (!(mapping->flags & MAPPING_WRITE))
		return;
	for (uint64_t guard = SMALLEST_GUARD; guard <= LARGEST_GUARD; guard *= 2) {
		uint64_t *top = rowmap_get(&trail->reserved, &(uint64_t){ mapping->start - guard });
		/* The kernel may have joined either mapping with the one above it. */
		if (!top || *top <= mapping->start || end_of(end, guard) < *top)
			continue;
		uint64_t row = mapping - trail->stacks->mappings;
		*rowmap_at(&trail->stacks->ends, &row) = MIN(end, *top);
		vec_push(&trail->fresh, row);
		*top = 0;
		return;
	}
}

static void give(struct trail *trail, uint64_t stack, const struct task *task)
{
	history_add(&trail->stacks->owners, stack, task->time, task);
	*rowmap_at(&trail->running, &task->tid) = stack + 1;
}

static void set_aside(struct trail *trail, uint64_t stack, uint64_t time)
{
	history_add(&trail->stacks->owners, stack, time, NULL);
	vec_push(&trail->spare, stack);
}

static void see_start(struct trail *trail, const struct task *task)
{
	/* One creator may have taken a spare stack while another was making a fresh one. */
	bool may_race = trail->spare.len && task->parent_tid != trail->last_creator;
	trail->last_creator = task->parent_tid;
	if (!trail->fresh.len) {
		if (trail->spare.len == 1)
			give(trail, trail->spare.at[--trail->spare.len], task);
		return;
	}
	if (++trail->started < trail->fresh.len)
		return;
	if (trail->fresh.len == 1 && !may_race)
		give(trail, trail->fresh.at[0], task);
	else
		vec_for_each(stack, &trail->fresh)
			set_aside(trail, *stack, task->time);
	trail->fresh.len = trail->started = 0;
}

static void forget(struct trail *trail)
{
	rowmap_clear(&trail->reserved);
	rowmap_clear(&trail->running);
	trail->fresh.len = trail->spare.len = trail->started = 0;
}

static void see_task(struct trail *trail, const struct task *task)
{
	uint64_t *stack = rowmap_get(&trail->running, &task->tid);
	if (task->change == TASK_FORK && task->pid == task->parent_pid) {
		see_start(trail, task);
	} else if (task->change == TASK_FORK || task->change == TASK_EXEC) {
		forget(trail);
	} else if (task->change == TASK_EXIT && stack && *stack) {
		set_aside(trail, *stack - 1, task->time);
		*stack = 0;
	}
}

static void follow(struct thread_stacks *stacks, const struct sideband *sideband)
{
	VEC(struct step) steps = { 0 };
	vec_for_each(mapping, &sideband->mappings)
		if (mapping->time && mapping->path && str_eq(mapping->path, "//anon"))
			vec_push(&steps,
				 (struct step){ mapping->pid, mapping->time, mapping, NULL });
	vec_for_each(task, &sideband->tasks)
		vec_push(&steps, (struct step){ task->pid, task->time, NULL, task });
	vec_sort(&steps, compare_steps);

	struct trail trail = { .stacks = stacks };
	rowmap_init(&trail.reserved, 1, 1);
	rowmap_init(&trail.running, 1, 1);
	vec_for_each(step, &steps) {
		if (step != steps.at && step->pid != step[-1].pid)
			forget(&trail);
		if (step->mapping)
			see_mapping(&trail, step->mapping);
		else
			see_task(&trail, step->task);
	}
	rowmap_deinit(&trail.reserved);
	rowmap_deinit(&trail.running);
	vec_deinit(&trail.fresh);
	vec_deinit(&trail.spare);
	vec_deinit(&steps);
}

struct thread_stacks *thread_stacks_create(const struct sideband *sideband,
					   const struct timeline *timeline)
{
	struct thread_stacks *stacks = xmalloc(sizeof(*stacks));
	*stacks = (struct thread_stacks){ .timeline = timeline, .mappings = sideband->mappings.at };
	rowmap_init(&stacks->ends, 1, 1);
	history_init(&stacks->owners);
	follow(stacks, sideband);
	if (stacks->owners.tracks.len)
		return stacks;
	thread_stacks_destroy(stacks);
	return NULL;
}

void thread_stacks_destroy(struct thread_stacks *stacks)
{
	if (!stacks)
		return;
	rowmap_deinit(&stacks->ends);
	history_deinit(&stacks->owners);
	free(stacks);
}

uint64_t thread_stacks_find(const struct thread_stacks *stacks, uint64_t pid, uint64_t time,
			    uint64_t addr, struct extent *valid)
{
	const struct placement *found = timeline_mapping(stacks->timeline, pid, time, addr, valid);
	if (!found)
		return 0;
	uint64_t row = found->mapping - stacks->mappings;
	if (rowmap_find(&stacks->owners.ids, &row) == ROWMAP_ABSENT ||
	    span_cut(&valid->addr, addr, *rowmap_get(&stacks->ends, &row)))
		return 0;
	const struct task *start = history_find(&stacks->owners, row, time, &valid->time);
	return start && start->pid == pid ? start->tid : VALUE_UNKNOWN;
}
