/* Pairs the starts of watched calls with their returns, and makes heap events of them.
 *
 * A return belongs to the calls of its thread that began with the same stack pointer and return
 * address: several, after a tail call. A call that is left otherwise, as by an exception, is
 * dropped once the stack has shrunk past it. */
#pragma once

#include "base/rowmap.h"
#include "record/sources/heap/watch.h"

/* A thread at a probe. At a return the stack pointer is as it was when the call began. */
struct hit {
	uint64_t time, pid, tid;
	uint64_t stack_pointer, return_address;
	uint64_t values[WATCH_ROLES]; /* the watch's operands; at a return, the result first */
};

struct call_stack {
	size_t depth;
	uint64_t frames[HEAP_STACK_DEPTH];
};

struct pairing {
	void (*receive)(void *context, struct heap_event event, const struct call_stack *stack);
	void *context;
	struct rowmap threads; /* tid -> its open calls */
	uint64_t unfinished;   /* calls that were not seen to return */
};

void pairing_init(struct pairing *calls);
void pairing_deinit(struct pairing *calls);

/* Each thread's hits come in order. The watch must last. */
void pairing_enter(struct pairing *calls, const struct hit *hit, const struct watch *watch,
		   const struct call_stack *stack);
void pairing_return(struct pairing *calls, const struct hit *hit);
/* After hits were lost. */
void pairing_forget(struct pairing *calls);
