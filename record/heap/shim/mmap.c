/* Anonymous mappings. The C library does not call these for its own, such as threads' stacks. */
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/heap/shim/shim.h"

static void *next_kept(void *_Atomic *kept, const char *name)
{
	if (!*kept)
		*kept = next_definition(name);
	return *kept;
}

/* The next definition of a function. */
#define NEXT(function)                                            \
	({                                                        \
		static void *_Atomic kept_;                       \
		(typeof(function) *)next_kept(&kept_, #function); \
	})

static uint64_t whole_pages(size_t size)
{
	uint64_t page = getpagesize();
	return (size + page - 1) & -page;
}

static void send_range(enum heap_change change, const void *start, size_t size)
{
	send_event(&(struct heap_event){
		.change = change, .start = (uintptr_t)start, .size = whole_pages(size) });
}

/* An allocator also maps memory outside malloc(): when it starts, and in threads of its own. */
static void *send_mapped(void *start, size_t size, int flags, const void *caller)
{
	if (start == MAP_FAILED || shim_depth || is_in_allocator(caller))
		return start;
	if (flags & MAP_ANONYMOUS)
		send_range(HEAP_MAP, start, size);
	else if (flags & MAP_FIXED)
		send_range(HEAP_UNMAP, start, size);
	return start;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
EXPORT void *mmap(void *hint, size_t size, int protection, int flags, int fd, off_t offset)
{
	return send_mapped(NEXT(mmap)(hint, size, protection, flags, fd, offset), size, flags,
			   __builtin_return_address(0));
}

EXPORT void *mmap64(void *hint, size_t size, int protection, int flags, int fd, off64_t offset)
{
	return send_mapped(NEXT(mmap64)(hint, size, protection, flags, fd, offset), size, flags,
			   __builtin_return_address(0));
}

EXPORT int munmap(void *start, size_t size)
{
	if ((uintptr_t)start == whole_pages((uintptr_t)start)) /* or it fails */
		send_range(HEAP_UNMAP, start, size);
	return NEXT(munmap)(start, size);
}

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
	va_list more;
	va_start(more, flags);
	void *wanted = flags & ~MREMAP_MAYMOVE ? va_arg(more, void *) : NULL;
	va_end(more);
	send_about(HEAP_MOVING, old);
	void *start = NEXT(mremap)(old, old_size, size, flags, wanted);
	if (start != MAP_FAILED)
		send_event(&(struct heap_event){ .change = HEAP_REMAP,
						 .start = (uintptr_t)start,
						 .size = whole_pages(size),
						 .old = (uintptr_t)old,
						 .old_size = whole_pages(old_size) });
	return start;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
