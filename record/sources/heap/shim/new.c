/* C++'s operators new and delete, under their mangled names. The next definition is one of three:
 *
 * - The C++ library's. It calls malloc() and free(), which record the block.
 * - An allocator's own, such as jemalloc's. The block is recorded here.
 * - None, where a C program has loaded C++ code with RTLD_LOCAL. Then malloc() and free() serve.
 *
 * On every ABI that matters, surplus arguments in registers do no harm. So one type of function
 * stands for all forms of an operator. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "record/sources/heap/shim/shim.h"

#if __SIZEOF_SIZE_T__ == 8
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

typedef void *new_function(size_t size, uintptr_t second, uintptr_t third);
typedef void delete_function(void *block, uintptr_t second, uintptr_t third);

struct form {
	const char *name;
	struct form *nothrow; /* of new: the form that returns NULL instead of throwing */
	bool aligned;
	atomic_bool found;
	bool is_allocators;
	void *next;
};

static void find(struct form *form)
{
	if (atomic_load_explicit(&form->found, memory_order_acquire))
		return;
	form->next = next_definition(form->name);
	form->is_allocators = is_in_allocator(form->next);
	form->found = true;
}

/* Only a C++ library can call the new-handler, and throw std::bad_alloc. */
static new_function *find_in_local_library(const struct form *form)
{
	static const char *const libraries[] = { "libstdc++.so.6", "libc++.so.1" };
	for (size_t i = 0; i < COUNT(libraries); i++) {
		void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
		if (library)
			return dlsym(library, form->name);
	}
	return NULL;
}

static void *new_from_malloc(const struct form *form, size_t size, uintptr_t second,
			     uintptr_t third)
{
	void *block = form->aligned ? memalign(second, size ?: 1) : malloc(size ?: 1);
	new_function *library_new = block ? NULL : find_in_local_library(form);
	if (library_new)
		return library_new(size, second, third);
	if (!block && form->nothrow != form)
		abort();
	return block;
}

/* No exception may pass while shim_depth is raised, so the form that throws is the second try. */
static void *new_from_allocator(const struct form *form, size_t size, uintptr_t second,
				uintptr_t third)
{
	static const char tag; /* std::nothrow */
	void *block = NULL;
	find(form->nothrow);
	if (form->nothrow->is_allocators) {
		shim_depth++;
		block = ((new_function *)form->nothrow->next)(
			size, form->aligned ? second : (uintptr_t)&tag, (uintptr_t)&tag);
		shim_depth--;
	}
	if (!block && form->nothrow != form)
		block = ((new_function *)form->next)(size, second, third);
	return send_alloc(block, size);
}

static void *new_block(struct form *form, size_t size, uintptr_t second, uintptr_t third)
{
	find(form);
	if (!form->next)
		return new_from_malloc(form, size, second, third);
	if (form->is_allocators)
		return new_from_allocator(form, size, second, third);
	return ((new_function *)form->next)(size, second, third);
}

static void delete_block(struct form *form, void *block, uintptr_t second, uintptr_t third)
{
	find(form);
	if (!form->next) {
		free(block);
		return;
	}
	if (form->is_allocators)
		send_about(HEAP_FREE, block);
	shim_depth += form->is_allocators;
	((delete_function *)form->next)(block, second, third);
	shim_depth -= form->is_allocators;
}

#define NEW(id, symbol, is_aligned, nothrow_id)                         \
	static struct form id##_form = { .name = (symbol),              \
					 .nothrow = &nothrow_id##_form, \
					 .aligned = (is_aligned) };     \
	EXPORT new_function id __asm__(symbol);                         \
	void *id(size_t size, uintptr_t second, uintptr_t third)        \
	{                                                               \
		return new_block(&id##_form, size, second, third);      \
	}

#define DELETE(id, symbol)                                      \
	EXPORT delete_function id __asm__(symbol);              \
	void id(void *block, uintptr_t second, uintptr_t third) \
	{                                                       \
		static struct form form = { .name = (symbol) }; \
		delete_block(&form, block, second, third);      \
	}

/* All forms for single objects, or for arrays. */
#define OPERATORS(id, new, delete)                                                      \
	NEW(id##_nothrow, new SIZE NOTHROW, false, id##_nothrow)                        \
	NEW(id##_plain, new SIZE, false, id##_nothrow)                                  \
	NEW(id##_aligned_nothrow, new SIZE ALIGNED NOTHROW, true, id##_aligned_nothrow) \
	NEW(id##_aligned, new SIZE ALIGNED, true, id##_aligned_nothrow)                 \
	DELETE(id##_delete, delete)                                                     \
	DELETE(id##_delete_sized, delete SIZE)                                          \
	DELETE(id##_delete_nothrow, delete NOTHROW)                                     \
	DELETE(id##_delete_aligned, delete ALIGNED)                                     \
	DELETE(id##_delete_sized_aligned, delete SIZE ALIGNED)                          \
	DELETE(id##_delete_aligned_nothrow, delete ALIGNED NOTHROW)

OPERATORS(object, "_Znw", "_ZdlPv")
OPERATORS(array, "_Zna", "_ZdaPv")
