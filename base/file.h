/* Whole reads and writes, retried across short counts and signals. */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/error.h"

/* Opens for reading, but only a regular file: a path that came from a trace may name a FIFO or a
 * device, and merely opening one of those can block or act. */
struct error *file_open_regular(const char *path, int *fd);
/* Appends the whole of a regular file of up to 1 GiB, those of /proc and /sys included. */
struct error *file_read(const char *path, struct buffer *out);
/* A small file's text without its trailing white space, for the caller to free; or NULL. */
char *file_read_text(const char *path_format, ...) PRINTF_LIKE(1, 2);
/* False if the file is missing or holds no single number. */
bool file_read_u64(uint64_t *value, const char *path_format, ...) PRINTF_LIKE(2, 3);
bool file_exists(const char *path_format, ...) PRINTF_LIKE(1, 2);
bool file_is_same(const struct stat *a, const struct stat *b);

/* Appends `most` bytes, or fewer where the input ends. Waits for them. */
struct error *file_read_stream(int fd, size_t most, struct buffer *out);
/* Replaces `out` with the `size` bytes at `offset`, or with fewer where the file ends. */
struct error *file_read_at(int fd, uint64_t offset, size_t size, struct buffer *out);
struct error *file_write(int fd, const void *bytes, size_t size);
/* A network file system tells of a full disk only when a descriptor is closed. `fd` stays open. */
struct error *file_check_written(int fd, const char *name);

/* $TMPDIR, or /tmp. */
const char *file_temp_dir(void);
/* A file without a name, which goes away with its descriptor. */
struct error *file_create_temp(int *fd);

/* Lets this process open as many files as its hard limit allows. */
void file_raise_open_limit(void);
