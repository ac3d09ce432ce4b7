#include "record/sources/heap/process.h"

#include "record/sources/heap/pools.h"

/* The values of a row of `stacks`. */
enum {
	STACK_ID_IN_TRACE,
	STACK_ANNOUNCES,
	STACK_FRAMES,
	STACK_WORDS = STACK_FRAMES + HEAP_STACK_DEPTH
};

struct heap_process {
	uint64_t pid;
	uint64_t *stacks_written;
	uint64_t now;		 /* when the latest event ended blocks; it starts them 1 ns later */
	struct block_set blocks; /* the `id` of each is an index in `stacks` */
	struct block_set mapped; /* the places of its mmap blocks, once more */
	struct pools *pools;	 /* or NULL */
	uint64_t some_freed;	 /* the time of the last HEAP_FREE_SOME */
	struct rowmap stacks;	 /* by the sender's ID */
	struct rowmap moved; /* an address given to mremap() -> whether an mmap block was there */
	unsigned mapping_calls; /* between HEAP_MAPPING and HEAP_MAPPED */
	struct {
		uint64_t start, end;
	} prepared;    /* see opens_prepared() */
	bool inherits; /* it also has blocks of its parent, which are not among these */
	bool has_unwritten;
};

/* What the handling of an event needs. */
struct update {
	struct heap_process *process;
	struct sideband *out;
};

struct heap_process *heap_process_create(uint64_t pid, uint64_t *stacks_written)
{
	struct heap_process *process = xcalloc(1, sizeof(*process));
	process->pid = pid;
	block_set_init(&process->blocks);
	block_set_init(&process->mapped);
	rowmap_init(&process->stacks, 1, STACK_WORDS);
	rowmap_init(&process->moved, 1, 1);
	process->stacks_written = stacks_written;
	return process;
}

void heap_process_destroy(struct heap_process *process)
{
	block_set_deinit(&process->blocks);
	block_set_deinit(&process->mapped);
	pools_destroy(process->pools);
	rowmap_deinit(&process->stacks);
	rowmap_deinit(&process->moved);
	free(process);
}

bool heap_process_has_pools(const struct heap_process *process)
{
	return process->pools;
}

static uint64_t write_stack(const struct update *update, size_t index)
{
	uint64_t *stack = rowmap_values(&update->process->stacks, index);
	if (stack[STACK_ID_IN_TRACE])
		return stack[STACK_ID_IN_TRACE];
	uint64_t id = stack[STACK_ID_IN_TRACE] = ++*update->process->stacks_written;
	for (size_t depth = 0; depth < HEAP_STACK_DEPTH && stack[STACK_FRAMES + depth]; depth++)
		vec_push(&update->out->stack_frames,
			 (struct stack_frame){ .stack = id,
					       .depth = depth,
					       .ip = stack[STACK_FRAMES + depth],
					       .announces = !depth && stack[STACK_ANNOUNCES] });
	return id;
}

static void write_block(void *context, struct block *block)
{
	const struct update *update = context;
	if (block->written)
		return;
	block->written = true;
	size_t stack = block->kind >= ALLOCATION_CARVED
			       ? pools_stack_of(update->process->pools, block)
			       : block->id;
	vec_push(&update->out->allocations,
		 (struct allocation){ .time = block->time,
				      .end_time = VALUE_UNKNOWN,
				      .pid = update->process->pid,
				      .start = block->start,
				      .size = block->size,
				      .stack = write_stack(update, stack),
				      .kind = block->kind });
}

static void write_end(const struct update *update, uint64_t time, uint64_t start,
		      enum allocation_kind kind)
{
	vec_push(&update->out->allocations, (struct allocation){ .time = time,
								 .end_time = VALUE_UNKNOWN,
								 .pid = update->process->pid,
								 .start = start,
								 .kind = kind });
}

static void write_end_now(void *context, struct block *block)
{
	const struct update *update = context;
	if (block->written)
		write_end(update, update->process->now, block->start, block->kind);
}

static struct pools_listener listener_of(const struct update *update)
{
	return (struct pools_listener){ write_end_now, (void *)update };
}

static void clear_pools(const struct update *update, uint64_t start, uint64_t size)
{
	if (update->process->pools)
		pools_clear(update->process->pools, start, size, listener_of(update));
}

static void end_block(const struct update *update, struct block *block)
{
	write_end_now((void *)update, block);
	if (block->kind == ALLOCATION_HEAP)
		clear_pools(update, block->start, block->size);
	struct block_set *mapped = &update->process->mapped;
	if (block->kind == ALLOCATION_MMAP)
		block_set_remove(mapped, block_set_find(mapped, block->start, 1));
	block_set_remove(&update->process->blocks, block);
}

/* For a heap block that has ended unseen. Nobody knows when, so it keeps none of its samples. */
static void retract_block(const struct update *update, struct block *block)
{
	if (block->written)
		write_end(update, block->time + 1, block->start, block->kind);
	clear_pools(update, block->start, block->size);
	block_set_remove(&update->process->blocks, block);
}

/* What a process has inherited is not listed here. A block that ends as it starts covers it up. */
static void hide_inherited(const struct update *update, uint64_t start, uint64_t size,
			   enum allocation_kind kind)
{
	const struct heap_process *process = update->process;
	if (process->inherits && size)
		vec_push(&update->out->allocations, (struct allocation){ .time = process->now,
									 .end_time = process->now,
									 .pid = process->pid,
									 .start = start,
									 .size = size,
									 .kind = kind });
}

/* Takes the place, stack and kind from `like`. */
static void start_block(struct heap_process *process, struct block like)
{
	like.time = process->now + 1;
	like.written = like.moving = false;
	block_set_add(&process->blocks, &like);
	if (like.kind == ALLOCATION_MMAP)
		block_set_add(&process->mapped, &like);
	process->has_unwritten = true;
}

/* The program's numbers can be anything, but no range goes round the end of the addresses. */
static uint64_t fitted(uint64_t start, uint64_t size)
{
	return MIN(size, UINT64_MAX - start);
}

/* Ends the blocks in a range. What a mapping has outside it lives on. If the range is `reused`,
 * rather than mapped anew, a heap block there must have been freed. */
static void clear_range(const struct update *update, uint64_t start, uint64_t size, bool reused)
{
	size = fitted(start, size);
	clear_pools(update, start, size);
	for (struct block *block;
	     size && (block = block_set_find(&update->process->blocks, start, size));) {
		struct block before = *block, after = *block;
		uint64_t end = block->start + block->size;
		if (reused && block->kind == ALLOCATION_HEAP && !block->moving &&
		    block->time > update->process->some_freed)
			retract_block(update, block);
		else
			end_block(update, block);
		if (before.kind != ALLOCATION_MMAP)
			continue;
		before.size = start - before.start;
		after.start = start + size;
		after.size = end - after.start;
		if (before.start < start)
			start_block(update->process, before);
		if (after.start < end)
			start_block(update->process, after);
	}
}

static void add_block(const struct update *update, const struct heap_event *event,
		      enum allocation_kind kind)
{
	/* malloc(0) too is freed one day. */
	struct block block = { .start = event->start,
			       .size = fitted(event->start, MAX(event->size, 1)),
			       .id = rowmap_intern(&update->process->stacks, &event->stack),
			       .kind = kind };
	clear_range(update, block.start, block.size, kind == ALLOCATION_HEAP);
	if (block.size)
		start_block(update->process, block);
}

static void release(const struct update *update, uint64_t start, bool only_if_moving)
{
	struct block *block = block_set_find(&update->process->blocks, start, 1);
	if (!block && update->process->inherits)
		write_end(update, update->process->now, start, ALLOCATION_HEAP);
	else if (block && block->start == start && (block->moving || !only_if_moving))
		end_block(update, block);
	else if (block && block->kind == ALLOCATION_HEAP && !only_if_moving)
		retract_block(update, block);
}

static void unmap(const struct update *update, uint64_t start, uint64_t size)
{
	clear_range(update, start, size, false);
	hide_inherited(update, start, size, ALLOCATION_HEAP);
	hide_inherited(update, start, size, ALLOCATION_MMAP);
}

/* The simulator tells that the old range is gone before the shim tells where it went. */
static void note_moving(struct heap_process *process, uint64_t start)
{
	struct block *block = block_set_find(&process->blocks, start, 1);
	bool anonymous = block && block->kind == ALLOCATION_MMAP;
	if (block)
		block->moving = true;
	if (anonymous || rowmap_get(&process->moved, &start))
		*rowmap_at(&process->moved, &start) = anonymous;
}

static void remap(const struct update *update, const struct heap_event *event)
{
	const struct block *old = block_set_find(&update->process->blocks, event->old, 1);
	const uint64_t *anonymous = rowmap_get(&update->process->moved, &event->old);
	if (!old || old->moving)
		unmap(update, event->old, event->old_size);
	unmap(update, event->start, event->size);
	if (anonymous && *anonymous)
		add_block(update, event, ALLOCATION_MMAP);
}

static void list_heap_block(void *starts, struct block *block)
{
	if (block->kind == ALLOCATION_HEAP)
		vec_push((u64_vec *)starts, block->start);
}

static void free_all(const struct update *update)
{
	struct block_set *blocks = &update->process->blocks;
	SCOPED(u64_vec_deinit) u64_vec starts = { 0 };
	block_set_visit(blocks, list_heap_block, &starts);
	vec_for_each(start, &starts)
		end_block(update, block_set_find(blocks, *start, 1));
	hide_inherited(update, 0, INT64_MAX, ALLOCATION_HEAP);
}

/* Whether code that announces blocks is an allocator shows in how many callers it has. So the first
 * block of each is written, sampled or not. */
static void carve(const struct update *update, struct block block, const struct heap_event *event)
{
	struct heap_process *process = update->process;
	size_t index = rowmap_intern(&process->stacks, &event->stack);
	pools_carve(process->pools, block, event->pool, index, listener_of(update));
	const uint64_t *stack = rowmap_values(&process->stacks, index);
	struct block *first = stack[STACK_ANNOUNCES] && !stack[STACK_ID_IN_TRACE]
				      ? pools_find(process->pools, block.start, block.size)
				      : NULL;
	if (first)
		write_block((void *)update, first);
}

static void apply_to_pools(const struct update *update, const struct heap_event *event)
{
	struct heap_process *process = update->process;
	struct pools *pools = process->pools = process->pools ?: pools_create();
	struct pools_listener listener = listener_of(update);
	struct block block = { event->start, fitted(event->start, event->size),
			       .time = process->now + 1 };
	process->has_unwritten = true;
	if (event->change == HEAP_CARVE) {
		if (event->old)
			pools_free(pools, event->old, event->pool, listener);
		/* An empty block often has the address of the next. */
		if (block.start && block.size)
			carve(update, block, event);
	} else if (event->change == HEAP_UNCARVE) {
		if (!pools_free(pools, event->start, event->pool, listener) && event->start)
			pools_trim(pools, event->start, (struct block){ 0 }, listener);
	} else if (event->change == HEAP_RECARVE) {
		pools_change(pools, event->old, block, event->pool, listener);
	} else if (event->change == HEAP_POOL_TRIM) {
		pools_trim(pools, event->pool, block, listener);
	} else {
		pools_rename(pools, event->pool, event->start);
	}
}

static void write_all(struct update *update)
{
	struct heap_process *process = update->process;
	if (process->has_unwritten)
		block_set_visit(&process->blocks, write_block, update);
	if (process->has_unwritten && process->pools)
		pools_visit(process->pools, write_block, update);
	process->has_unwritten = false;
}

static void inherit_if_pool(void *context, struct block *block)
{
	struct heap_process *child = context;
	if (block->kind != ALLOCATION_HEAP || !pools_find(child->pools, block->start, block->size))
		return;
	struct block copy = *block;
	copy.time = child->now;
	block_set_add(&child->blocks, &copy);
}

/* The blocks are written first, since the child has none of their stacks. */
void heap_process_inherit_pools(struct heap_process *child, struct heap_process *parent,
				struct sideband *out)
{
	if (!parent->pools || child->pools)
		return;
	write_all(&(struct update){ parent, out });
	child->pools = pools_copy(parent->pools);
	block_set_visit(&parent->blocks, inherit_if_pool, child);
}

void heap_process_expect(const struct heap_process *process, const struct heap_event *events,
			 size_t count)
{
	uint64_t addresses[BLOCK_SET_MOST_EXPECTED];
	count = MIN(count, ARRAY_LEN(addresses));
	for (size_t i = 0; i < count; i++)
		addresses[i] = events[i].start;
	block_set_expect(&process->blocks, addresses, count);
}

void heap_process_apply(struct heap_process *process, const struct heap_event *event,
			struct sideband *out)
{
	struct update update = { process, out };
	if (event->change != HEAP_FRAME)
		process->now = MAX(event->time, process->now + HEAP_EVENT_NS);

	switch (event->change) {
	case HEAP_FORKING:
		write_all(&update);
		break;
	case HEAP_FORKED:
		process->inherits = true;
		break;
	case HEAP_FRAME:
		if (event->old)
			rowmap_at(&process->stacks, &event->stack)[STACK_ANNOUNCES] = true;
		if (event->size < HEAP_STACK_DEPTH)
			rowmap_at(&process->stacks, &event->stack)[STACK_FRAMES + event->size] =
				event->start;
		break;
	case HEAP_ALLOC:
		if (event->old)
			release(&update, event->old, true);
		if (event->start)
			add_block(&update, event, ALLOCATION_HEAP);
		break;
	case HEAP_FREE:
		release(&update, event->start, false);
		break;
	case HEAP_MAP:
		add_block(&update, event, ALLOCATION_MMAP);
		break;
	case HEAP_UNMAP:
		unmap(&update, event->start, event->size);
		break;
	case HEAP_REMAP:
		remap(&update, event);
		break;
	case HEAP_MOVING:
		note_moving(process, event->start);
		break;
	case HEAP_FREE_ALL:
		free_all(&update);
		break;
	case HEAP_FREE_SOME:
		process->some_freed = process->now;
		break;
	case HEAP_CARVE ... HEAP_POOL_MOVE:
		apply_to_pools(&update, event);
		break;
	case HEAP_MAPPING:
		process->mapping_calls++;
		break;
	case HEAP_MAPPED:
		process->mapping_calls -= process->mapping_calls > 0;
		break;
	default:
		break;
	}
}

/* The loader and the thread library map a range, and then open a part of it or what follows it. */
static bool opens_prepared(struct heap_process *process, const struct heap_mapping *mapping)
{
	uint64_t end = mapping->start + mapping->size;
	bool plain = mapping->anonymous && mapping->writable;
	bool opens =
		plain && mapping->start <= process->prepared.end && end > process->prepared.start;
	process->prepared.start = mapping->start;
	process->prepared.end = plain || process->mapping_calls ? 0 : end;
	return opens;
}

void heap_process_map(struct heap_process *process, const struct heap_mapping *mapping,
		      struct sideband *out)
{
	if (!mapping->size || opens_prepared(process, mapping) || process->mapping_calls)
		return;
	struct update update = { process, out };
	uint64_t end = mapping->start + fitted(mapping->start, mapping->size);
	process->now = MAX(mapping->time, process->now + HEAP_EVENT_NS);
	if (!mapping->anonymous) {
		unmap(&update, mapping->start, mapping->size);
		return;
	}
	/* An allocator's memory is recorded again whenever it grows, so heap blocks stay. */
	for (const struct block *block;
	     (block = block_set_find(&process->mapped, mapping->start, mapping->size));) {
		uint64_t from = MAX(block->start, mapping->start);
		clear_range(&update, from, MIN(block->start + block->size, end) - from, false);
	}
	hide_inherited(&update, mapping->start, mapping->size, ALLOCATION_MMAP);
}

void heap_process_touch(struct heap_process *process, uint64_t addr, struct sideband *out)
{
	struct update update = { process, out };
	struct pools *pools = process->pools;
	struct block *block = (pools ? pools_find(pools, addr, 1) : NULL)
				      ?: block_set_find(&process->blocks, addr, 1);
	if (block)
		write_block(&update, block);
}
