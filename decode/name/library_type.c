#include "decode/name/library_type.h"

#include <ctype.h>

#include "base/util.h"

static bool starts_with_any(const char *name, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (str_starts(name, *prefixes))
			return true;
	return false;
}

#define STARTS_WITH(name, ...) starts_with_any(name, (const char *const[]){ __VA_ARGS__, NULL })

static bool is_reserved(const char *name)
{
	return name[0] == '_' && (name[1] == '_' || isupper((unsigned char)name[1]));
}

bool library_hides(enum language language, const char *type, const char *member)
{
	if (language == LANGUAGE_RUST)
		return STARTS_WITH(type, "core::", "alloc::", "std::", "hashbrown::") &&
		       !str_starts(type, "core::ops::range::");
	if (language == LANGUAGE_GO)
		return STARTS_WITH(type, "sync.", "sync/atomic.", "internal/sync.",
				   "runtime/internal/atomic.", "internal/runtime/atomic.");
	return is_reserved(member) &&
	       STARTS_WITH(type, "std::", "__gnu_cxx::", "pthread_", "__pthread_", "sem_t", "mtx_t",
			   "cnd_t", "once_flag", "atomic_flag", "cpu_set_t", "__sigset_t",
			   "fd_set");
}

bool library_is_counted_block(const char *type)
{
	return STARTS_WITH(type, "alloc::sync::ArcInner<", "alloc::rc::RcInner<",
			   "alloc::rc::RcBox<");
}

bool library_erases_pointer(const char *type)
{
	return str_starts(type, "alloc::raw_vec::RawVec<");
}

bool is_filler_name(const char *member)
{
	static const char *const words[] = { "pad",	"padding", "align", "alignment",
					     "aligner", "filler",  "dummy", "unused" };
	for (const char *at = member; *(at += strspn(at, "_0123456789"));) {
		size_t len = strcspn(at, "_0123456789");
		for (size_t i = 0; i < ARRAY_LEN(words); i++)
			if (len == strlen(words[i]) && !strncmp(at, words[i], len))
				return true;
		at += len;
	}
	return false;
}
