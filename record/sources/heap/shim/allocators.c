/* What the functions of glibc, jemalloc, tcmalloc and mimalloc do to blocks, by their names. */
#include <string.h>

#include "record/sources/heap/shim/loaded.h"
#include "record/sources/heap/shim/shim.h"

static uintptr_t allocate(const struct call *call, size_t size)
{
	return (uintptr_t)send_alloc((void *)ALLOCATING(size, call_on(call)), size);
}

static uintptr_t on_malloc(const struct call *call)
{
	return allocate(call, argument(call, 0));
}

static uintptr_t on_calloc(const struct call *call)
{
	return allocate(call, argument(call, 0) * argument(call, 1));
}

static uintptr_t on_memalign(const struct call *call)
{
	return allocate(call, argument(call, 1));
}

static uintptr_t on_posix_memalign(const struct call *call)
{
	uintptr_t errnum = ALLOCATING(argument(call, 2), call_on(call));
	if (!(int)errnum)
		send_alloc(*(void **)argument(call, 0), argument(call, 2));
	return errnum;
}

static uintptr_t reallocate(const struct call *call, size_t size)
{
	void *old = (void *)argument(call, 0);
	send_about(HEAP_MOVING, old);
	return (uintptr_t)send_realloc(old, (void *)ALLOCATING(size, call_on(call)), size);
}

static uintptr_t on_realloc(const struct call *call)
{
	return reallocate(call, argument(call, 1));
}

static uintptr_t on_reallocarray(const struct call *call)
{
	return reallocate(call, argument(call, 1) * argument(call, 2));
}

/* It resizes in place, as far as it can, and returns the size. */
static uintptr_t on_xallocx(const struct call *call)
{
	void *block = (void *)argument(call, 0);
	send_about(HEAP_MOVING, block);
	uintptr_t size = call_on(call);
	send_realloc(block, block, size);
	return size;
}

/* Also for a realloc() that may throw, or frees when it fails. shim_depth is not raised, so the new
 * block is recorded if the allocator gets it from another of these functions. */
static uintptr_t on_free(const struct call *call)
{
	send_about(HEAP_FREE, (void *)argument(call, 0));
	return call_on(call);
}

static uintptr_t on_reallocarr(const struct call *call)
{
	if (argument(call, 0))
		send_about(HEAP_FREE, *(void **)argument(call, 0));
	return call_on(call);
}

/* The start of mi_heap_area_t. */
struct area {
	void *blocks;
	size_t reserved;
};

static bool end_area(const void *heap, const struct area *area, void *block, size_t size,
		     void *context)
{
	(void)heap, (void)block, (void)size, (void)context;
	send_event(&(struct heap_event){
		.change = HEAP_UNMAP, .start = (uintptr_t)area->blocks, .size = area->reserved });
	return true;
}

static uintptr_t on_heap_destroy(const struct call *call)
{
	bool (*visit)(uintptr_t heap, bool each_block, typeof(end_area) *visitor, void *context) =
		NEXT("mi_heap_visit_blocks");
	if (visit && argument(call, 0))
		visit(argument(call, 0), false, end_area, NULL);
	return call_on(call);
}

/* jemalloc does not tell which blocks an arena has, so all end with it. */
static const char *const arena_endings[] = { "arena.0.reset", "arena.0.destroy" };

static uintptr_t on_mallctl(const struct call *call)
{
	const char *name = (const char *)argument(call, 0);
	const char *arena = name ? after_prefix(name, "arena.") : NULL;
	const char *action = arena ? strchr(arena, '.') : NULL;
	for (size_t i = 0; action && i < COUNT(arena_endings); i++)
		if (same_name(action, strrchr(arena_endings[i], '.')))
			send_event(&(struct heap_event){ .change = HEAP_FREE_ALL });
	return call_on(call);
}

static uintptr_t on_mallctlbymib(const struct call *call)
{
	enum { ARENA, INDEX, ACTION, PARTS };
	const size_t *asked = (const size_t *)argument(call, 0);
	int (*look_up)(const char *name, size_t *parts, size_t *count) =
		argument(call, 1) == PARTS ? NEXT("mallctlnametomib") : NULL;
	for (size_t i = 0; look_up && i < COUNT(arena_endings); i++) {
		size_t ending[PARTS], count = PARTS;
		if (look_up(arena_endings[i], ending, &count) == 0 &&
		    asked[ARENA] == ending[ARENA] && asked[ACTION] == ending[ACTION])
			send_event(&(struct heap_event){ .change = HEAP_FREE_ALL });
	}
	return call_on(call);
}

enum { MOST_NAMES = 12 };

/* A * at the end of a name stands for anything. */
static const struct {
	call_handler *handle;
	const char *names[MOST_NAMES];
} functions[] = {
	{ on_malloc,
	  { "malloc", "valloc", "pvalloc", "mallocx", "zalloc", "malloc_small", "zalloc_small",
	    "malloc_aligned*", "zalloc_aligned*", "malloc_skip_new_handler" } },
	{ on_calloc, { "calloc", "mallocn", "calloc_aligned*" } },
	{ on_memalign, { "memalign", "aligned_alloc" } },
	{ on_posix_memalign, { "posix_memalign" } },
	{ on_realloc, { "realloc", "rallocx", "rezalloc*", "realloc_aligned*" } },
	{ on_reallocarray,
	  { "reallocarray", "reallocn", "recalloc*", "aligned_recalloc",
	    "aligned_offset_recalloc" } },
	{ on_xallocx, { "xallocx" } },
	{ on_free,
	  { "free", "cfree", "vfree", "free_size*", "free_aligned*", "dallocx", "sdallocx",
	    "tc_delete*", "_ZdlPv*", "_ZdaPv*", "reallocf", "mi_new_realloc*" } },
	{ on_reallocarr, { "reallocarr" } },
	{ on_heap_destroy, { "mi_heap_destroy" } },
	{ on_mallctl, { "mallctl" } },
	{ on_mallctlbymib, { "mallctlbymib" } },
	{ on_mmap, { "mmap", "mmap64" } },
	{ on_munmap, { "munmap" } },
	{ on_mremap, { "mremap" } },
	{ call_announced, { "mprotect", "pkey_mprotect" } },
	{ on_sbrk, { "sbrk" } },
	{ on_brk, { "brk" } },
	{ on_syscall, { "syscall" } },
};

static bool matches(const char *name, const char *pattern)
{
	while (*name && *name == *pattern)
		name++, pattern++;
	return *pattern == '*' || *name == *pattern;
}

static call_handler *handler_of(const char *name)
{
	for (size_t i = 0; i < COUNT(functions); i++)
		for (size_t j = 0; j < MOST_NAMES && functions[i].names[j]; j++)
			if (matches(name, functions[i].names[j]))
				return functions[i].handle;
	return NULL;
}

__attribute__((nonnull)) struct allocator_function allocator_function_named(const char *name)
{
	static const struct {
		const char *text;
		unsigned first;
	} prefixes[] = {
		{ "", 0 }, { "__libc_", 0 }, { "tc_", 0 }, { "mi_", 0 }, { "mi_heap_", 1 }
	};
	for (size_t i = 0; i < COUNT(prefixes); i++) {
		const char *rest = after_prefix(name, prefixes[i].text);
		call_handler *handle = rest ? handler_of(rest) : NULL;
		if (handle)
			return (struct allocator_function){ handle, prefixes[i].first };
	}
	return (struct allocator_function){ 0 };
}
