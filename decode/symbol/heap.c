#include "decode/symbol/heap.h"

#include <search.h>

#include "decode/symbol/history.h"
#include "decode/symbol/layer.h"

/* A row's life in the process that made it. */
struct life {
	uint64_t node; /* see node_of() */
	uint64_t time, end_time;
	uint32_t row, origin;
};
typedef VEC(struct life) life_vec;

/* The heap blocks whose first and last addresses agree in all bits above `bit`, and not in it. */
struct level {
	unsigned bit;
	struct span addr; /* around them all */
	uint64_t largest;
};

/* What a pid stands for from one fork or exec to the next. */
struct process {
	size_t id;
	life_vec lives[ALLOCATION_MMAP + 1];
	VEC(struct level) levels;
	/* Heap blocks are in order of a hash of their node, their node and their time. */
	uint32_t *bucket_starts;
	size_t buckets;
	struct layer mapped;
	const struct process *parent;
	uint64_t fork_time;
	struct rowmap *dropped; /* the row of an inherited block -> when it ended here */
};

struct heap {
	const struct allocation *rows;
	size_t row_count;
	struct history by_pid;
	VEC(struct process *) processes; /* parents first */
	struct rowmap origins;		 /* process, stack -> a row */
	struct arena arena;
};

static struct process *begin_process(struct heap *heap, uint64_t pid, uint64_t time)
{
	struct process *process = arena_alloc(&heap->arena, sizeof(*process));
	process->id = heap->processes.len;
	vec_push(&heap->processes, process);
	history_add(&heap->by_pid, pid, time, process);
	return process;
}

static struct process *process_at(struct heap *heap, uint64_t pid, uint64_t time)
{
	return (struct process *)history_find(&heap->by_pid, pid, time, NULL)
		       ?: begin_process(heap, pid, 0);
}

static int compare_tasks(const void *left, const void *right)
{
	const struct task *a = left, *b = right;
	return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(b->change, a->change);
}

static void follow_tasks(struct heap *heap, const struct sideband *sideband)
{
	VEC(struct task) tasks = { 0 };
	vec_for_each(task, &sideband->tasks)
		if (task->time && task->time != VALUE_UNKNOWN &&
		    (task->change == TASK_EXEC ||
		     (task->change == TASK_FORK && task->pid != task->parent_pid)))
			vec_push(&tasks, *task);
	vec_sort(&tasks, compare_tasks);
	vec_for_each(task, &tasks) {
		process_at(heap, task->pid, task->time); /* what the pid was before */
		const struct process *parent =
			task->change == TASK_FORK ? process_at(heap, task->parent_pid, task->time)
						  : NULL;
		struct process *process = begin_process(heap, task->pid, task->time);
		process->parent = parent;
		process->fork_time = task->time;
	}
	vec_deinit(&tasks);
}

struct heap *heap_create(const struct sideband *sideband)
{
	struct heap *heap = xcalloc(1, sizeof(*heap));
	heap->rows = sideband->allocations.at;
	heap->row_count = MIN(sideband->allocations.len, UINT32_MAX);
	history_init(&heap->by_pid);
	rowmap_init(&heap->origins, 2, 1);
	if (sideband->allocations.len)
		follow_tasks(heap, sideband);
	for (size_t i = 0; i < heap->row_count; i++) {
		const struct allocation *row = &heap->rows[i];
		if (row->kind > ALLOCATION_MMAP || row->size > UINT64_MAX - row->start)
			continue;
		struct process *process = process_at(heap, row->pid, row->time);
		size_t known = heap->origins.len, origin = 0;
		if (row->size)
			origin = rowmap_intern_n(&heap->origins,
						 (uint64_t[]){ process->id, row->stack }, 2);
		if (heap->origins.len > known)
			*rowmap_values(&heap->origins, origin) = i;
		/* Until there are nodes, this puts ends before the blocks of the same moment. */
		vec_push(&process->lives[row->kind],
			 (struct life){ row->size != 0, row->time, row->end_time, i, origin });
	}
	return heap;
}

void heap_destroy(struct heap *heap)
{
	if (!heap)
		return;
	vec_for_each(item, &heap->processes) {
		struct process *process = *item;
		vec_deinit(&process->lives[ALLOCATION_HEAP]);
		vec_deinit(&process->lives[ALLOCATION_MMAP]);
		vec_deinit(&process->levels);
		free(process->bucket_starts);
		layer_deinit(&process->mapped);
		if (process->dropped)
			rowmap_deinit(process->dropped);
	}
	vec_deinit(&heap->processes);
	history_deinit(&heap->by_pid);
	rowmap_deinit(&heap->origins);
	arena_deinit(&heap->arena);
	free(heap);
}

size_t heap_origin_count(const struct heap *heap)
{
	return heap->origins.len;
}

const struct allocation *heap_origin(const struct heap *heap, size_t origin)
{
	return &heap->rows[*rowmap_values(&heap->origins, origin)];
}

/* The aligned run of 2 << bit addresses around `addr`, numbered as a node of a binary tree. */
static uint64_t node_of(uint64_t addr, unsigned bit)
{
	return (BIT(63) | addr >> 1) >> bit;
}

static size_t bucket_of(const struct process *process, uint64_t node)
{
	return (hash_mix(0, node) >> 32) * process->buckets >> 32;
}

static const struct life *last_in_node(const struct process *process, uint64_t node, uint64_t time)
{
	const uint32_t *starts = &process->bucket_starts[bucket_of(process, node)];
	const struct life *lives = process->lives[ALLOCATION_HEAP].at + starts[0];
	size_t count = starts[1] - starts[0];
	if (!count)
		return NULL;
	for (; count > 1; count -= count / 2) {
		const struct life *middle = &lives[count / 2];
		if (middle->node < node || (middle->node == node && middle->time <= time))
			lives = middle;
	}
	return lives->node == node && lives->time <= time ? lives : NULL;
}

/* The process's last block to cover the address, which may have ended since. */
static const struct life *find_own(const struct heap *heap, const struct process *process,
				   enum allocation_kind kind, uint64_t time, uint64_t addr)
{
	if (kind == ALLOCATION_MMAP)
		return layer_find(&process->mapped, time, addr, &EXTENT_ALL);
	const struct life *last = NULL;
	vec_for_each(level, &process->levels) {
		uint64_t middle = (addr >> level->bit | 1) << level->bit;
		if (!span_has(level->addr, addr) ||
		    MAX(addr, middle) - MIN(addr, middle) > level->largest)
			continue;
		const struct life *life = last_in_node(process, node_of(addr, level->bit), time);
		if (!life || addr - heap->rows[life->row].start >= heap->rows[life->row].size)
			continue;
		if (time < life->end_time)
			return life;
		last = life;
	}
	return last;
}

static const struct life *find_live(const struct heap *heap, const struct process *process,
				    enum allocation_kind kind, uint64_t time, uint64_t addr)
{
	const struct process *owner = process;
	const struct life *life = NULL;
	uint64_t then = time;
	for (; owner && !(life = find_own(heap, owner, kind, then, addr)); owner = owner->parent)
		then = owner->fork_time;
	if (!life || then >= life->end_time)
		return NULL;
	for (; process != owner; time = process->fork_time, process = process->parent) {
		const uint64_t *end =
			process->dropped ? rowmap_get(process->dropped, &(uint64_t){ life->row })
					 : NULL;
		if (end && *end <= time)
			return NULL;
	}
	return life;
}

struct block heap_find(const struct heap *heap, uint64_t pid, uint64_t time, uint64_t addr)
{
	const struct process *process =
		time == VALUE_UNKNOWN ? NULL : history_find(&heap->by_pid, pid, time, NULL);
	const struct life *life = find_live(heap, process, ALLOCATION_HEAP, time, addr)
					  ?: find_live(heap, process, ALLOCATION_MMAP, time, addr);
	if (!life)
		return (struct block){ 0 };
	const struct allocation *row = &heap->rows[life->row];
	return (struct block){ row->start, row->size, row->time, life->origin, row->kind };
}

/* Notes that a row of a forked process has ended what the process inherited there. */
static void drop_inherited(struct heap *heap, struct process *process, const struct allocation *row)
{
	const struct life *life =
		find_live(heap, process->parent, row->kind, process->fork_time, row->start);
	if (!life || (!row->size && heap->rows[life->row].start != row->start))
		return;
	if (!process->dropped) {
		process->dropped = arena_alloc(&heap->arena, sizeof(*process->dropped));
		rowmap_init(process->dropped, 1, 1);
	}
	uint64_t *end = rowmap_at(process->dropped, &(uint64_t){ life->row });
	if (!*end)
		*end = row->time;
}

static int compare_by_time(const void *left, const void *right)
{
	const struct life *a = left, *b = right;
	if (a->time != b->time)
		return COMPARE(a->time, b->time);
	return a->node != b->node ? COMPARE(a->node, b->node) : COMPARE(a->row, b->row);
}

static int compare_by_node(const void *left, const void *right)
{
	const struct life *a = left, *b = right;
	return a->node != b->node ? COMPARE(a->node, b->node) : compare_by_time(a, b);
}

/* Rows mostly come in order. */
static void sort_lives(struct life *lives, size_t count, int (*compare)(const void *, const void *))
{
	for (size_t i = 1; i < count; i++) {
		if (compare(&lives[i - 1], &lives[i]) > 0) {
			qsort(lives, count, sizeof(*lives), compare);
			return;
		}
	}
}

/* Rows that overlap are equal. */
static int compare_places(const void *left, const void *right)
{
	const struct allocation *a = left, *b = right;
	if (a->start < b->start)
		return b->start - a->start < a->size ? 0 : -1;
	return a->start - b->start < MAX(b->size, 1) ? 0 : 1;
}

static void keep_row(void *row UNUSED)
{
}

/* Gives an end to each heap block that a later row frees or overlaps. `ends` is by row. */
static void end_heap_blocks(struct heap *heap, struct process *process, uint64_t *ends)
{
	life_vec *lives = &process->lives[ALLOCATION_HEAP];
	void *open = NULL;
	vec_for_each(life, lives) {
		const struct allocation *row = &heap->rows[life->row];
		for (void *found; (found = tfind(row, &open, compare_places));) {
			const struct allocation *old = *(const struct allocation **)found;
			if (!row->size && old->start != row->start)
				break;
			ends[old - heap->rows] = row->time;
			tdelete(old, &open, compare_places);
		}
		drop_inherited(heap, process, row);
		ends[life->row] = row->end_time;
		if (row->size && row->end_time == VALUE_UNKNOWN)
			tsearch(row, &open, compare_places);
	}
	tdestroy(open, keep_row);
}

static void fill_buckets(struct process *process)
{
	enum { LIVES_PER_BUCKET = 4 };
	life_vec *lives = &process->lives[ALLOCATION_HEAP];
	process->buckets = lives->len / LIVES_PER_BUCKET + 1;
	uint32_t *starts = process->bucket_starts = xcalloc(process->buckets + 1, sizeof(*starts));
	vec_for_each(life, lives)
		starts[bucket_of(process, life->node)]++;
	for (size_t i = 1; i <= process->buckets; i++)
		starts[i] += starts[i - 1];
	struct life *sorted = xcalloc(lives->len, sizeof(*sorted));
	for (size_t i = lives->len; i--;)
		sorted[--starts[bucket_of(process, lives->at[i].node)]] = lives->at[i];
	free(lives->at);
	*lives = (life_vec){ sorted, lives->len, lives->len };
	for (size_t i = 0; i < process->buckets; i++)
		sort_lives(sorted + starts[i], starts[i + 1] - starts[i], compare_by_node);
}

static void index_heap_blocks(struct heap *heap, struct process *process, const uint64_t *ends)
{
	life_vec *lives = &process->lives[ALLOCATION_HEAP];
	struct level levels[64] = { 0 };
	size_t kept = 0;
	vec_for_each(life, lives) {
		const struct allocation *row = &heap->rows[life->row];
		if (!row->size)
			continue;
		uint64_t last = row->start + row->size - 1;
		unsigned bit = 63 - __builtin_clzll((row->start ^ last) | 1);
		life->node = node_of(row->start, bit);
		life->end_time = ends[life->row];
		lives->at[kept++] = *life;

		struct level *level = &levels[bit];
		if (!level->largest)
			*level = (struct level){ bit, { row->start, last }, row->size };
		level->addr = (struct span){ MIN(level->addr.first, row->start),
					     MAX(level->addr.last, last) };
		level->largest = MAX(level->largest, row->size);
	}
	lives->len = kept;
	/* Most samples are in large blocks, so those are tried first. */
	for (size_t bit = ARRAY_LEN(levels); bit--;)
		if (levels[bit].largest)
			vec_push(&process->levels, levels[bit]);
	if (kept)
		fill_buckets(process);
}

static void index_mmap_blocks(struct heap *heap, struct process *process)
{
	life_vec *lives = &process->lives[ALLOCATION_MMAP];
	SCOPED(rowmap_deinit) struct rowmap latest; /* start -> index in `lives` */
	rowmap_init(&latest, 1, 1);
	vec_for_each(life, lives) {
		const struct allocation *row = &heap->rows[life->row];
		const uint64_t *index = rowmap_get(&latest, &row->start);
		if (row->size) {
			*rowmap_at(&latest, &row->start) = life - lives->at;
			vec_push(&process->mapped.ranges,
				 (struct layer_range){ row->time, row->start,
						       row->start + row->size, life });
		} else if (index) {
			lives->at[*index].end_time = MIN(lives->at[*index].end_time, row->time);
		} else {
			drop_inherited(heap, process, row);
		}
	}
	layer_index(&process->mapped);
}

void heap_index(struct heap *heap)
{
	SCOPED(free_ptr) uint64_t *ends = xcalloc(heap->row_count + 1, sizeof(*ends));
	vec_for_each(item, &heap->processes) {
		struct process *process = *item;
		/* An ancestor without rows need not be asked. */
		const struct process *parent = process->parent;
		if (parent && !parent->dropped && !parent->levels.len &&
		    !parent->mapped.ranges.len) {
			process->parent = parent->parent;
			process->fork_time = parent->fork_time;
		}
		for (size_t kind = 0; kind < ARRAY_LEN(process->lives); kind++)
			sort_lives(process->lives[kind].at, process->lives[kind].len,
				   compare_by_time);
		end_heap_blocks(heap, process, ends);
		index_heap_blocks(heap, process, ends);
		index_mmap_blocks(heap, process);
	}
}
