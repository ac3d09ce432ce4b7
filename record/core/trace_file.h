/* The file that a trace goes to.
 *
 * It is created as a draft, which proves that it can be written, and takes its name once the
 * command has started. So a failure to start leaves an earlier trace alone. A name that another
 * recorder is writing is refused. A device, a FIFO or an
 * inherited descriptor is written in place. base/destination.h says which links are followed. */
#pragma once

#include "base/destination.h"

struct trace_file {
	int fd;
	const char *path; /* where the trace is now; borrowed */
	struct destination to;
	int lock;	/* on its name */
	char *stranded; /* the draft's path, if it could not take its name */
	bool regular;	/* it can be read back through `fd` */
	bool piped;	/* a reader takes it as it comes: a FIFO, or a descriptor */
};

#define TRACE_FILE_NONE ((struct trace_file){ .fd = -1, .lock = -1, .to = DESTINATION_NONE })

/* Fills in %h (the host), %p (our process ID), %r (the MPI rank) and %%, and turns other names for
 * stdout into "-". The caller frees `*path`. */
struct error *trace_file_expand(const char *pattern, char **path);

/* For "-", this also points stdout at stderr, for the command to inherit. */
struct error *trace_file_open(struct trace_file *output, const char *path);
void trace_file_deinit(struct trace_file *output);

/* Moves an existing file to PATH.old, and the new one to PATH. If that fails, the trace keeps its
 * hidden name. */
struct error *trace_file_publish(struct trace_file *output);
/* Fails if the published trace has been removed, or another file has taken its name. No lock stops
 * other programs, or a recorder on another host, from doing that. */
struct error *trace_file_check_kept(const struct trace_file *output);
