/* Tells by their names the functions that allocate only on behalf of their callers. */
#pragma once

#include "base/util.h"

enum wrapper {
	WRAPPER_NONE,
	WRAPPER_ALLOCATOR, /* passes a size on: operator new, xmalloc */
	WRAPPER_LIBRARY,   /* a language's own library: std::vector, strdup */
};

/* Whether this is a C or C++ runtime or an allocator, all of whose functions are wrappers. */
bool wrapper_binary(const char *path);
/* Those of them that are only allocators. */
bool allocator_binary(const char *path);
/* `function` is demangled, and `file` is its source. Either may be "". */
enum wrapper wrapper_function(const char *function, const char *file);
