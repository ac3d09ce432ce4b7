/* The functions of glibc, jemalloc, mimalloc and tcmalloc, by the names that they have inside a
 * binary. A name counts only beside others of its allocator: zalloc() or mi_free() alone may be
 * anything. */
#pragma once

#include "base/vec.h"
#include "record/sources/heap/watch.h"

/* Arguments count from 1, and 0 is none. */
struct known_function {
	enum watch_action action;
	unsigned size, count, pointer;
	bool shim_knows; /* by this name */
};

/* The allocators of one binary. Starts as the zero value. */
struct known_allocators {
	VEC(struct name_prefix) prefixes;
};

void known_allocators_deinit(struct known_allocators *known);
/* Show it the name of every symbol first. It borrows them. */
void known_allocators_see(struct known_allocators *known, const char *name);
bool known_allocators_any(const struct known_allocators *known);
bool known_function_find(const struct known_allocators *known, const char *name,
			 struct known_function *out);
