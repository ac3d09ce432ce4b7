#include "record/sources/heap/pools.h"

#include "decode/range/extent.h"
#include "fmt/trace/sideband.h"

enum { DEPTHS = ALLOCATION_KINDS - ALLOCATION_CARVED, FEW_STARTS = 64 };
enum { ORIGIN_POOL, ORIGIN_STACK, ORIGIN_WORDS };

struct pool {
	u64_vec starts; /* of its blocks, and of some that have ended */
	size_t live;
};

struct pools {
	struct block_set sets[DEPTHS]; /* the `id` of a block is an index in `origins` */
	unsigned depths;	       /* that have been used */
	struct rowmap origins;
	struct rowmap names; /* a pool's name -> 1 + its index in `list`, or 0 */
	VEC(struct pool) list;
};

struct pools *pools_create(void)
{
	struct pools *pools = xcalloc(1, sizeof(*pools));
	for (unsigned depth = 0; depth < DEPTHS; depth++)
		block_set_init(&pools->sets[depth]);
	rowmap_init(&pools->origins, ORIGIN_WORDS, 0);
	rowmap_init(&pools->names, 1, 1);
	return pools;
}

void pools_destroy(struct pools *pools)
{
	if (!pools)
		return;
	for (unsigned depth = 0; depth < DEPTHS; depth++)
		block_set_deinit(&pools->sets[depth]);
	rowmap_deinit(&pools->origins);
	rowmap_deinit(&pools->names);
	vec_for_each(pool, &pools->list)
		vec_deinit(&pool->starts);
	vec_deinit(&pools->list);
	free(pools);
}

void pools_visit(struct pools *pools, block_visitor *visit, void *context)
{
	for (unsigned depth = 0; depth < pools->depths; depth++)
		block_set_visit(&pools->sets[depth], visit, context);
}

uint32_t pools_stack_of(const struct pools *pools, const struct block *block)
{
	return rowmap_key(&pools->origins, block->id)[ORIGIN_STACK];
}

static struct pool *pool_of(const struct pools *pools, const struct block *block)
{
	return &pools->list.at[rowmap_key(&pools->origins, block->id)[ORIGIN_POOL]];
}

static struct pool *pool_named(const struct pools *pools, uint64_t name)
{
	const uint64_t *number = rowmap_get(&pools->names, &name);
	return number && *number ? &pools->list.at[*number - 1] : NULL;
}

static unsigned depth_of(const struct block *block)
{
	return block->kind - ALLOCATION_CARVED;
}

struct block *pools_find(struct pools *pools, uint64_t start, uint64_t size)
{
	struct block *block = NULL;
	for (unsigned depth = pools->depths; !block && depth--;)
		block = block_set_find(&pools->sets[depth], start, size);
	return block;
}

/* The innermost, and only of `pool` unless that is NULL. */
static struct block *find_start(struct pools *pools, uint64_t start, const struct pool *pool)
{
	for (unsigned depth = pools->depths; depth--;) {
		struct block *block = block_set_find(&pools->sets[depth], start, 1);
		if (block && block->start == start && (!pool || pool_of(pools, block) == pool))
			return block;
	}
	return NULL;
}

static void drop_ended_starts(struct pools *pools, struct pool *pool)
{
	u64_vec_sort_unique(&pool->starts);
	size_t kept = 0;
	vec_for_each(start, &pool->starts)
		if (find_start(pools, *start, pool))
			pool->starts.at[kept++] = *start;
	pool->starts.len = kept;
}

static void insert(void *context, struct block *block)
{
	struct pools *pools = context;
	struct pool *pool = pool_of(pools, block);
	if (pool->starts.len > 4 * pool->live + FEW_STARTS)
		drop_ended_starts(pools, pool);
	vec_push(&pool->starts, block->start);
	pool->live++;
	block_set_add(&pools->sets[depth_of(block)], block);
	pools->depths = MAX(pools->depths, depth_of(block) + 1);
}

struct pools *pools_copy(struct pools *pools)
{
	struct pools *copy = pools_create();
	for (size_t i = 0; i < pools->origins.len; i++)
		rowmap_intern(&copy->origins, rowmap_key(&pools->origins, i));
	for (size_t i = 0; i < pools->names.len; i++)
		*rowmap_at(&copy->names, rowmap_key(&pools->names, i)) =
			*rowmap_values(&pools->names, i);
	for (size_t i = 0; i < pools->list.len; i++)
		vec_push(&copy->list, (struct pool){ 0 });
	pools_visit(pools, insert, copy);
	return copy;
}

static void end_alone(struct pools *pools, struct block *block, struct pools_listener listener)
{
	listener.ended(listener.context, block);
	pool_of(pools, block)->live--;
	block_set_remove(&pools->sets[depth_of(block)], block);
}

static void clear_from(struct pools *pools, unsigned depth, uint64_t start, uint64_t size,
		       struct pools_listener listener)
{
	for (; size && depth < pools->depths; depth++)
		for (struct block *block;
		     (block = block_set_find(&pools->sets[depth], start, size));)
			end_alone(pools, block, listener);
}

void pools_clear(struct pools *pools, uint64_t start, uint64_t size, struct pools_listener listener)
{
	clear_from(pools, 0, start, size, listener);
}

static bool holds(const struct pools *pools, const struct block *outer, const struct block *block)
{
	return outer->size > block->size && outer->start <= block->start &&
	       block->start - outer->start <= outer->size - block->size &&
	       pool_of(pools, outer) != pool_of(pools, block);
}

static void place(struct pools *pools, struct block block, struct pools_listener listener)
{
	unsigned inside = 0;
	for (unsigned depth = 0; depth < pools->depths; depth++) {
		struct block_set *set = &pools->sets[depth];
		for (struct block *other; (other = block_set_find(set, block.start, block.size));) {
			if (depth + 1 < DEPTHS && holds(pools, other, &block)) {
				inside = depth + 1;
				break;
			}
			end_alone(pools, other, listener);
		}
	}
	block.kind = ALLOCATION_CARVED + inside;
	insert(pools, &block);
}

void pools_carve(struct pools *pools, struct block block, uint64_t pool, uint32_t stack,
		 struct pools_listener listener)
{
	uint64_t *number = rowmap_at(&pools->names, &pool);
	if (!*number) {
		vec_push(&pools->list, (struct pool){ 0 });
		*number = pools->list.len;
	}
	block.id = rowmap_intern(&pools->origins, (uint64_t[]){ *number - 1, stack });
	place(pools, block, listener);
}

static struct block *find_meant(struct pools *pools, uint64_t start, uint64_t name)
{
	const struct pool *pool = pool_named(pools, name);
	return (pool ? find_start(pools, start, pool) : NULL) ?: find_start(pools, start, NULL);
}

bool pools_free(struct pools *pools, uint64_t start, uint64_t pool, struct pools_listener listener)
{
	const struct block *block = find_meant(pools, start, pool);
	if (block)
		clear_from(pools, depth_of(block), start, block->size, listener);
	return block;
}

/* What lay inside it stays, as far as it still does. */
static void change(struct pools *pools, struct block *old, struct block block,
		   struct pools_listener listener)
{
	uint64_t start = old->start, end = end_of(start, old->size);
	uint64_t from = MAX(start, block.start), to = MIN(end, end_of(block.start, block.size));
	unsigned depth = depth_of(old);
	block.id = old->id;
	block.kind = old->kind;
	end_alone(pools, old, listener);
	if (from >= to) {
		clear_from(pools, depth + 1, start, end - start, listener);
		if (block.size)
			place(pools, block, listener);
		return;
	}
	clear_from(pools, depth + 1, start, from - start, listener);
	clear_from(pools, depth + 1, to, end - to, listener);
	clear_from(pools, depth, block.start, from - block.start, listener);
	clear_from(pools, depth, to, end_of(block.start, block.size) - to, listener);
	insert(pools, &block);
}

void pools_change(struct pools *pools, uint64_t old, struct block block, uint64_t pool,
		  struct pools_listener listener)
{
	struct block *found = find_meant(pools, old, pool);
	if (found)
		change(pools, found, block, listener);
}

void pools_trim(struct pools *pools, uint64_t name, struct block kept,
		struct pools_listener listener)
{
	struct pool *pool = pool_named(pools, name);
	if (!pool)
		return;
	SCOPED(u64_vec_deinit) u64_vec starts = pool->starts;
	pool->starts = (u64_vec){ 0 };
	vec_for_each(start, &starts) {
		struct block *block = find_start(pools, *start, pool);
		if (!block)
			continue;
		uint64_t from = MAX(*start, kept.start);
		uint64_t to = MIN(end_of(*start, block->size), end_of(kept.start, kept.size));
		struct block rest = { from, from < to ? to - from : 0, .time = kept.time };
		if (rest.size == block->size)
			vec_push(&pool->starts, *start);
		else
			change(pools, block, rest, listener);
	}
}

void pools_rename(struct pools *pools, uint64_t pool, uint64_t name)
{
	uint64_t *old = rowmap_at(&pools->names, &pool), number = *old;
	*old = 0;
	*rowmap_at(&pools->names, &name) = number;
}
