/* The many small blocks of a tier, packed by the 64 KiB of addresses that hold them.
 *
 * A block's end depends only on the rows that touch its bytes. So each shard logs its own rows in a
 * few bytes each, and is later swept alone, in the cache, beside the blocks that cross its edges.
 * What remains is its blocks by node and time, with fields no wider than their values. */
#pragma once

#include "decode/heap/heap_model.h"

enum { SHARD_BITS = 16 };

static inline bool crosses_shards(uint64_t start, uint64_t size)
{
	return size && (start ^ (start + size - 1)) >> SHARD_BITS;
}

void shards_destroy(struct shards *shards);
/* Takes a block that crosses no edge, or a row of size 0. `*where` starts as NULL. */
void shards_add(struct shards **where, const struct life *row);

/* Calls visit() for each row that was added, or once they are indexed for each block. */
void shards_visit(const struct shards *shards, void (*visit)(void *context, const struct life *row),
		  void *context);

/* Whether the blocks that cross edges meet so few shards that indexing stays linear. */
bool shards_can_index(struct shards *shards, const struct heap *heap, const life_vec *crossing);
/* Then this ends the blocks, also those of `crossing`, which is sorted. `sweepers` is a zeroed
 * array on the heap with a place for each job, which may serve many calls. */
struct sweeper;
void shards_index(struct shards *shards, const struct heap *heap, life_vec *crossing,
		  struct sweeper **sweepers, size_t jobs);
void sweepers_destroy(struct sweeper **sweepers, size_t jobs);

/* The last block to cover the address, which may have ended since; its size is 0 if none has. */
struct life shards_find(const struct shards *shards, uint64_t time, uint64_t addr);
