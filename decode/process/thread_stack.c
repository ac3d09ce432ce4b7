#include "decode/process/thread_stack.h"

#include "decode/arch/arch.h"
#include "decode/level/capability.h"
#include "decode/range/history.h"
#include "decode/range/layer.h"

enum {
	SMALLEST_GUARD = 4 << 10,
	LARGEST_GUARD = 64 << 10,
	/* It has a stack's size, and is often made between the first stack and its thread. */
	GLIBC_FIRST_HEAP = 132 << 10,
	GLIBC_CACHE_BYTES = 40 << 20, /* of ended threads' stacks, which it keeps for new ones */
};

/* A stack goes by the row of the mapping that made it. That mapping may hold other stacks too. */
struct thread_stacks {
	const struct timeline *timeline;
	const struct mapping *mappings;
	struct rowmap areas;	  /* a mapping's row -> struct area */
	VEC(struct layer) layers; /* for each process, its stacks; the values are their mappings */
	struct history owners;	  /* a stack -> the task that started its thread, or NULL */
	/* An unguarded stack is this guard and some of these units. Both are 0 in a simulation. */
	uint64_t guard, unit;
};

struct area {
	uint64_t end; /* up to here the mapping is all stacks */
	uint64_t layer;
};

struct stack {
	const struct mapping *mapping; /* NULL: there is none */
	uint64_t start, end;	       /* equal if its place in the mapping is not known */
	uint64_t area_end;
};

/* A row of one table or the other. */
struct step {
	uint64_t pid, time;
	const struct mapping *mapping;
	const struct task *task;
};

/* What has been seen of one process. */
struct trail {
	struct thread_stacks *stacks;
	bool has_layer;
	struct rowmap reserved;	     /* start -> end of a range without access */
	struct rowmap running;	     /* tid -> 1 + its stack, and the stack's size */
	struct rowmap tenants;	     /* start of a declared stack -> tid */
	struct rowmap bottoms, tops; /* of adjoining unguarded stacks: each end -> the other */
	struct rowmap opened;	     /* end -> start of the latest writable mapping there */
	VEC(struct stack) fresh;     /* guarded stacks that wait for their threads */
	size_t started;		     /* threads since the first of those */
	struct stack declared;	     /* for the next thread */
	struct stack unguarded;	     /* the latest mapping, if it looks like a stack */
	u64_vec spare;		     /* stacks that have no known owner */
	uint64_t cached;	     /* at most so many of those can be reused */
	uint64_t usual_size;	     /* of the latest unguarded stack */
	uint64_t last_creator;
	bool guards_show; /* this thread library leaves a trace of its guards */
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

static struct stack guarded_stack(struct trail *trail, const struct mapping *mapping, uint64_t end)
{
	for (uint64_t guard = SMALLEST_GUARD; guard <= LARGEST_GUARD; guard *= 2) {
		uint64_t *top = rowmap_get(&trail->reserved, &(uint64_t){ mapping->start - guard });
		/* The kernel may have joined either mapping with the one above it. */
		if (!top || *top <= mapping->start || end_of(end, guard) < *top)
			continue;
		end = MIN(end, *top);
		*top = 0;
		return (struct stack){ mapping, mapping->start, end, end };
	}
	return (struct stack){ 0 };
}

static bool is_stack_sized(const struct thread_stacks *stacks, uint64_t start, uint64_t end)
{
	return stacks->unit && end > start && end - start > stacks->guard &&
	       (end - start - stacks->guard) % stacks->unit == 0;
}

/* Data that has refused huge pages is joined with a stack below it. A mapping that ended there may
 * as well be gone, so the rounder of the two sizes is the stack's. */
static uint64_t end_below_data(const struct trail *trail, uint64_t start, uint64_t end)
{
	const uint64_t *data = rowmap_get(&trail->opened, &end), guard = trail->stacks->guard;
	return data && is_stack_sized(trail->stacks, start, *data) &&
			       __builtin_ctzll(*data - start - guard) >
				       __builtin_ctzll(end - start - guard)
		       ? *data
		       : end;
}

/* The kernel joins a new stack with the stacks beside it, and its record gives the whole. A large
 * block from malloc() can have a stack's size, but not such neighbours. */
static struct stack unguarded_stack(const struct trail *trail, const struct mapping *mapping,
				    uint64_t end)
{
	const uint64_t *below = rowmap_get(&trail->bottoms, &mapping->start);
	const uint64_t *above = rowmap_get(&trail->tops, &end);
	uint64_t first = below && *below < end ? *below : mapping->start;
	uint64_t last = above && *above > mapping->start ? *above : end;
	bool is_several = trail->usual_size && last > first && last - first > trail->usual_size &&
			  (last - first) % trail->usual_size == 0;
	if (is_stack_sized(trail->stacks, first, last) && !is_several) {
		if (last == end)
			last = end = end_below_data(trail, first, end);
		return (struct stack){ mapping, first, last, end };
	}
	/* No record says which of these stacks were unmapped meanwhile. */
	if ((below && above) || (is_several && (below || above)))
		return (struct stack){ mapping, end, end, end };
	return (struct stack){ 0 };
}

static void see_mapping(struct trail *trail, const struct mapping *mapping)
{
	uint64_t end = end_of(mapping->start, mapping->size);
	if (mapping->flags & MAPPING_STACK) {
		trail->declared = (struct stack){ mapping, mapping->start, end, end };
	} else if (!mapping->flags) {
		*rowmap_at(&trail->reserved, &mapping->start) = end;
	} else if (mapping->flags & MAPPING_WRITE) {
		struct stack stack = guarded_stack(trail, mapping, end);
		if (stack.mapping)
			vec_push(&trail->fresh, stack);
		else if (trail->unguarded.mapping && mapping->size == GLIBC_FIRST_HEAP)
			return;
		else if ((stack = unguarded_stack(trail, mapping, end)).mapping)
			trail->unguarded = stack;
		*rowmap_at(&trail->opened, &end) = mapping->start;
	}
}

static uint64_t add_stack(struct trail *trail, const struct stack *stack)
{
	struct thread_stacks *stacks = trail->stacks;
	if (!trail->has_layer)
		vec_push(&stacks->layers, (struct layer){ 0 });
	trail->has_layer = true;
	struct layer *layer = vec_last(&stacks->layers);
	uint64_t row = stack->mapping - stacks->mappings;
	*(struct area *)rowmap_at(&stacks->areas, &row) =
		(struct area){ stack->area_end, stacks->layers.len - 1 };
	vec_push(&layer->ranges, (struct layer_range){ stack->mapping->time, stack->start,
						       stack->end, stack->mapping });
	return row;
}

static void give(struct trail *trail, uint64_t stack, uint64_t size, const struct task *task)
{
	history_add(&trail->stacks->owners, stack, task->time, task);
	uint64_t *running = rowmap_at(&trail->running, &task->tid);
	running[0] = stack + 1;
	running[1] = size;
}

static void give_new(struct trail *trail, const struct stack *stack, const struct task *task)
{
	give(trail, add_stack(trail, stack), stack->end - stack->start, task);
}

static void set_aside(struct trail *trail, uint64_t stack, uint64_t time)
{
	history_add(&trail->stacks->owners, stack, time, NULL);
	vec_push(&trail->spare, stack);
}

/* A program may cut several threads' stacks from one mapping. */
static void start_on_declared(struct trail *trail, const struct task *task)
{
	uint64_t *tenant = rowmap_at(&trail->tenants, &trail->declared.start);
	const uint64_t *still_there = rowmap_get(&trail->running, tenant);
	if (still_there && *still_there) {
		set_aside(trail, add_stack(trail, &trail->declared), task->time);
	} else {
		*tenant = task->tid;
		give_new(trail, &trail->declared, task);
	}
	trail->fresh.len = trail->spare.len = trail->started = 0;
}

static void start_on_guarded(struct trail *trail, const struct task *task, bool may_race)
{
	trail->guards_show = true;
	if (++trail->started < trail->fresh.len)
		return;
	if (trail->fresh.len == 1 && !may_race)
		give_new(trail, trail->fresh.at, task);
	else
		vec_for_each(stack, &trail->fresh)
			set_aside(trail, add_stack(trail, stack), task->time);
	trail->fresh.len = trail->started = 0;
}

static void start_on_unguarded(struct trail *trail, const struct task *task, bool may_race)
{
	const struct stack *stack = &trail->unguarded;
	uint64_t bottom = stack->mapping->start;
	bool is_alone = stack->start == bottom && stack->end == stack->area_end;
	if (is_alone && trail->cached)
		return; /* it may be data, and the thread on an old stack */
	trail->usual_size = stack->end - stack->start ?: trail->usual_size;
	*rowmap_at(&trail->bottoms, &bottom) = stack->area_end;
	*rowmap_at(&trail->tops, &stack->area_end) = bottom;
	if (may_race)
		set_aside(trail, add_stack(trail, stack), task->time);
	else
		give_new(trail, stack, task);
}

static void start_on_spare(struct trail *trail, const struct task *task)
{
	if (trail->spare.len == 1)
		give(trail, trail->spare.at[--trail->spare.len], 0, task);
	trail->cached -= trail->cached > 0;
}

static void see_start(struct trail *trail, const struct task *task)
{
	/* One creator may have taken a spare stack while another was making a fresh one. */
	bool new_creator = trail->last_creator && task->parent_tid != trail->last_creator;
	trail->last_creator = task->parent_tid;
	if (trail->declared.mapping)
		start_on_declared(trail, task);
	else if (trail->fresh.len)
		start_on_guarded(trail, task, new_creator && trail->spare.len);
	else if (trail->unguarded.mapping && !trail->guards_show)
		start_on_unguarded(trail, task, new_creator);
	else
		start_on_spare(trail, task);
	trail->declared = trail->unguarded = (struct stack){ 0 };
}

static void see_exit(struct trail *trail, const struct task *task)
{
	uint64_t *running = rowmap_get(&trail->running, &task->tid);
	uint64_t size = running && running[0] ? running[1] : 0;
	trail->cached += trail->cached < GLIBC_CACHE_BYTES / MAX(size, 1);
	if (running && running[0]) {
		set_aside(trail, running[0] - 1, task->time);
		running[0] = 0;
	}
}

static void trail_init(struct trail *trail, struct thread_stacks *stacks)
{
	*trail = (struct trail){ .stacks = stacks };
	rowmap_init(&trail->reserved, 1, 1);
	rowmap_init(&trail->running, 1, 2);
	rowmap_init(&trail->tenants, 1, 1);
	rowmap_init(&trail->bottoms, 1, 1);
	rowmap_init(&trail->tops, 1, 1);
	rowmap_init(&trail->opened, 1, 1);
}

static void trail_deinit(struct trail *trail)
{
	rowmap_deinit(&trail->reserved);
	rowmap_deinit(&trail->running);
	rowmap_deinit(&trail->tenants);
	rowmap_deinit(&trail->bottoms);
	rowmap_deinit(&trail->tops);
	rowmap_deinit(&trail->opened);
	vec_deinit(&trail->fresh);
	vec_deinit(&trail->spare);
}

static void forget(struct trail *trail)
{
	trail_deinit(trail);
	trail_init(trail, trail->stacks);
}

static void see_task(struct trail *trail, const struct task *task)
{
	if (task->change == TASK_FORK && task->pid == task->parent_pid)
		see_start(trail, task);
	else if (task->change == TASK_FORK || task->change == TASK_EXEC)
		forget(trail);
	else if (task->change == TASK_EXIT)
		see_exit(trail, task);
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

	SCOPED(trail_deinit) struct trail trail;
	trail_init(&trail, stacks);
	vec_for_each(step, &steps) {
		if (step != steps.at && step->pid != step[-1].pid)
			forget(&trail);
		if (step->mapping)
			see_mapping(&trail, step->mapping);
		else
			see_task(&trail, step->task);
	}
	vec_deinit(&steps);
}

struct thread_stacks *thread_stacks_create(const struct sideband *sideband,
					   const struct timeline *timeline)
{
	struct thread_stacks *stacks = xmalloc(sizeof(*stacks));
	*stacks = (struct thread_stacks){ .timeline = timeline, .mappings = sideband->mappings.at };
	rowmap_init(&stacks->areas, 1, sizeof(struct area) / sizeof(uint64_t));
	history_init(&stacks->owners);
	if (!sideband->events.len || !event_has(sideband->events.at, CAP_DECLARED_STACKS)) {
		/* glibc's default guard, and its smallest stack. */
		bool has_large_pages = arch_of(&sideband->machine)->large_stack_guards;
		stacks->guard = has_large_pages ? LARGEST_GUARD : SMALLEST_GUARD;
		stacks->unit = has_large_pages ? 128 << 10 : 16 << 10;
	}
	follow(stacks, sideband);
	vec_for_each(layer, &stacks->layers)
		layer_index(layer);
	if (stacks->layers.len)
		return stacks;
	thread_stacks_destroy(stacks);
	return NULL;
}

void thread_stacks_destroy(struct thread_stacks *stacks)
{
	if (!stacks)
		return;
	rowmap_deinit(&stacks->areas);
	vec_for_each(layer, &stacks->layers)
		layer_deinit(layer);
	vec_deinit(&stacks->layers);
	history_deinit(&stacks->owners);
	free(stacks);
}

uint64_t thread_stacks_find(const struct thread_stacks *stacks, uint64_t pid, uint64_t time,
			    uint64_t addr, struct extent *valid)
{
	const struct placement *found =
		timeline_find(stacks->timeline, LAYER_MAPPINGS, pid, time, addr, valid);
	if (!found)
		return 0;
	uint64_t row = found->mapping - stacks->mappings;
	const struct area *area = (const struct area *)rowmap_get(&stacks->areas, &row);
	if (!area || span_cut(&valid->addr, addr, area->end))
		return 0;
	const struct mapping *stack =
		layer_find(&stacks->layers.at[area->layer], time, addr, valid);
	const struct task *start =
		stack ? history_find(&stacks->owners, stack - stacks->mappings, time, &valid->time)
		      : NULL;
	return start && start->pid == pid ? start->tid : VALUE_UNKNOWN;
}
