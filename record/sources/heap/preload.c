#include "record/sources/heap/preload.h"

#include "record/os/libexec.h"
#include "record/sources/heap/ring.h"

/* Removes a variable, and returns its value or "". `prefix` is "NAME=". */
static const char *take(str_vec *envp, const char *prefix)
{
	const char *value = "";
	size_t kept = 0;
	vec_for_each(variable, envp) {
		if (*variable && str_starts(*variable, prefix))
			value = *variable + strlen(prefix);
		else
			envp->at[kept++] = *variable;
	}
	envp->len = kept;
	return value;
}

static void put_first(str_vec *envp, const char *prefix, const char *item, struct arena *arena)
{
	const char *rest = take(envp, prefix);
	*vec_last(envp) = arena_printf(arena, "%s%s%s%s", prefix, item, *rest ? ":" : "", rest);
	vec_push(envp, NULL);
}

struct error *heap_preload(str_vec *envp, const char *ring, struct arena *arena)
{
	char *shim = NULL;
	TRY(libexec_find("the allocation shim", HEAP_SHIM_NAME, arena, &shim));
	/* The loader splits LD_PRELOAD at spaces and colons, and LD_LIBRARY_PATH at colons and
	 * semicolons. Nothing can be quoted. */
	bool spaces = strchr(shim, ' ');
	if (strpbrk(shim, spaces ? ":;" : ":"))
		return error_new(ERR_UNSUPPORTED,
				 "%s cannot be preloaded, because of the colon or semicolon in its "
				 "path: move memrec",
				 shim);
	put_first(envp, "LD_PRELOAD=", spaces ? HEAP_SHIM_NAME : shim, arena);
	if (spaces) {
		*strrchr(shim, '/') = '\0';
		put_first(envp, "LD_LIBRARY_PATH=", shim, arena);
	}
	take(envp, HEAP_RING_VARIABLE "=");
	if (ring)
		put_first(envp, HEAP_RING_VARIABLE "=", ring, arena);
	return NULL;
}
