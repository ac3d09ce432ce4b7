#include "base/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/parse.h"

enum { READ_STEP = 1 << 16 };

struct error *file_open_regular(const char *path, int *fd)
{
	*fd = -1;
	struct stat status;
	if (stat(path, &status) < 0)
		return error_system(errno, "%s", path);
	if (S_ISREG(status.st_mode)) {
		*fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
		if (*fd < 0)
			return error_system(errno, "%s", path);
		/* The path may have changed hands since the first look. */
		if (fstat(*fd, &status) == 0 && S_ISREG(status.st_mode))
			return NULL;
		close_fd(fd);
	}
	return error_new(ERR_FORMAT, "%s is not a regular file", path);
}

struct error *file_read(const char *path, struct buffer *out)
{
	SCOPED(close_fd) int fd = -1;
	TRY(file_open_regular(path, &fd));
	for (;;) {
		ssize_t got = read(fd, buffer_reserve(out, READ_STEP), READ_STEP);
		if (got == 0)
			return NULL;
		if (got < 0 && errno != EINTR)
			return error_system(errno, "%s", path);
		out->len += MAX(got, 0);
	}
}

PRINTF_LIKE(1, 0) static char *read_text(const char *path_format, va_list args)
{
	SCOPED(buffer_deinit) struct buffer path = { 0 };
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	buffer_vprintf(&path, path_format, args);
	struct error *err = file_read(buffer_str(&path), &text);
	if (err) {
		error_free(err);
		return NULL;
	}
	while (text.len && isspace(text.data[text.len - 1]))
		text.len--;
	return xstrdup(buffer_str(&text));
}

char *file_read_text(const char *path_format, ...)
{
	va_list args;
	va_start(args, path_format);
	char *text = read_text(path_format, args);
	va_end(args);
	return text;
}

bool file_read_u64(uint64_t *value, const char *path_format, ...)
{
	va_list args;
	va_start(args, path_format);
	SCOPED(free_ptr) char *text = read_text(path_format, args);
	va_end(args);
	return text && parse_u64(text, value);
}

bool file_exists(const char *path_format, ...)
{
	SCOPED(buffer_deinit) struct buffer path = { 0 };
	va_list args;
	va_start(args, path_format);
	buffer_vprintf(&path, path_format, args);
	va_end(args);
	return access(buffer_str(&path), F_OK) == 0;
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
		if (put < 0 && errno != EINTR)
			return error_system(errno, "cannot write");
		done += MAX(put, 0);
	}
	return NULL;
}

const char *file_temp_dir(void)
{
	const char *dir = getenv("TMPDIR");
	return dir && *dir ? dir : "/tmp";
}

struct error *file_create_temp(int *fd)
{
	SCOPED(free_ptr) char *path = xasprintf("%s/memrec-XXXXXX", file_temp_dir());
	*fd = mkostemp(path, O_CLOEXEC);
	if (*fd < 0)
		return error_system(errno, "cannot make a temporary file in %s (set TMPDIR)",
				    file_temp_dir());
	unlink(path);
	return NULL;
}
