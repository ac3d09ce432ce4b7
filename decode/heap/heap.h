/* Which allocated block held an address in a process at a time.
 *
 * Heap blocks that live together never overlap. Each is listed, by time, under the roundest address
 * in it; all blocks listed there share that address, so only one of them lives at once. A lookup is
 * a binary search for each power of two that may be so near. An mmap block can replace a part of
 * another, so those are layered as mappings are. Each kind of pools' blocks is kept as heap blocks
 * are. Small ones are packed (shard.h).
 *
 * A heap borrows the side-band. Once indexed it is immutable, and threads share it. */
#pragma once

#include "decode/range/extent.h"
#include "fmt/trace/trace.h"

struct heap;

/* It starts without blocks. */
struct heap *heap_create(const struct sideband *sideband);
void heap_destroy(struct heap *heap);

/* Copies what it needs of the rows, which may come in any order. */
void heap_add(struct heap *heap, const struct allocation *rows, size_t count);
/* Adds all of a trace's. */
struct error *heap_read(struct heap *heap, const struct trace *trace);

/* A stack has an ID in each address space. IDs are dense, and each has one of its rows. */
size_t heap_stack_count(const struct heap *heap);
const struct allocation *heap_stack(const struct heap *heap, size_t stack_id);
uint64_t heap_stack_blocks(const struct heap *heap, size_t stack_id);

struct heap_block {
	uint64_t start, size; /* the size is 0 if there is no block */
	uint64_t time;	      /* when it was allocated, which tells apart blocks at one address */
	uint32_t stack_id;
	uint32_t kind; /* enum allocation_kind */
};

/* Large blocks that one thread has found, as most addresses may be in a few. It starts as zeros. */
struct heap_hints {
	struct heap_hint {
		uint64_t pid;
		struct extent valid; /* for the block's own kind: one of an inner kind may lie there
					too */
		const struct process *process;
		struct heap_block block;
	} by_address[16];
};

/* Call it once, before the first lookup. */
void heap_index(struct heap *heap, size_t jobs);
/* The innermost: a pool's block, a heap block, or else an mmap block. A sample without a time is in
 * none. */
struct heap_block heap_find(const struct heap *heap, struct heap_hints *hints, uint64_t pid,
			    uint64_t time, uint64_t addr);
/* Adds rows that stand for all the process's earlier ones: a row for each block that it has at that
 * time, inherited or not, and an ended one for each of its other stacks, which it may use again. */
void heap_save_state(const struct heap *heap, uint64_t pid, uint64_t time, struct sideband *out);
