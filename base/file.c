#include "base/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/destination.h"
#include "base/memory.h"
#include "base/parse.h"

enum { READ_STEP = 1 << 16, MAX_READ_BYTES = 1 << 30 };

bool file_is_same(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Without /proc, only a name can be opened. Its folder is held and no link is followed, so whoever
 * swaps the file at the last moment can put only a FIFO there, which the flags make harmless. */
static int reopen_by_name(const char *path, const struct stat *wanted, int flags)
{
	SCOPED(free_ptr) char *real = realpath(path, NULL);
	if (!real)
		return -1;
	const char *name = path_base(real);
	SCOPED(free_ptr) char *folder_path = xasprintf("%.*s", (int)(name - real), real);
	SCOPED(close_fd) int folder = open(folder_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat status;
	if (folder < 0 || fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	errno = ESTALE;
	return S_ISREG(status.st_mode) && file_is_same(&status, wanted)
		       ? openat(folder, name, flags | O_NOFOLLOW)
		       : -1;
}

struct error *file_open_regular(const char *path, int *fd)
{
	*fd = -1;
	struct stat status;
	/* Before Linux 6.10, even O_PATH tells those who watch a file that it was opened. */
	if (stat(path, &status) < 0)
		return error_system(errno, "%s", path);
	/* The path may change hands at any time, so what is judged and reopened is a descriptor. */
	SCOPED(close_fd) int found = -1;
	if (S_ISREG(status.st_mode) &&
	    ((found = open(path, O_PATH | O_CLOEXEC)) < 0 || fstat(found, &status) < 0))
		return error_system(errno, "%s", path);
	if (S_ISREG(status.st_mode)) {
		const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
		SCOPED(free_ptr) char *same = xasprintf("/proc/self/fd/%d", found);
		*fd = open(same, flags);
		if (*fd < 0 && errno == ENOENT)
			*fd = reopen_by_name(path, &status, flags);
		if (*fd < 0)
			return error_system(errno, "%s", path);
		if (fstat(*fd, &status) == 0 && S_ISREG(status.st_mode))
			return NULL;
		close_fd(fd);
	}
	return error_new(ERR_FORMAT, "%s is not a regular file", path);
}

/* After a failed read or write: whether to try it again. A pipe or a terminal may have been left
 * non-blocking by another process that has it. */
static bool may_retry(int fd, short events)
{
	if (errno != EAGAIN)
		return errno == EINTR;
	poll(&(struct pollfd){ .fd = fd, .events = events }, 1, -1);
	return true;
}

struct error *file_read_stream(int fd, size_t most, struct buffer *out)
{
	while (most) {
		size_t step = MIN(most, READ_STEP);
		ssize_t got = read(fd, buffer_reserve(out, step), step);
		if (got == 0)
			break;
		if (got < 0 && !may_retry(fd, POLLIN))
			return error_system(errno, "cannot read it");
		out->len += MAX(got, 0);
		most -= MAX(got, 0);
		memory_allow_data(MAX(got, 0));
	}
	return NULL;
}

struct error *file_read(const char *path, struct buffer *out)
{
	SCOPED(close_fd) int fd = -1;
	TRY(file_open_regular(path, &fd));
	struct stat status;
	uint64_t size = fstat(fd, &status) == 0 ? status.st_size : 0;
	memory_allow_data(size <= MAX_READ_BYTES ? size : 0);
	for (size_t start = out->len;;) {
		if (MAX(size, out->len - start) > MAX_READ_BYTES)
			return error_new(ERR_FORMAT, "%s is larger than 1 GiB", path);
		ssize_t got = read(fd, buffer_reserve(out, READ_STEP), READ_STEP);
		if (got == 0)
			return NULL;
		if (got < 0 && errno != EINTR)
			return error_system(errno, "%s", path);
		out->len += MAX(got, 0);
	}
}

char *file_read_text(const char *path_format, ...)
{
	SCOPED(free_ptr) char *path = FORMATTED(path_format);
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	struct error *err = file_read(path, &text);
	if (err) {
		error_free(err);
		return NULL;
	}
	while (text.len && isspace(text.data[text.len - 1]))
		text.len--;
	return xstrdup(buffer_str(&text));
}

bool file_read_u64(uint64_t *value, const char *path_format, ...)
{
	SCOPED(free_ptr) char *path = FORMATTED(path_format);
	SCOPED(free_ptr) char *text = file_read_text("%s", path);
	return text && parse_u64(text, value);
}

bool file_exists(const char *path_format, ...)
{
	SCOPED(free_ptr) char *path = FORMATTED(path_format);
	return access(path, F_OK) == 0;
}

struct error *file_read_at(int fd, uint64_t offset, size_t size, struct buffer *out)
{
	out->len = 0;
	buffer_reserve(out, size);
	while (out->len < size && offset <= INT64_MAX - size) {
		ssize_t got = pread(fd, out->data + out->len, size - out->len, offset + out->len);
		if (got == 0)
			break;
		if (got < 0 && errno != EINTR)
			return error_system(errno, "cannot read");
		out->len += MAX(got, 0);
	}
	return NULL;
}

struct error *file_write(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t put = write(fd, (const uint8_t *)bytes + done, size - done);
		if (put < 0 && !may_retry(fd, POLLOUT))
			return error_system(errno, "cannot write");
		done += MAX(put, 0);
	}
	return NULL;
}

struct error *file_check_written(int fd, const char *name)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return copy >= 0 && close(copy) < 0 ? error_system(errno, "cannot write %s", name) : NULL;
}

const char *file_temp_dir(void)
{
	const char *dir = getenv("TMPDIR");
	return dir && *dir ? dir : "/tmp";
}

struct error *file_create_temp(int *fd)
{
	SCOPED(free_ptr) char *inside = xasprintf("%s/", file_temp_dir());
	SCOPED(destination_deinit) struct destination to = DESTINATION_NONE;
	*fd = -1;
	struct error *err = destination_find(&to, inside);
	to.status.st_mode = 0; /* the new file replaces nothing */
	return error_wrap(err ?: destination_create_temp(&to, fd),
			  "no temporary file (set TMPDIR)");
}

void file_raise_open_limit(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}
