#include "record/sources/perf/privilege.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "record/core/child.h"

/* The kernel ignores a script's own bits. */
static bool is_script(const char *path)
{
	SCOPED(close_fd) int fd = -1;
	error_free(file_open_regular(path, &fd));
	char head[sizeof("#!")] = "";
	return fd >= 0 && read(fd, head, sizeof(head) - 1) > 0 && str_eq(head, "#!");
}

/* What about the program costs its events, or NULL. */
static const char *find_cause(const char *path)
{
	struct stat file;
	struct statvfs mount;
	if (stat(path, &file) < 0 || statvfs(path, &mount) < 0)
		return NULL;
	if (eaccess(path, R_OK) < 0)
		return "may be executed but not read";
	if (mount.f_flag & ST_NOSUID || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 ||
	    is_script(path))
		return NULL;
	if (file.st_mode & S_ISUID && file.st_uid != getuid())
		return "is setuid";
	if (file.st_mode & S_ISGID && file.st_mode & S_IXGRP && file.st_gid != getgid())
		return "is setgid";
	if (getuid() && getxattr(path, "security.capability", NULL, 0) >= 0)
		return "has capabilities";
	return NULL;
}

bool privilege_drops_events(const struct target *target, struct notes *notes)
{
	uint64_t dumpable;
	if (!target_is_command(target) ||
	    (file_read_u64(&dumpable, "/proc/sys/fs/suid_dumpable") && dumpable == 1))
		return false;
	SCOPED(free_ptr) char *path = child_find_program(target->command.at[0]);
	const char *cause = find_cause(path);
	if (cause)
		notes_add(notes,
			  "%s %s, so the kernel drops its events as it starts: record it with -a, "
			  "as root",
			  path, cause);
	return cause;
}
