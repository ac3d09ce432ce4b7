#include "decode/heap/shard.h"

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
	heap->sideband = sideband;
	history_init(&heap->by_pid);
	rowmap_init(&heap->stack_ids, 2, 0);
	if (sideband->range_names.len)
		follow_tasks(heap, sideband);
	vec_for_each(name, &sideband->range_names)
		process_at(heap, name->pid, name->time)->has_names = true;
	return heap;
}

void heap_add(struct heap *heap, const struct allocation *rows, size_t count)
{
	if (count && !heap->row_count && !heap->processes.len)
		follow_tasks(heap, heap->sideband);
	count = MIN(count, LARGE_SIZE - heap->row_count);
	heap->row_count += count;
	struct process *process = NULL;
	uint64_t pid = 0;
	struct span valid = { 0 };
	for (const struct allocation *row = rows; count--; row++) {
		if (row->kind >= ALLOCATION_KINDS || row->size > UINT64_MAX - row->start)
			continue;
		if (!process || row->pid != pid || !span_has(valid, row->time)) {
			process = process_at(heap, pid = row->pid, row->time);
			valid = (struct span){ 0, UINT64_MAX };
			history_find(&heap->by_pid, pid, row->time, &valid);
		}
		struct tier *tier = &process->tiers[row->kind];
		heap->last_kind = MAX(heap->last_kind, row->kind);
		struct life life = { row->time,
				     row->end_time,
				     row->start,
				     .size = row->size,
				     .turn = 2 * tier->lives.len,
				     .came_open = row->end_time == VALUE_UNKNOWN };
		if (row->size >= LARGE_SIZE) {
			life.size = LARGE_SIZE + heap->large_sizes.len;
			vec_push(&heap->large_sizes, row->size);
		}
		if (row->size)
			life.stack_id = rowmap_intern_n(&heap->stack_ids,
							(uint64_t[]){ process->id, row->stack }, 2);
		if (heap->stack_ids.len > heap->first_rows.len) {
			vec_push(&heap->first_rows, *row);
			vec_push(&heap->block_counts, 0);
		}
		if (row->size)
			heap->block_counts.at[life.stack_id]++;
		if (row->kind != ALLOCATION_MMAP && !crosses_shards(row->start, row->size)) {
			shards_add(&tier->shards, &life);
		} else {
			life.turn++;
			vec_push(&tier->lives, life);
		}
	}
}

static struct error *add_part(void *heap, const struct sideband *part)
{
	heap_add(heap, part->allocations.at, part->allocations.len);
	return NULL;
}

struct error *heap_read(struct heap *heap, const struct trace *trace)
{
	return trace_scan_table(trace, TRACE_ALLOCATIONS, add_part, heap);
}

void heap_destroy(struct heap *heap)
{
	if (!heap)
		return;
	vec_for_each(item, &heap->processes) {
		struct process *process = *item;
		for (struct tier *tier = process->tiers; tier < process->tiers + ALLOCATION_KINDS;
		     tier++) {
			vec_deinit(&tier->lives);
			shards_destroy(tier->shards);
			vec_deinit(&tier->levels);
			free(tier->order);
			free(tier->buckets);
		}
		layer_deinit(&process->mapped);
		if (process->dropped)
			rowmap_deinit(process->dropped);
	}
	vec_deinit(&heap->processes);
	history_deinit(&heap->by_pid);
	rowmap_deinit(&heap->stack_ids);
	vec_deinit(&heap->first_rows);
	vec_deinit(&heap->block_counts);
	vec_deinit(&heap->large_sizes);
	arena_deinit(&heap->arena);
	free(heap);
}

size_t heap_stack_count(const struct heap *heap)
{
	return heap->stack_ids.len;
}

const struct allocation *heap_stack(const struct heap *heap, size_t stack_id)
{
	return &heap->first_rows.at[stack_id];
}

uint64_t heap_stack_blocks(const struct heap *heap, size_t stack_id)
{
	return heap->block_counts.at[stack_id];
}

/* Indices are in order of time, so a bucket of one node is searched without visiting its blocks.
 * `*begun` keeps for the next call how many blocks had begun by then, and starts as SIZE_MAX. */
static const struct life *last_in_node(const struct heap *heap, const struct tier *tier,
				       uint64_t node, uint64_t time, size_t *begun)
{
	enum { FEW = 8 };
	const struct bucket *bucket = &tier->buckets[bucket_of(tier, node)];
	const struct life *lives = tier->lives.at;
	const uint32_t *order = tier->order + bucket->start;
	size_t count = bucket[1].start - bucket->start;
	if (!count || (bucket->node != node && bucket->node != SEVERAL_NODES))
		return NULL;
	if (count > FEW && bucket->node == node) {
		if (*begun == SIZE_MAX)
			*begun = vec_count_up_to(&tier->lives, time);
		for (; count > 1; count -= count / 2) {
			__builtin_prefetch(order + count / 4);
			__builtin_prefetch(order + count / 2 + count / 4);
			order += order[count / 2] < *begun ? count / 2 : 0;
		}
	}
	for (; count > 1; count -= count / 2) {
		const struct life *middle = &lives[order[count / 2]];
		uint64_t its = node_of_life(heap, middle);
		if (its < node || (its == node && middle->time <= time))
			order += count / 2;
	}
	const struct life *life = &lives[*order];
	return node_of_life(heap, life) == node && life->time <= time ? life : NULL;
}

/* The process's last block to cover the address, which may have ended since. */
static struct life find_own(const struct heap *heap, const struct process *process,
			    enum allocation_kind kind, uint64_t time, uint64_t addr)
{
	if (kind == ALLOCATION_MMAP) {
		const struct life *life = layer_find(&process->mapped, time, addr, &EXTENT_ALL);
		return life ? *life : (struct life){ 0 };
	}
	const struct tier *tier = &process->tiers[kind];
	struct life last = shards_find(tier->shards, time, addr);
	if (last.size && time < last.end_time)
		return last;
	size_t begun = SIZE_MAX;
	vec_for_each(level, &tier->levels) {
		uint64_t middle = (addr >> level->bit | 1) << level->bit;
		if (!span_has(level->addr, addr) ||
		    MAX(addr, middle) - MIN(addr, middle) > level->largest)
			continue;
		const struct life *life =
			last_in_node(heap, tier, node_of(addr, level->bit), time, &begun);
		if (!life || addr - life->start >= size_of(heap, life))
			continue;
		if (time < life->end_time)
			return *life;
		last = *life;
	}
	return last;
}

struct life heap_find_live(const struct heap *heap, const struct process *process,
			   enum allocation_kind kind, uint64_t time, uint64_t addr)
{
	const struct process *owner = process;
	struct life life = { 0 };
	uint64_t then = time;
	for (; owner && !(life = find_own(heap, owner, kind, then, addr)).size;
	     owner = owner->parent)
		then = owner->fork_time;
	if (!life.size || then >= life.end_time)
		return (struct life){ 0 };
	for (; process != owner; time = process->fork_time, process = process->parent) {
		const uint64_t *end =
			process->dropped ? rowmap_get(process->dropped, DROPPED_KEY(life, kind))
					 : NULL;
		if (end && *end <= time)
			return (struct life){ 0 };
	}
	return life;
}

enum { HINT_SHIFT = 16 }; /* a smaller block is not worth a hint */

/* Only a process's own blocks leave one, as an inherited one may end sooner. */
static void leave_hint(const struct heap *heap, const struct life *life, uint64_t time,
		       uint64_t addr, struct heap_hint found, struct heap_hint *hint)
{
	if (found.process->parent && life->time <= found.process->fork_time)
		return;
	found.valid = (struct extent){ { life->start, last_of(heap, life) },
				       { life->time, life->end_time - 1 } };
	history_find(&heap->by_pid, found.pid, time, &found.valid.time);
	if (found.block.kind == ALLOCATION_MMAP)
		layer_find(&found.process->mapped, time, addr, &found.valid);
	*hint = found;
}

struct heap_block heap_find(const struct heap *heap, struct heap_hints *hints, uint64_t pid,
			    uint64_t time, uint64_t addr)
{
	struct heap_hint *hint =
		&hints->by_address[(addr >> HINT_SHIFT) % ARRAY_LEN(hints->by_address)];
	bool holds = hint->process && hint->pid == pid && span_has(hint->valid.addr, addr) &&
		     span_has(hint->valid.time, time);
	const struct process *process = holds ? hint->process
					: time == VALUE_UNKNOWN
						? NULL
						: history_find(&heap->by_pid, pid, time, NULL);
	for (unsigned rank = MAX(heap->last_kind, ALLOCATION_MMAP) + 1; process && rank--;) {
		enum allocation_kind kind = rank >= ALLOCATION_CARVED ? rank
					    : rank		      ? ALLOCATION_HEAP
								      : ALLOCATION_MMAP;
		if (holds && kind == hint->block.kind)
			return hint->block;
		struct life life = heap_find_live(heap, process, kind, time, addr);
		if (!life.size)
			continue;
		struct heap_block block = { life.start, size_of(heap, &life), life.time,
					    life.stack_id, kind };
		if (block.size >> HINT_SHIFT)
			leave_hint(heap, &life, time, addr,
				   (struct heap_hint){ pid, .process = process, .block = block },
				   hint);
		return block;
	}
	return (struct heap_block){ 0 };
}

static struct allocation row_of(const struct heap *heap, uint64_t pid, enum allocation_kind kind,
				const struct life *life)
{
	return (struct allocation){ .time = life->time,
				    .end_time = life->end_time,
				    .pid = pid,
				    .start = life->start,
				    .size = size_of(heap, life),
				    .stack = heap_stack(heap, life->stack_id)->stack,
				    .kind = kind };
}

static void list_life(void *lives, const struct life *life)
{
	vec_push((life_vec *)lives, *life);
}

/* All of a tier's, by time. */
static life_vec list_lives(const struct tier *tier)
{
	life_vec lives = { 0 };
	vec_append(&lives, &tier->lives);
	shards_visit(tier->shards, list_life, &lives);
	vec_radix_sort(&lives);
	return lives;
}

static bool holds_now(const struct heap *heap, const struct process *process, struct allocation now,
		      const struct life *life, uint64_t addr)
{
	struct life found = heap_find_live(heap, process, now.kind, now.time, addr);
	return is_same_life(&found, life) && found.end_time == life->end_time;
}

/* Saves those of the owner's blocks that the process has. */
static void save_live(const struct heap *heap, const struct process *process,
		      const struct process *owner, struct allocation now, struct sideband *out)
{
	SCOPED(vec_release) life_vec lives = list_lives(&owner->tiers[now.kind]);
	vec_for_each(life, &lives) {
		if (!life->size || !holds_now(heap, process, now, life, life->start) ||
		    !holds_now(heap, process, now, life, last_of(heap, life)))
			continue;
		vec_push(&out->allocations, row_of(heap, now.pid, now.kind, life));
		/* What an ancestor does after the fork is no concern of the child's. */
		if (owner != process)
			vec_last(&out->allocations)->end_time = VALUE_UNKNOWN;
	}
}

void heap_save_state(const struct heap *heap, uint64_t pid, uint64_t time, struct sideband *out)
{
	const struct process *process = history_find(&heap->by_pid, pid, time, NULL);
	if (!process)
		return;
	size_t first = out->allocations.len;
	for (enum allocation_kind kind = ALLOCATION_HEAP; kind < ALLOCATION_KINDS; kind++)
		for (const struct process *owner = process; owner; owner = owner->parent)
			save_live(heap, process, owner,
				  (struct allocation){ .time = time, .pid = pid, .kind = kind },
				  out);

	SCOPED(rowmap_deinit) struct rowmap stacks;
	rowmap_init(&stacks, 1, 0);
	for (size_t i = first; i < out->allocations.len; i++)
		rowmap_intern(&stacks, &out->allocations.at[i].stack);
	for (enum allocation_kind kind = ALLOCATION_HEAP; kind < ALLOCATION_KINDS; kind++) {
		SCOPED(vec_release) life_vec lives = list_lives(&process->tiers[kind]);
		vec_for_each(life, &lives) {
			if (!life->size)
				continue;
			struct allocation row = row_of(heap, pid, kind, life);
			size_t known = stacks.len;
			/* At an address that no block has, so that it ends none. */
			row.start = UINT64_MAX - row.size;
			row.end_time = row.time;
			if (row.stack && rowmap_intern(&stacks, &row.stack) == known)
				vec_push(&out->allocations, row);
		}
	}
}
