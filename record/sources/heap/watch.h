/* An allocator's function that the shim cannot stand in for, and that is therefore watched from
 * outside: where it starts, where its arguments are, and which events a call of it makes. The
 * simulator's tool reads this too, so it uses no libc.
 *
 * A function of malloc()'s family may call another, and only the outermost gives a block. Those of
 * pools all do, since one pool may take its memory from another. */
#pragma once

#include <stdbool.h>

#include "record/sources/heap/event.h"

enum watch_action {
	WATCH_ALLOC,
	WATCH_REALLOC,
	WATCH_RESIZE,	  /* in place; it returns the size */
	WATCH_ALLOC_INTO, /* it returns 0, and the block is stored at WATCH_POINTER */
	WATCH_MAP,	  /* mmap(), whose flags are WATCH_COUNT */
	WATCH_CARVE,
	/* These need not be seen to return. */
	WATCH_FREE,
	WATCH_FREE_SOME,
	WATCH_UNCARVE,
};

/* The block's size is the product of the first two. */
enum watch_role { WATCH_SIZE, WATCH_COUNT, WATCH_POINTER, WATCH_POOL, WATCH_ROLES };

/* The bits `mask` of a register; or with a mask of 0, `value` itself. */
struct watch_operand {
	uint64_t value; /* DWARF's number for the register */
	uint64_t mask;
};

struct watch {
	uint64_t offset; /* in the file, of the first instruction that every call runs */
	uint32_t lead;	 /* on ppc64, calls from other modules start so many bytes earlier */
	uint16_t action;
	uint16_t is_shimmed; /* the shim sees its calls, if the library is there from the start */
	struct watch_operand operands[WATCH_ROLES];
};

static inline bool watch_needs_return(enum watch_action action)
{
	return action < WATCH_FREE;
}

/* Whether blocks and mappings that are made before it returns are its own affair. */
static inline bool watch_hides_inner_calls(enum watch_action action)
{
	return action < WATCH_CARVE;
}

/* In these, `values` are the operands as the call began. They return whether there is an event,
 * which lacks pid, time and stack. */

static inline bool watch_entry_event(enum watch_action action, const uint64_t *values,
				     struct heap_event *event)
{
	*event = (struct heap_event){ .start = values[WATCH_POINTER] };
	switch (action) {
	case WATCH_REALLOC:
	case WATCH_RESIZE:
		event->change = HEAP_MOVING;
		return event->start;
	case WATCH_FREE:
		event->change = HEAP_FREE;
		return event->start;
	case WATCH_UNCARVE:
		event->change = HEAP_UNCARVE;
		return event->start;
	case WATCH_FREE_SOME:
		event->change = HEAP_FREE_SOME;
		return true;
	default:
		return false;
	}
}

/* For WATCH_ALLOC_INTO, `result` is the stored block, or 0. */
static inline bool watch_return_event(enum watch_action action, const uint64_t *values,
				      uint64_t result, struct heap_event *event)
{
	enum { ANONYMOUS = 0x20, FOR_STACK = 0x20000 };
	*event = (struct heap_event){ .change = HEAP_ALLOC,
				      .start = result,
				      .size = values[WATCH_SIZE] * values[WATCH_COUNT] };
	switch (action) {
	case WATCH_REALLOC:
		event->old = values[WATCH_POINTER];
		return result || !event->size;
	case WATCH_RESIZE:
		event->old = event->start = values[WATCH_POINTER];
		event->size = result;
		return true;
	case WATCH_MAP:
		event->change = HEAP_MAP;
		event->size = values[WATCH_SIZE];
		return result != UINT64_MAX &&
		       (values[WATCH_COUNT] & (ANONYMOUS | FOR_STACK)) == ANONYMOUS;
	case WATCH_CARVE:
		event->change = HEAP_CARVE;
		event->pool = values[WATCH_POOL];
		/* Then its first argument was no pool, but the block for a kind of realloc(). */
		event->old = event->pool == result ? result : 0;
		return result;
	default:
		return result;
	}
}
