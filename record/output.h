/* The file that a trace goes to.
 *
 * It is created under a temporary name, which proves that it can be written, and takes its real
 * name once the command has started. So a failure to start leaves an earlier trace alone. A device,
 * a FIFO or stdout ("-") is written in place. A symbolic link is never followed. */
#pragma once

#include "base/error.h"

struct output {
	int fd;
	const char *path; /* borrowed */
	char *temporary;  /* the file's name until it is published */
	bool regular;	  /* it can be read back through `fd` */
	bool piped;	  /* a reader takes it as it comes: a FIFO, or stdout */
	bool disposable;  /* nothing has been recorded, so it goes away with this struct */
};

#define OUTPUT_NONE ((struct output){ .fd = -1 })

/* Fills in %h (the host), %p (our process ID), %r (the MPI rank) and %%. The caller frees `*path`.
 */
struct error *output_expand(const char *pattern, char **path);

/* For "-", this also points stdout at stderr, for the command to inherit. */
struct error *output_open(struct output *output, const char *path);
void output_deinit(struct output *output);

/* Moves an existing file to PATH.old, and the new one to PATH. If that fails, the trace keeps its
 * temporary name. */
struct error *output_publish(struct output *output);
/* Where the trace is now. */
const char *output_name(const struct output *output);
