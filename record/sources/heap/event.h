/* What the allocation shim tells memrec. Natively the events pass through shared memory (ring.h).
 * Under the simulator the shim makes a client request, and the tool sends them among its samples.
 * All three come from one build. Uses no libc.
 *
 * A block is announced after the allocator has returned it, and its end before the allocator gets
 * it back. So the events about one address are in order, whichever threads they come from. */
#pragma once

#include <stdint.h>

#define HEAP_SHIM_NAME "libmemrec-heap.so"

enum { HEAP_STACK_DEPTH = 16 };

enum heap_change {
	HEAP_START, /* a program has loaded the shim */
	/* The process is about to fork; and this is a new process, which has the blocks of its
	 * parent, `old`. Where the child's events may come late, both have a `start` that only they
	 * share. */
	HEAP_FORKING,
	HEAP_FORKED,
	/* Frame number `size` of `stack` is `start`; sent before the stack is used. `old` is 1 if
	 * the first frame is no call, but a request. */
	HEAP_FRAME,
	HEAP_ALLOC, /* with realloc(), it replaces the block at `old` */
	HEAP_FREE,
	HEAP_MAP,
	HEAP_UNMAP,
	HEAP_REMAP, /* replaces `old_size` bytes at `old`, if those were anonymous memory */
	/* The block at `start` goes to realloc() or mremap(). They can fail, so its end is told
	 * afterwards, when another thread may already have a new block at that address. */
	HEAP_MOVING,
	HEAP_OWN_MALLOC,   /* the program defines malloc(), which hides the shim's */
	HEAP_FREES_ESCAPE, /* the shim cannot see every free, so it will send no HEAP_ALLOC */
	HEAP_FREE_ALL,	   /* any block from malloc() may end now */
	/* These enclose a call that may map memory. A record of a mapping that the kernel makes at
	 * any other time is of a call that went round the shim. */
	HEAP_MAPPING,
	HEAP_MAPPED,
	HEAP_FREE_SOME, /* blocks from malloc() may end now, and last until they are handed out
			   again */
	/* A pool's blocks, which are carved out of other memory (see pools.h). `pool` is any number
	 * that tells it from others: its address, or that of the code which announces the block. */
	HEAP_CARVE,	/* it replaces the block at `old`, unless that is 0 */
	HEAP_UNCARVE,	/* if no block starts at `start`, all of the pool that is called so end */
	HEAP_RECARVE,	/* the block at `old` has a new start and size */
	HEAP_POOL_TRIM, /* the pool keeps only what is in this range: with a size of 0, nothing */
	HEAP_POOL_MOVE, /* the pool is called `start` from now on */
	HEAP_NO_SUCH_BLOCK, /* a watched function's result and size are not of mapped memory */
};

/* An event takes up two nanoseconds: what it ends, ends before what it starts. */
enum { HEAP_EVENT_NS = 2 };

struct heap_event {
	uint32_t change, pid;
	uint64_t time; /* CLOCK_MONOTONIC */
	uint64_t start, size;
	uint64_t old;
	union {
		uint64_t old_size, pool;
	};
	uint64_t stack; /* a hash of the frames and the process */
};

/* Valgrind's number for a tool's first request. Its argument is an event that lacks pid, time and
 * stack, and the answer is 1. */
enum { HEAP_CLIENT_REQUEST = 'M' << 24 | 'R' << 16 };

static inline int heap_has_stack(uint32_t change)
{
	return change == HEAP_ALLOC || change == HEAP_MAP || change == HEAP_REMAP ||
	       change == HEAP_CARVE;
}

static inline uint64_t heap_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 32;
}

/* `salt` differs wherever an address may mean other code. */
static inline uint64_t heap_stack_id(uint64_t salt, const uint64_t *frames, unsigned depth)
{
	/* Two chains of multiplications take half as long as one. */
	uint64_t even = heap_mix(0, salt), odd = heap_mix(0, depth);
	for (unsigned i = 0; i + 1 < depth; i += 2) {
		even = heap_mix(even, frames[i]);
		odd = heap_mix(odd, frames[i + 1]);
	}
	return heap_mix(heap_mix(even, depth % 2 ? frames[depth - 1] : 0), odd);
}

/* A sender remembers the stacks that it has sent in a table of this many IDs, indexed by their low
 * bits. One that drops out is merely sent again. */
enum { HEAP_SENT_STACKS = 1 << 13 };
