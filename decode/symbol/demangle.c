#include "decode/symbol/demangle.h"

#if HAVE_LIBIBERTY
/* Its header needs little of libiberty.h, which declares allocators with the same names as ours. */
#define LIBIBERTY_H
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>

static void append(const char *text, size_t len, void *out)
{
	buffer_put(out, text, len);
}

static bool try_demangle(const char *name, struct buffer *out)
{
	/* Rust's older names are valid C++ names too, so it has the first try. */
	static int (*const schemes[])(const char *, int, demangle_callbackref, void *) = {
		rust_demangle_callback,
		cplus_demangle_v3_callback,
	};
	size_t len = out->len;
	for (size_t i = 0; i < ARRAY_LEN(schemes); i++) {
		if (schemes[i](name, DMGL_NO_OPTS, append, out))
			return true;
		out->len = len;
	}
	return false;
}
#else
static bool try_demangle(const char *name UNUSED, struct buffer *out UNUSED)
{
	return false;
}
#endif

void demangle(const char *name, struct buffer *out)
{
	static const char stub[] = "@plt";
	SCOPED(free_ptr) char *target = NULL;
	if (str_ends(name, stub))
		name = target = xasprintf("%.*s", (int)(strlen(name) - strlen(stub)), name);
	if (!try_demangle(name, out))
		buffer_puts(out, name);
	if (target)
		buffer_puts(out, stub);
}
