/* Opens a trace with the reader that its content calls for. */
#pragma once

#include "fmt/trace/trace.h"

struct trace_options {
	struct notes *notes;
	size_t jobs;	      /* 0 is 1 */
	struct buffer *other; /* if not NULL, gets a file that is no trace, and `*out` is NULL */
};

/* Tells the format by the file's content. `path` may also be a pipe, "-" for standard input, the
 * directory of `perf record --threads`, or a file compressed with zstd. Damage that can be worked
 * around goes to `notes`, both now and when blocks are scanned. */
struct error *trace_open(const char *path, struct trace_options options, struct trace **out);
/* For a file that is already open; `path` is only for messages. Takes over `fd`. */
struct error *trace_open_fd(int fd, const char *path, struct trace_options options,
			    struct trace **out);
