/* The inside of a heap, which heap.c fills and searches and heap_index.c puts in order. */
#pragma once

#include "decode/heap/heap.h"
#include "decode/range/history.h"
#include "decode/range/layer.h"

/* A row's life in the process that made it. A size of 0 ends a block, or as an answer is none. */
struct life {
	uint64_t time, end_time;
	uint64_t start;
	uint32_t size; /* see size_of() */
	uint32_t stack_id;
	/* Orders the blocks of one moment as they came: twice the number of the tier's `lives`
	 * before it, plus 1 if it is one of those. */
	uint32_t turn;
	bool came_open; /* its row had no end */
};
typedef VEC(struct life) life_vec;

/* Of the rows of one moment, ends come before blocks. */
static inline bool life_precedes(const struct life *a, const struct life *b)
{
	if (a->time != b->time)
		return a->time < b->time;
	return b->size && (!a->size || a->turn < b->turn);
}

static inline bool is_same_life(const struct life *a, const struct life *b)
{
	return a->time == b->time && a->start == b->start && a->size == b->size;
}

/* A stable sort, fastest where rows are nearly in order. */
void sort_by_time(life_vec *lives);

#define LARGE_SIZE BIT(31)

/* The heap blocks whose first and last addresses agree in all bits above `bit`, and not in it. */
struct level {
	unsigned bit;
	struct span addr; /* around them all */
	uint64_t largest;
};

struct bucket {
	uint64_t node;	/* of all its blocks, or SEVERAL_NODES */
	uint32_t start; /* in `order`; it ends where the next starts */
};

enum { SEVERAL_NODES = 0 };

/* A process's blocks of one kind. Those of mmap have only `lives`. */
struct tier {
	struct shards *shards; /* most of them; may be NULL */
	life_vec lives;	       /* the others; by time, once indexed */
	VEC(struct level) levels;
	/* Indices of blocks, in order of a hash of their node, their node and their time. */
	uint32_t *order;
	struct bucket *buckets;
	size_t bucket_count;
};

/* What a pid stands for from one fork or exec to the next. */
struct process {
	size_t id;
	struct tier tiers[ALLOCATION_KINDS];
	struct layer mapped;
	bool has_names; /* see range_name.h */
	const struct process *parent;
	uint64_t fork_time;
	struct rowmap *dropped; /* an inherited life's DROPPED_KEY() -> when it ended here */
};

#define DROPPED_KEY(life, kind)                                                 \
	(uint64_t[])                                                            \
	{                                                                       \
		(life).time, (life).start, (uint64_t)(kind) << 32 | (life).size \
	}

struct heap {
	const struct sideband *sideband;
	size_t row_count;
	unsigned last_kind; /* the highest that a row has */
	u64_vec large_sizes;
	struct history by_pid;
	VEC(struct process *) processes;   /* parents first */
	struct rowmap stack_ids;	   /* of process and stack */
	VEC(struct allocation) first_rows; /* by stack_id */
	u64_vec block_counts;		   /* likewise */
	struct arena arena;
};

static inline uint64_t size_of(const struct heap *heap, const struct life *life)
{
	return life->size < LARGE_SIZE ? life->size : heap->large_sizes.at[life->size - LARGE_SIZE];
}

/* The aligned run of 2 << bit addresses around `addr`, numbered as a node of a binary tree. */
static inline uint64_t node_of(uint64_t addr, unsigned bit)
{
	return (BIT(63) | addr >> 1) >> bit;
}

static inline uint64_t last_of(const struct heap *heap, const struct life *life)
{
	return life->start + size_of(heap, life) - 1;
}

static inline unsigned bit_of(const struct heap *heap, const struct life *life)
{
	return 63 - __builtin_clzll((life->start ^ last_of(heap, life)) | 1);
}

static inline uint64_t node_of_life(const struct heap *heap, const struct life *life)
{
	return node_of(life->start, bit_of(heap, life));
}

static inline size_t bucket_of(const struct tier *tier, uint64_t node)
{
	return (hash_mix(0, node) >> 32) * tier->bucket_count >> 32;
}

/* The block, its own or inherited, that holds the address. `process` may be NULL. */
struct life heap_find_live(const struct heap *heap, const struct process *process,
			   enum allocation_kind kind, uint64_t time, uint64_t addr);
