/* Anonymous mappings. The C library does not call these for its own, such as threads' stacks. */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/sources/heap/shim/shim.h"

#define FAILED ((uintptr_t)-1)

static uint64_t whole_pages(size_t size)
{
	uint64_t page = getpagesize();
	return (size + page - 1) & -page;
}

static void send_range(enum heap_change change, uintptr_t start, size_t size)
{
	send_event(&(struct heap_event){
		.change = change, .start = start, .size = whole_pages(size) });
}

static uintptr_t call_quietly(const struct call *call)
{
	shim_depth++;
	uintptr_t result = call_on(call);
	shim_depth--;
	return result;
}

/* For a call of which the kernel makes a record, though it replaces nothing behind our back. */
uintptr_t call_announced(const struct call *call)
{
	send_mapping_change(HEAP_MAPPING);
	uintptr_t result = call_quietly(call);
	send_mapping_change(HEAP_MAPPED);
	return result;
}

/* An allocator also maps memory outside malloc(): when it starts, and in threads of its own. */
uintptr_t on_mmap(const struct call *call)
{
	uintptr_t start = call_announced(call);
	if (start == FAILED || shim_depth)
		return start;
	bool is_block = argument(call, 3) & MAP_ANONYMOUS && !is_in_allocator(call->caller);
	send_range(is_block ? HEAP_MAP : HEAP_UNMAP, start, argument(call, 1));
	return start;
}

uintptr_t on_munmap(const struct call *call)
{
	uintptr_t start = argument(call, 0);
	if (start == whole_pages(start)) /* or it fails */
		send_range(HEAP_UNMAP, start, argument(call, 1));
	return call_quietly(call);
}

uintptr_t on_mremap(const struct call *call)
{
	send_about(HEAP_MOVING, (void *)argument(call, 0));
	uintptr_t start = call_announced(call);
	if (start != FAILED)
		send_event(&(struct heap_event){ .change = HEAP_REMAP,
						 .start = start,
						 .size = whole_pages(argument(call, 2)),
						 .old = argument(call, 0),
						 .old_size = whole_pages(argument(call, 1)) });
	return start;
}

static void lower_break(uintptr_t to)
{
	uintptr_t from = (uintptr_t)sbrk(0);
	if (to && to < from)
		send_event(&(struct heap_event){
			.change = HEAP_UNMAP, .start = to, .size = from - to });
}

uintptr_t on_sbrk(const struct call *call)
{
	if ((intptr_t)argument(call, 0) < 0)
		lower_break((uintptr_t)sbrk(0) + argument(call, 0));
	return call_quietly(call);
}

uintptr_t on_brk(const struct call *call)
{
	lower_break(argument(call, 0));
	return call_quietly(call);
}

uintptr_t on_syscall(const struct call *call)
{
	struct call inner = *call;
	inner.first++;
	switch ((int)argument(call, 0)) {
#if defined(__LP64__) && !defined(__s390__) /* elsewhere its arguments may be in memory */
	case SYS_mmap:
		return on_mmap(&inner);
#endif
	case SYS_munmap:
		return on_munmap(&inner);
	case SYS_mremap:
		return on_mremap(&inner);
	case SYS_mprotect:
		return call_announced(&inner);
	case SYS_brk:
		return on_brk(&inner);
	default:
		return call_on(call);
	}
}

#define EXPORT_AS(name, handle)                            \
	EXPORT any_function export_##name __asm__(#name);  \
	uintptr_t export_##name(ANY_PARAMETERS)            \
	{                                                  \
		return handle(&THIS_CALL(NEXT(#name), 0)); \
	}

EXPORT_AS(mmap, on_mmap)
EXPORT_AS(mmap64, on_mmap)
EXPORT_AS(munmap, on_munmap)
EXPORT_AS(mremap, on_mremap)
