#include "decode/name/demangle.h"

#include <ctype.h>

#if HAVE_LIBIBERTY
/* Its header needs little of libiberty.h, which declares allocators with the same names as ours. */
#define LIBIBERTY_H
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>
#else
#include <ansidecl.h>
#include <demangle.h>
#endif
#include <setjmp.h>

/* Back-references let a short name stand for one of any length. */
enum { LONGEST_NAME = 1 << 16 };

typedef int scheme_fn(const char *name, int options, demangle_callbackref put, void *context);

struct sink {
	struct buffer *out;
	size_t limit;
	jmp_buf too_long;
};

/* The library has no way to stop early. Its callback interface keeps its state on the stack. */
static void append(const char *text, size_t len, void *context)
{
	struct sink *sink = context;
	if (sink->out->len + len > sink->limit)
		longjmp(sink->too_long, 1);
	buffer_put(sink->out, text, len);
}

static bool try_scheme(scheme_fn *scheme, const char *name, struct buffer *out)
{
	struct sink sink = { .out = out, .limit = out->len + LONGEST_NAME };
	if (setjmp(sink.too_long))
		return false;
	return scheme(name, DMGL_NO_OPTS, append, &sink);
}

static bool try_demangle(const char *name, struct buffer *out)
{
	/* Rust's older names are valid C++ names too, so it has the first try. */
	static scheme_fn *const schemes[] = {
		rust_demangle_callback,
		cplus_demangle_v3_callback,
	};
	size_t len = out->len;
	for (size_t i = 0; i < ARRAY_LEN(schemes); i++) {
		if (try_scheme(schemes[i], name, out))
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

/* The bracket that closes the one at `open`, or NULL. */
static const char *closing_bracket(const char *open)
{
	size_t depth = 0;
	for (const char *at = open; *at; at++) {
		depth += *at == '<';
		if (*at == '>' && at[-1] != '-' && !--depth)
			return at;
	}
	return NULL;
}

void demangle_abridge(const char *name, struct buffer *out)
{
	enum { LONG_NAME = 48 };
	static const char keyword[] = "operator";
	const char *kept = name;
	for (const char *at = strlen(name) > LONG_NAME ? name : ""; (at = strchr(at, '<')); at++) {
		bool follows_name = at > name && (isalnum((unsigned char)at[-1]) || at[-1] == '_');
		bool is_operator = at - name >= (ptrdiff_t)strlen(keyword) &&
				   str_starts(at - strlen(keyword), keyword);
		if (!follows_name || is_operator)
			continue;
		const char *close = closing_bracket(at);
		if (!close)
			break;
		buffer_put(out, kept, at - kept);
		buffer_puts(out, "<...");
		kept = at = close;
	}
	buffer_puts(out, kept);
}
