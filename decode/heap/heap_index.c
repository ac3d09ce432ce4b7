/* Sweeps each process's rows by time to end its blocks, and then lists the blocks by node. */
#include "decode/heap/block_set.h"
#include "decode/heap/shard.h"

/* Notes that a row of a forked process has ended what the process inherited there. */
static void drop_inherited(struct heap *heap, struct process *process, enum allocation_kind kind,
			   const struct life *row)
{
	struct life life =
		heap_find_live(heap, process->parent, kind, process->fork_time, row->start);
	if (!life.size || (!row->size && life.start != row->start))
		return;
	if (!process->dropped) {
		process->dropped = arena_alloc(&heap->arena, sizeof(*process->dropped));
		rowmap_init(process->dropped, 3, 1);
	}
	uint64_t *end = rowmap_at(process->dropped, DROPPED_KEY(life, kind));
	if (!*end || row->time < *end)
		*end = row->time;
}

/* A merge sort that moves only what is out of place. */
void sort_by_time(life_vec *lives)
{
	life_vec aside = { 0 };
	for (size_t run = 1; run < lives->len; run *= 2) {
		for (size_t middle = run; middle < lives->len; middle += 2 * run) {
			struct life *right = lives->at + middle, *out = right;
			const struct life *end = lives->at + MIN(middle + run, lives->len);
			for (aside.len = 0; aside.len < run && life_precedes(right, out - 1);)
				vec_push(&aside, *--out);
			while (aside.len)
				*out++ = right < end && life_precedes(right, vec_last(&aside))
						 ? *right++
						 : aside.at[--aside.len];
		}
	}
	vec_deinit(&aside);
}

static void sweep_row(const struct heap *heap, struct life *lives, struct block_set *open,
		      uint32_t id)
{
	const struct life *life = &lives[id];
	uint64_t size = size_of(heap, life);
	for (struct block *block; (block = block_set_find(open, life->start, MAX(size, 1))) &&
				  (size || block->start == life->start);) {
		lives[block->id].end_time = life->time;
		block_set_remove(open, block);
	}
	if (size && life->came_open)
		block_set_add(open, &(struct block){ life->start, size, .id = id });
}

/* Gives an end to each block that a later row frees or overlaps, and keeps only the blocks. */
static void end_blocks(const struct heap *heap, life_vec *lives)
{
	SCOPED(block_set_deinit) struct block_set open;
	block_set_init(&open);
	for (size_t id = 0; id < lives->len; id++)
		sweep_row(heap, lives->at, &open, id);
	size_t kept = 0;
	vec_for_each(life, lives)
		if (life->size)
			lives->at[kept++] = *life;
	lives->len = kept;
}

static void find_levels(const struct heap *heap, struct tier *tier)
{
	struct level levels[64] = { 0 };
	vec_for_each(life, &tier->lives) {
		uint64_t last = last_of(heap, life);
		unsigned bit = bit_of(heap, life);
		struct level *level = &levels[bit];
		if (!level->largest)
			*level = (struct level){ bit, .addr = { life->start, last } };
		level->addr = (struct span){ MIN(level->addr.first, life->start),
					     MAX(level->addr.last, last) };
		level->largest = MAX(level->largest, size_of(heap, life));
	}
	/* Most samples are in large blocks, so those are tried first. */
	for (size_t bit = ARRAY_LEN(levels); bit--;)
		if (levels[bit].largest)
			vec_push(&tier->levels, levels[bit]);
}

/* Lives are taken in runs, so that the cache misses on their buckets overlap. */
enum { RUN = 128 };

static size_t find_buckets(const struct heap *heap, const struct tier *tier, size_t end,
			   uint64_t *nodes, struct bucket **buckets)
{
	size_t count = MIN(end, RUN);
	for (size_t i = 0; i < count; i++) {
		nodes[i] = node_of_life(heap, &tier->lives.at[end - 1 - i]);
		buckets[i] = &tier->buckets[bucket_of(tier, nodes[i])];
		__builtin_prefetch(buckets[i]);
	}
	return count;
}

/* Counts each bucket's blocks, and then places them from the back. */
static void fill_buckets(const struct heap *heap, struct tier *tier)
{
	enum { LIVES_PER_BUCKET = 4 };
	size_t total = tier->lives.len;
	tier->bucket_count = total / LIVES_PER_BUCKET + 1;
	tier->buckets = xcalloc(tier->bucket_count + 1, sizeof(*tier->buckets));
	/* vec_grow() gives a large array huge pages. */
	tier->order = vec_grow(NULL, &(size_t){ 0 }, total, sizeof(*tier->order));
	uint64_t nodes[RUN];
	struct bucket *at[RUN];
	for (size_t end = total, count; (count = find_buckets(heap, tier, end, nodes, at));
	     end -= count)
		for (size_t i = 0; i < count; i++)
			at[i]->node = !at[i]->start++ || at[i]->node == nodes[i] ? nodes[i]
										 : SEVERAL_NODES;
	for (size_t i = 1; i <= tier->bucket_count; i++)
		tier->buckets[i].start += tier->buckets[i - 1].start;
	for (size_t end = total, count; (count = find_buckets(heap, tier, end, nodes, at));
	     end -= count)
		for (size_t i = 0; i < count; i++)
			tier->order[--at[i]->start] = end - 1 - i;
}

struct listing {
	uint64_t node;
	uint32_t id;
};

static int compare_listings(const void *left, const void *right)
{
	const struct listing *a = left, *b = right;
	return COMPARE(a->node, b->node) ?: COMPARE(a->id, b->id);
}

/* Most buckets are short. */
static void sort_listings(struct listing *listings, size_t count)
{
	enum { FEW = 32 };
	if (count > FEW) {
		qsort(listings, count, sizeof(*listings), compare_listings);
		return;
	}
	for (size_t i = 1; i < count; i++) {
		struct listing listing = listings[i];
		size_t place = i;
		for (; place && listings[place - 1].node > listing.node; place--)
			listings[place] = listings[place - 1];
		listings[place] = listing;
	}
}

static void sort_buckets(const struct heap *heap, struct tier *tier)
{
	enum { AHEAD = 32 };
	const life_vec *lives = &tier->lives;
	uint32_t *order = tier->order;
	VEC(struct listing) listings = { 0 };
	for (size_t bucket = 0; bucket < tier->bucket_count; bucket++) {
		if (tier->buckets[bucket].node != SEVERAL_NODES)
			continue;
		size_t first = tier->buckets[bucket].start;
		listings.len = 0;
		for (size_t i = first; i < tier->buckets[bucket + 1].start; i++) {
			__builtin_prefetch(&lives->at[order[MIN(i + AHEAD, lives->len - 1)]].start);
			vec_push(&listings,
				 (struct listing){ node_of_life(heap, &lives->at[order[i]]),
						   order[i] });
		}
		sort_listings(listings.at, listings.len);
		vec_for_each(listing, &listings)
			order[first++] = listing->id;
	}
	vec_deinit(&listings);
}

struct indexer {
	struct heap *heap;
	struct process *process;
	enum allocation_kind kind;
	struct sweeper **sweepers;
	size_t jobs;
};

static void drop_under_row(void *context, const struct life *row)
{
	const struct indexer *indexer = context;
	drop_inherited(indexer->heap, indexer->process, indexer->kind, row);
}

static void unpack_row(void *lives, const struct life *row)
{
	vec_push((life_vec *)lives, *row);
	vec_last((life_vec *)lives)->came_open = row->end_time == VALUE_UNKNOWN;
}

static void index_blocks(struct indexer *indexer)
{
	const struct heap *heap = indexer->heap;
	struct tier *tier = &indexer->process->tiers[indexer->kind];
	if (indexer->process->parent) {
		shards_visit(tier->shards, drop_under_row, indexer);
		vec_for_each(life, &tier->lives)
			drop_under_row(indexer, life);
	}
	if (tier->shards && !shards_can_index(tier->shards, heap, &tier->lives)) {
		shards_visit(tier->shards, unpack_row, &tier->lives);
		shards_destroy(tier->shards);
		tier->shards = NULL;
	}
	sort_by_time(&tier->lives);
	end_blocks(heap, &tier->lives);
	if (tier->shards)
		shards_index(tier->shards, heap, &tier->lives, indexer->sweepers, indexer->jobs);
	find_levels(heap, tier);
	if (tier->levels.len) {
		fill_buckets(heap, tier);
		sort_buckets(heap, tier);
	}
}

static void index_mmap_blocks(struct heap *heap, struct process *process)
{
	life_vec *lives = &process->tiers[ALLOCATION_MMAP].lives;
	sort_by_time(lives);
	SCOPED(rowmap_deinit) struct rowmap latest; /* start -> index in `lives` */
	rowmap_init(&latest, 1, 1);
	vec_for_each(life, lives) {
		const uint64_t *index = rowmap_get(&latest, &life->start);
		if (life->size) {
			*rowmap_at(&latest, &life->start) = life - lives->at;
			vec_push(&process->mapped.ranges,
				 (struct layer_range){ life->time, life->start,
						       life->start + size_of(heap, life), life });
		} else if (index) {
			lives->at[*index].end_time = MIN(lives->at[*index].end_time, life->time);
		} else {
			drop_inherited(heap, process, ALLOCATION_MMAP, life);
		}
	}
	layer_index(&process->mapped);
}

static bool has_rows(const struct process *process)
{
	bool any = process->dropped;
	for (unsigned kind = 0; kind < ALLOCATION_KINDS; kind++)
		any |= process->tiers[kind].lives.len || process->tiers[kind].shards;
	return any;
}

void heap_index(struct heap *heap, size_t jobs)
{
	struct sweeper **sweepers = xcalloc(jobs, sizeof(*sweepers));
	vec_for_each(item, &heap->processes) {
		struct process *process = *item;
		/* An ancestor without rows need not be asked. */
		const struct process *parent = process->parent;
		if (parent && !has_rows(parent) && !parent->has_names) {
			process->parent = parent->parent;
			process->fork_time = parent->fork_time;
		}
		for (unsigned kind = 0; kind <= heap->last_kind; kind++)
			if (kind != ALLOCATION_MMAP)
				index_blocks(
					&(struct indexer){ heap, process, kind, sweepers, jobs });
		index_mmap_blocks(heap, process);
	}
	sweepers_destroy(sweepers, jobs);
}
