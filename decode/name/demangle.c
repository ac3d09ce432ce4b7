#include "decode/name/demangle.h"

#include <ctype.h>

#include "decode/name/fortran_name.h"
#include "decode/name/outlined.h"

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

/* D's demangler calls this and our xmalloc(). Without it, libiberty's own would clash with ours. */
void *xrealloc(void *block, size_t size);
void *xrealloc(void *block, size_t size)
{
	return xreallocarray(block, size, 1);
}

/* Where D's back-reference at `at` leads: a distance in base 26, whose last digit is in lower case.
 * SIZE_MAX if there is none. */
static size_t d_target(const char *name, size_t at)
{
	size_t distance = 0;
	for (const char *digit = name + at + 1; isalpha((unsigned char)*digit) && distance <= at;
	     digit++) {
		distance = distance * 26 + (tolower((unsigned char)*digit) - 'a');
		if (islower((unsigned char)*digit))
			return distance <= at ? at - distance : SIZE_MAX;
	}
	return SIZE_MAX;
}

/* This demangler cannot be stopped, so the work is bounded first. A reference to a type repeats at
 * most all from its target on, and one to an identifier only that. */
static bool try_d(const char *name, struct buffer *out)
{
	enum { LONGEST_MANGLED = 2048, MOST_WORK = 1 << 22 };
	uint32_t work[LONGEST_MANGLED + 1] = { 0 }; /* for all before each character */
	size_t len = strlen(name);
	for (size_t i = 0; i < len; i++) {
		if (i == LONGEST_MANGLED || work[i] > MOST_WORK)
			return false;
		size_t target = name[i] == 'Q' ? d_target(name, i) : SIZE_MAX;
		work[i + 1] = work[i] + 1;
		if (target != SIZE_MAX)
			work[i + 1] += isdigit((unsigned char)name[target])
					       ? i - target
					       : work[i] - work[target];
	}
	SCOPED(free_ptr) char *text = dlang_demangle(name, DMGL_NO_OPTS);
	if (!text || strlen(text) > LONGEST_NAME)
		return false;
	buffer_puts(out, text);
	return true;
}

static bool try_demangle(const char *name, struct buffer *out)
{
	if (*name != '_')
		return false;
	if (str_starts(name, "_D"))
		return try_d(name, out);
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
	struct outlined outlined;
	SCOPED(free_ptr) char *parent = NULL;
	if (outlined_parse(name, &outlined) && outlined.parent_len)
		name = parent = xasprintf("%.*s", (int)outlined.parent_len, outlined.parent);
	if (!try_demangle(name, out) && !fortran_demangle(name, out))
		buffer_puts(out, name);
	if (parent)
		outlined_put_suffix(&outlined, out);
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
