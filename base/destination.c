#include "base/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/parse.h"

enum { MAX_LINKS = 40, MAX_NAMES_TRIED = 100, PRIVATE = S_IRUSR | S_IWUSR };

int destination_descriptor(const char *path)
{
	static const char *const folders[] = { "/dev/fd/", "/proc/self/fd/" };
	if (str_eq(path, "-") || str_eq(path, "/dev/stdout"))
		return STDOUT_FILENO;
	if (str_eq(path, "/dev/stderr"))
		return STDERR_FILENO;
	uint64_t number;
	for (size_t i = 0; i < ARRAY_LEN(folders); i++)
		if (str_starts(path, folders[i]) && parse_u64(path + strlen(folders[i]), &number) &&
		    number <= INT_MAX)
			return (int)number;
	return -1;
}

static struct error *cannot_write(const struct destination *to, int errnum)
{
	return error_system(errnum, "cannot write %s", to->path);
}

/* Whoever ran sudo is not another user. */
static bool is_trusted(uid_t owner)
{
	const char *invoker = getenv("SUDO_UID");
	uint64_t uid;
	return owner == 0 || (invoker && parse_u64(invoker, &uid) && uid == owner);
}

/* Another user can also give a second name to a link or a device of root's. */
static struct error *refuse_planted(const struct destination *to, const char *kind)
{
	struct stat folder;
	if (geteuid() != 0 || (is_trusted(to->status.st_uid) && to->status.st_nlink == 1) ||
	    (fstat(to->folder, &folder) == 0 && is_trusted(folder.st_uid) &&
	     !(folder.st_mode & (S_IWGRP | S_IWOTH))))
		return NULL;
	return error_new(ERR_USAGE,
			 "cannot write %s: %s is a %s that another user may have put there, which "
			 "root does not write through",
			 to->path, to->name, kind);
}

/* Its links, such as /proc/PID/root, lead where their text does not, and nobody can plant one. */
static bool is_in_proc(int fd)
{
	struct statfs system;
	return fstatfs(fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

static struct error *enter(struct destination *to, int folder)
{
	if (folder < 0)
		return cannot_write(to, errno);
	close_fd(&to->folder);
	to->folder = folder;
	return NULL;
}

/* Opens what has the name, without following or acting on it, and fills in the status. */
static int look(struct destination *to)
{
	int follow = is_in_proc(to->folder) ? 0 : O_NOFOLLOW;
	int fd = openat(to->folder, to->name, O_PATH | O_CLOEXEC | follow);
	if (fd < 0 || fstat(fd, &to->status) < 0)
		to->status = (struct stat){ 0 };
	return fd;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_LINKS */
static struct error *walk(struct destination *to, const char *path, int links)
{
	if (*path == '/')
		TRY(enter(to, open("/", O_PATH | O_CLOEXEC)));
	for (;;) {
		path += strspn(path, "/");
		int len = (int)strcspn(path, "/");
		free(to->name);
		to->name = len ? xasprintf("%.*s", len, path) : xstrdup(".");
		path += len;
		SCOPED(close_fd) int fd = look(to);
		if (fd < 0)
			return errno == ENOENT && !*path ? NULL : cannot_write(to, errno);
		if (S_ISLNK(to->status.st_mode)) {
			TRY(refuse_planted(to, "symbolic link"));
			char target[PATH_MAX] = "";
			if (links == MAX_LINKS || readlinkat(fd, "", target, PATH_MAX - 1) < 0)
				return cannot_write(to, links == MAX_LINKS ? ELOOP : errno);
			to->linked |= !*path;
			SCOPED(free_ptr) char *rest = xasprintf("%s%s", target, path);
			return walk(to, rest, links + 1);
		}
		if (!*path)
			return NULL;
		TRY(enter(to, fcntl(fd, F_DUPFD_CLOEXEC, 0)));
	}
}

struct error *destination_find(struct destination *to, const char *path)
{
	to->path = path;
	if (!*path)
		return error_new(ERR_USAGE, "-o needs the name of a file, not ''");
	if (*path != '/')
		TRY(enter(to, open(".", O_PATH | O_CLOEXEC)));
	return walk(to, path, 0);
}

static void remove_temp(void *context)
{
	const struct destination *to = context;
	if (*to->temp_name)
		unlinkat(to->folder, to->temp_name, 0);
}

void destination_deinit(struct destination *to)
{
	memory_remove_undo(to);
	remove_temp(to);
	close_fd(&to->folder);
	free(to->name);
	*to = DESTINATION_NONE;
}

bool destination_is_stream(const struct destination *to)
{
	return S_ISCHR(to->status.st_mode) || S_ISFIFO(to->status.st_mode);
}

struct error *destination_open_stream(const struct destination *to, int *fd)
{
	bool in_proc = is_in_proc(to->folder);
	if (!in_proc)
		TRY(refuse_planted(to, S_ISFIFO(to->status.st_mode) ? "FIFO" : "device"));
	struct stat opened;
	*fd = openat(to->folder, to->name,
		     O_WRONLY | O_CLOEXEC | O_NOCTTY | (in_proc ? 0 : O_NOFOLLOW));
	if (*fd < 0 || fstat(*fd, &opened) < 0)
		return cannot_write(to, errno);
	/* A new file may get the inode's number, but not its owner. */
	if (!file_is_same(&opened, &to->status) || opened.st_uid != to->status.st_uid)
		return error_new(ERR_USAGE, "%s was replaced while it was being opened", to->path);
	return NULL;
}

/* Gives a hidden name to the file `unnamed`, or if that is -1 to a new one, which it returns. Both
 * ways fail rather than use what has the name already. Negative on failure. */
static int name_temp(struct destination *to, int unnamed)
{
	SCOPED(free_ptr) char *self = xasprintf("/proc/self/fd/%d", unnamed);
	for (int i = 0; i < MAX_NAMES_TRIED; i++) {
		uint32_t number;
		if (getrandom(&number, sizeof(number), GRND_NONBLOCK) < 0)
			number = monotonic_ns();
		snprintf(to->temp_name, sizeof(to->temp_name), ".memrec-%08x", number);
		int result = unnamed < 0 ? openat(to->folder, to->temp_name,
						  O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE)
					 : linkat(AT_FDCWD, self, to->folder, to->temp_name,
						  AT_SYMLINK_FOLLOW);
		if (result >= 0)
			return result;
		if (errno != EEXIST)
			break;
	}
	*to->temp_name = 0;
	return -1;
}

struct error *destination_create_temp(struct destination *to, int *fd)
{
	memory_add_undo(remove_temp, to);
	mode_t mode = to->status.st_mode;
	if (to->linked)
		return error_new(ERR_USAGE,
				 "%s is a symbolic link, through which no file is replaced: remove "
				 "it, or name another file with -o",
				 to->path);
	if (mode && !S_ISREG(mode))
		return error_new(ERR_USAGE, "cannot write %s: it is %s", to->path,
				 S_ISDIR(mode) ? "a directory" : "not a regular file");
	*fd = openat(to->folder, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, PRIVATE);
	/* Only /proc can give it a name later. */
	if (*fd >= 0 && !file_exists("/proc/self/fd/%d", *fd))
		close_fd(fd);
	if (*fd < 0 && (*fd = name_temp(to, -1)) < 0)
		return cannot_write(to, errno);
	fchmod(*fd, PRIVATE); /* whatever the umask */
	return NULL;
}

struct error *destination_publish(struct destination *to, int fd, const char *backup)
{
	int folder = to->folder;
	if ((!*to->temp_name && name_temp(to, fd) < 0) ||
	    (backup && renameat(folder, to->name, folder, backup) < 0 && errno != ENOENT) ||
	    renameat(folder, to->temp_name, folder, to->name) < 0)
		return cannot_write(to, errno);
	*to->temp_name = 0;
	return NULL;
}
