#include "decode/name/heap_wrapper.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/buffer.h"

/* All of these are shell patterns. */
static const char *const runtimes[] = {
	"libc.so*",    "libc-[0-9]*",  "libc.musl*",  "ld-*.so*",	   "ld64.so*",
	"libpthread*", "libdl[.-]*",   "libstdc++*",  "libc++*",	   "libgcc_s*",
	"libstd-*.so", "libgfortran*", "vgpreload_*", "libmemrec-heap.so", "memrec-*-linux",
};

static const char *const allocators[] = { "libjemalloc*", "libtcmalloc*", "libmimalloc*" };

/* A compiler leaves the namespace out of the DWARF of a template for a local type. */
static const char *const library_files[] = {
	"*/include/c++/*",	 "/rustc/*",
	"*/library/alloc/src/*", "*/library/core/src/*",
	"*/library/std/src/*",	 "/usr/include/*bits/*",
};

static const char *const library_functions[] = {
	"std::*",	 "__gnu_cxx::*",    "__cxa_*",	    "_ZNSt*",	 "_ZNKSt*",  "_ZSt*",
	"alloc::*",	 "core::[a-z]*::*", "hashbrown::*", "<alloc::*", "<core::*", "<std::*",
	"<hashbrown::*", "<* as alloc::*",  "_IO_*",	    "_dl_*",	 "_start",   "__libc_*",
	"asprintf",	 "vasprintf",	    "getline",	    "getdelim",	 "fopen",
};

/* In lower case, without the scope. `alloc_matrix` is none: it says what the block is for. */
static const char *const allocator_names[] = {
	"*malloc*",	 "*calloc*",	   "*realloc",	    "*realloc[!a]*",  "*reallocarray",
	"*alloc",	 "*alloc[0-9]",	   "allocate",	    "reallocate",     "*memalign",
	"*strdup",	 "*strndup",	   "*memdup",	    "xnew",	      "xmmap",
	"*alloc*_or_*",	 "*alloc*aligned", "*alloc*zeroed", "*alloc*checked", "*alloc*bytes",
	"*alloc*memory", "*alloc*impl",	   "operator new*", "_zn[wa]*",	      "__rust_*",
	"__rdl_*",
};

static bool matches(const char *const *patterns, size_t count, const char *text)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], text, 0) == 0)
			return true;
	return false;
}
#define MATCHES(patterns, text) matches(patterns, ARRAY_LEN(patterns), text)

bool allocator_binary(const char *path)
{
	return MATCHES(allocators, path_base(path));
}

bool wrapper_binary(const char *path)
{
	return MATCHES(runtimes, path_base(path)) || allocator_binary(path);
}

/* Leaves out scopes, template arguments, ABI tags and a clone's suffix such as ".part.0". */
static void put_bare_name(const char *function, struct buffer *out)
{
	int depth = 0;
	for (const char *at = function; *at && (depth || *at != '.'); at++) {
		if (strchr("<[(", *at))
			depth++;
		else if (strchr(">])", *at))
			depth -= depth > 0;
		else if (!depth && *at == ':')
			out->len = 0;
		else if (!depth)
			buffer_putc(out, (char)tolower((unsigned char)*at));
	}
}

enum wrapper wrapper_function(const char *function, const char *file)
{
	if (MATCHES(library_functions, function) || MATCHES(library_files, file))
		return WRAPPER_LIBRARY;
	SCOPED(buffer_deinit) struct buffer bare = { 0 };
	put_bare_name(function, &bare);
	const char *name = buffer_str(&bare);
	if (str_starts(name, "test") || str_starts(name, "bench"))
		return WRAPPER_NONE;
	return MATCHES(allocator_names, name) ? WRAPPER_ALLOCATOR : WRAPPER_NONE;
}
