/* The allocation shim, which is preloaded into each process of the command.
 *
 * malloc.c, new.c and mmap.c stand in for the functions that allocate, and pass each call on to the
 * next definition. redirect.c does so for the functions that allocators.c knows, however they are
 * reached. send.c tells memrec, with the callers that unwind.c finds. Any thread may be
 * anywhere in here at any time, even before constructors have run; nothing locks or allocates. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "record/sources/heap/event.h"

#define EXPORT __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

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

/* On every ABI that matters, surplus arguments do no harm. So one type stands for all functions
 * that take integers and pointers. */
#define ANY_PARAMETERS                                                                             \
	uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g, \
		uintptr_t h
typedef uintptr_t any_function(ANY_PARAMETERS);

/* A call that has yet to be passed on. */
struct call {
	any_function *next;
	unsigned first; /* how many arguments precede the usual ones */
	const void *caller;
	uintptr_t arguments[8];
};
#define THIS_CALL(next, first) \
	((struct call){ next, first, __builtin_return_address(0), { a, b, c, d, e, f, g, h } })

typedef uintptr_t call_handler(const struct call *call);

static inline uintptr_t argument(const struct call *call, unsigned index)
{
	return call->arguments[call->first + index];
}

static inline uintptr_t call_on(const struct call *call)
{
	const uintptr_t *at = call->arguments;
	return call->next(at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7]);
}

/* glibc maps larger blocks than this by a call that nothing can stand in for. */
enum { NEVER_MAPPED = 64 << 10 };

/* The value of a call that asks the allocator for so many bytes. */
#define ALLOCATING(size, call)                             \
	({                                                 \
		if ((size) > NEVER_MAPPED)                 \
			send_mapping_change(HEAP_MAPPING); \
		shim_depth++;                              \
		typeof(call) value_ = (call);              \
		shim_depth--;                              \
		if ((size) > NEVER_MAPPED)                 \
			send_mapping_change(HEAP_MAPPED);  \
		value_;                                    \
	})

/* next.c */
/* The definition that the shim's own hides, or NULL. Keeps errno. */
void *next_definition(const char *name);
/* The same, looked up once. */
#define NEXT(name)                                     \
	({                                             \
		static void *_Atomic kept_;            \
		if (!kept_)                            \
			kept_ = next_definition(name); \
		(void *)kept_;                         \
	})
/* Whether the program defines the function, so that its calls do not reach the shim. */
bool is_overridden(const char *name);
/* The loaded segment that holds the address. */
struct code_range code_range_around(uintptr_t address);

/* malloc.c */
/* Whether the code is in the library whose malloc() the shim calls. */
bool is_in_allocator(const void *code);

/* mmap.c */
call_handler on_mmap, on_munmap, on_mremap, call_announced, on_sbrk, on_brk, on_syscall;

/* allocators.c */
struct allocator_function {
	call_handler *handle; /* NULL if the function is not known to change any block */
	unsigned first;	      /* as in struct call */
};
struct allocator_function allocator_function_named(const char *name);

/* redirect.c */
/* Call it once, while there is one thread. False if a block may yet be freed unseen. */
bool redirect_allocators(void);

/* send.c. These do nothing while shim_depth is above 0, and keep errno. */
/* Fills in the process, the time and the stack. */
void send_event(struct heap_event *event);
/* Returns `block`, which may be NULL. */
void *send_alloc(void *block, size_t size);
/* The same for what realloc() gave. */
void *send_realloc(void *old, void *block, size_t size);
void send_about(enum heap_change change, const void *block);
/* HEAP_MAPPING or HEAP_MAPPED, which are sent from within the allocator too. */
void send_mapping_change(enum heap_change change);

/* unwind.c */
void unwind_start(void);
/* The return addresses outside the shim, innermost first. Returns how many. */
unsigned unwind(uint64_t frames[HEAP_STACK_DEPTH]);
/* After code has been unloaded. */
void unwind_forget(void);
