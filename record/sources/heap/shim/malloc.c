/* The malloc family. The C library's other functions, such as strdup() and reallocarray(), call
 * these. */
#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "record/sources/heap/shim/shim.h"

static struct {
	typeof(malloc) *malloc, *valloc, *pvalloc;
	typeof(calloc) *calloc, *memalign, *aligned_alloc;
	typeof(realloc) *realloc;
	typeof(posix_memalign) *posix_memalign;
	typeof(free) *free;
	struct code_range code;
} next;

static atomic_bool found;
static _Thread_local bool finding;

/* False for the calls that dlsym() itself makes before glibc 2.34. It copes with their failure. */
static bool ready(void)
{
	if (atomic_load_explicit(&found, memory_order_acquire))
		return true;
	if (finding)
		return false;
	finding = true;
	next.malloc = next_definition("malloc");
	next.valloc = next_definition("valloc");
	next.pvalloc = next_definition("pvalloc");
	next.calloc = next_definition("calloc");
	next.memalign = next_definition("memalign");
	next.aligned_alloc = next_definition("aligned_alloc");
	next.realloc = next_definition("realloc");
	next.posix_memalign = next_definition("posix_memalign");
	next.free = next_definition("free");
	next.code = code_range_around((uintptr_t)next.malloc);
	finding = false;
	found = true;
	return true;
}

bool is_in_allocator(const void *code)
{
	return ready() && code_range_has(next.code, (uintptr_t)code);
}

/* The block that a call of the allocator gives. */
#define PASS_ON(size, call) ALLOCATING(size, ready() ? (call) : NULL)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
EXPORT void *malloc(size_t size)
{
	return send_alloc(PASS_ON(size, next.malloc(size)), size);
}

EXPORT void *valloc(size_t size)
{
	return send_alloc(PASS_ON(size, next.valloc(size)), size);
}

EXPORT void *pvalloc(size_t size)
{
	return send_alloc(PASS_ON(size, next.pvalloc(size)), size);
}

EXPORT void *calloc(size_t count, size_t size)
{
	return send_alloc(PASS_ON(count * size, next.calloc(count, size)), count * size);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	return send_alloc(PASS_ON(size, next.memalign(alignment, size)), size);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	return send_alloc(PASS_ON(size, next.aligned_alloc(alignment, size)), size);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
	int errnum =
		ALLOCATING(size, ready() ? next.posix_memalign(block, alignment, size) : ENOMEM);
	if (!errnum)
		send_alloc(*block, size);
	return errnum;
}

EXPORT void *realloc(void *old, size_t size)
{
	send_about(HEAP_MOVING, old);
	return send_realloc(old, PASS_ON(size, next.realloc(old, size)), size);
}

EXPORT void free(void *block)
{
	send_about(HEAP_FREE, block);
	shim_depth++;
	if (ready())
		next.free(block);
	shim_depth--;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
