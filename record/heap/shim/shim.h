/* The allocation shim, which is preloaded into each process of the command.
 *
 * malloc.c, new.c and mmap.c stand in for the functions that allocate, and pass each call on to the
 * next definition. send.c tells memrec, with the callers that unwind.c finds. Any thread may be
 * anywhere in here at any time, even before constructors have run; nothing locks or allocates. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "record/heap/event.h"

#define EXPORT __attribute__((visibility("default")))

/* Above 0 while the thread is in the allocator or the shim. What those allocate for their own
 * purposes is not the program's. */
extern _Thread_local unsigned shim_depth;

struct code_range {
	uintptr_t start, size;
};

static inline bool code_range_has(struct code_range range, uintptr_t address)
{
	return address - range.start < range.size;
}

/* next.c */
/* The definition that the shim's own hides, or NULL. Keeps errno. */
void *next_definition(const char *name);
/* Whether the program defines the function, so that its calls do not reach the shim. */
bool is_overridden(const char *name);
/* The loaded segment that holds the address. */
struct code_range code_range_around(uintptr_t address);

/* malloc.c */
/* Whether the code is in the library whose malloc() the shim calls. */
bool is_in_allocator(const void *code);

/* send.c. These do nothing while shim_depth is above 0, and keep errno. */
/* Fills in the process, the time and the stack. */
void send_event(struct heap_event *event);
/* Returns `block`, which may be NULL. */
void *send_alloc(void *block, size_t size);
void send_about(enum heap_change change, const void *block);

/* unwind.c */
void unwind_start(void);
/* The return addresses outside the shim, innermost first. Returns how many. */
unsigned unwind(uint64_t frames[HEAP_STACK_DEPTH]);
/* After code has been unloaded. */
void unwind_forget(void);
