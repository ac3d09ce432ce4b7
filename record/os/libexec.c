#include "record/os/libexec.h"

#include <errno.h>
#include <unistd.h>

/* Relative to memrec's own directory: in the build tree, and installed. */
static const char *const dirs[] = { "libexec/memrec", "../libexec/memrec" };

struct error *libexec_find(const char *what, const char *name, struct arena *arena, char **path)
{
	SCOPED(free_ptr) char *home = realpath("/proc/self/exe", NULL);
	if (!home)
		return error_system(errno, "cannot find %s: /proc/self/exe", what);
	home[path_base(home) - home] = '\0';
	for (size_t i = 0; i < ARRAY_LEN(dirs); i++) {
		*path = arena_printf(arena, "%s%s/%s", home, dirs[i], name);
		if (access(*path, R_OK) == 0)
			return NULL;
	}
	return error_new(ERR_UNSUPPORTED,
			 "%s, %s, is in neither %s%s nor %s%s: build or install memrec again", what,
			 name, home, dirs[0], home, dirs[1]);
}
