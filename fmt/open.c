#include "fmt/open.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/human.h"
#include "base/memory.h"
#include "fmt/native/reader.h"
#include "fmt/perf_data/reader.h"
#include "fmt/text_file.h"
#include "fmt/trace/inflate.h"

enum { SNIFF_BYTES = 1 << 16 };

/* The native format comes last, as it is also recognized when its first bytes are damaged. */
static const struct trace_format *format_of(const struct buffer *start)
{
	if (perf_format.recognize(start->data, start->len))
		return &perf_format;
	return native_format.recognize(start->data, start->len) ? &native_format : NULL;
}

/* For a file of `size` bytes that is no trace. */
static struct error *check_other(bool takes_text, uint64_t size)
{
	if (!takes_text)
		return error_new(ERR_FORMAT,
				 "not a memrec trace or a perf.data file (the output of perf "
				 "stat is for 'memrep stat')");
	return error_wrap(text_file_check_size(size), "not a memrec trace");
}

/* Readers pass over a file twice, so a stream is replaced by a copy. */
static struct error *spool(struct trace *trace, bool takes_text, int *fd)
{
	if (isatty(*fd))
		return error_new(ERR_USAGE, "it is a terminal: name a file with -i, or use a pipe");
	SCOPED(close_fd) int stream = *fd;
	TRY(file_create_temp(fd));
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	bool other = false;
	for (trace->bytes = 0;; trace->bytes += bytes.len) {
		bytes.len = 0;
		TRY(file_read_stream(stream, SNIFF_BYTES, &bytes));
		if (!bytes.len)
			return NULL;
		if (!trace->bytes)
			other = !format_of(&bytes) && !starts_zstd_frame(bytes.data, bytes.len);
		memory_allow_trace(bytes.len);
		/* Something else may never end. */
		if (other)
			TRY(check_other(takes_text, trace->bytes + bytes.len));
		TRY(error_wrap(file_write(*fd, bytes.data, bytes.len),
			       "copying it to %s (set TMPDIR)", file_temp_dir()));
	}
}

/* Replaces `fd` and `start` by the decompressed file's, if that is a trace. It may not be, as a
 * native trace that has lost its beginning can start with a zstd frame too. */
static struct error *decompress(struct trace *trace, int *fd, struct buffer *start)
{
	SCOPED(inflater_deinit) struct inflater inflater = { 0 };
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	for (uint64_t offset = 0; offset < trace->bytes; offset += SNIFF_BYTES) {
		TRY(file_read_at(*fd, offset, SNIFF_BYTES, &bytes));
		TRY(inflater_feed(&inflater, bytes.data, bytes.len));
	}
	bool whole = !inflater.wanted && !inflater.broken;
	inflater_interrupt(&inflater);
	TRY(file_read_at(inflater.fd, 0, SNIFF_BYTES, &bytes));
	if (!format_of(&bytes))
		return whole || format_of(start)
			       ? NULL
			       : error_new(ERR_FORMAT,
					   "its zstd compression is cut or damaged, and "
					   "no trace can be read from it");
	if (!whole)
		notes_add_loss(trace->notes,
			       "%s is cut or damaged in its zstd compression: %s bytes cannot be "
			       "decompressed, and the rest was not verified by its checksum",
			       trace->path, human_count(inflater.lost_bytes).text);
	close_fd(fd);
	*fd = inflater.fd;
	inflater.fd = -1;
	trace->expansion = MAX(inflater.size / MAX(trace->bytes, 1), 1);
	trace->bytes = inflater.size;
	return file_read_at(*fd, 0, SNIFF_BYTES, start);
}

/* Leaves in `fd` a regular file of that format. A file of none goes to `other`, unless that is
 * NULL. */
static struct error *choose_format(struct trace *trace, struct buffer *other, int *fd)
{
	TRY(trace_add_file(trace, *fd, &trace->bytes));
	if (!S_ISREG(vec_last(&trace->files)->st_mode))
		TRY(spool(trace, other != NULL, fd));
	SCOPED(buffer_deinit) struct buffer start = { 0 };
	TRY(file_read_at(*fd, 0, MIN(SNIFF_BYTES, trace->bytes), &start));
	if (!start.len)
		return error_new(ERR_FORMAT, "the file is empty");
	if (starts_zstd_frame(start.data, start.len))
		TRY(decompress(trace, fd, &start));
	trace->format = format_of(&start);
	if (trace->format)
		return NULL;
	TRY(check_other(other != NULL, trace->bytes));
	return file_read_at(*fd, 0, trace->bytes, other);
}

struct error *trace_open_fd(int fd, const char *path, struct trace_options options,
			    struct trace **out)
{
	struct trace *trace = xcalloc(1, sizeof(*trace));
	trace->path = xstrdup(path);
	trace->expansion = 1;
	trace->notes = options.notes;
	trace->jobs = MAX(options.jobs, 1);
	struct error *err = choose_format(trace, options.other, &fd);
	if (trace->format)
		err = trace->format->open(trace, fd);
	else
		close_fd(&fd);
	*out = !err && trace->format ? trace : NULL;
	if (!*out)
		trace_close(trace);
	return error_wrap(err, "%s", path);
}

/* The user may name a FIFO, but what a directory holds is its sender's choice. */
static struct error *open_in_directory(const char *folder, char **path, int *fd)
{
	*path = xasprintf("%s%sdata", folder, str_ends(folder, "/") ? "" : "/");
	if (!file_exists("%s", *path))
		return error_new(ERR_FORMAT,
				 "%s is a directory, and not one made by perf record: it has no "
				 "file named data",
				 folder);
	return file_open_regular(*path, fd);
}

struct error *trace_open(const char *path, struct trace_options options, struct trace **out)
{
	struct stat status;
	SCOPED(free_ptr) char *inner = NULL;
	int fd = -1;
	if (str_eq(path, "-")) {
		path = "stdin";
		fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	} else if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
		TRY(open_in_directory(path, &inner, &fd));
		path = inner;
	} else {
		fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	}
	if (fd < 0)
		return error_system(errno, "cannot open %s", path);
	TRY(trace_open_fd(fd, path, options, out));
	if (*out)
		(*out)->sideband.file = (*out)->path;
	return NULL;
}
