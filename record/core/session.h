/* One recording, from starting the command to the end mark of its trace.
 *
 * Once the command runs, nothing that goes wrong with the recording disturbs it: the session waits
 * for its end, saves what it can, and then returns the first failure. Without a command,
 * it ends with its target, at SIGINT or SIGTERM, when the trace cannot be written, or when the
 * reader of the counts has left.
 *
 * When the window closes for good, the command gets SIGTERM, and so does what it then leaves
 * behind. The session waits for them all, and kills none.
 *
 * With a second source, the command runs once more, into the same trace: unless the first run was
 * killed or interrupted, or its recording failed. The trace's ending is that of the first run. */
#pragma once

#include "record/core/source.h"
#include "record/os/target.h"

struct session_options {
	const struct target *target;
	const char *output, *sysfs;
	char *const *argv; /* memrec's own, for the trace to remember */
	void (*started)(const void *context, bool again); /* is told when each run has begun */
	const void *context;
	bool no_symbols;
	void (*tell)(const char *text); /* for what the user must hear at once */
};

struct session_result {
	bool exec_failed; /* the error is that of executing the command */
	bool written;	  /* the whole trace is at the requested path */
	bool readable;	  /* and that is a file */
	int status;	  /* the command's, from waitpid(); of two runs, that of one that failed */
	struct sink_totals totals;
	struct sideband outcome; /* see fmt/trace/outcome.h; the caller deinitializes it */
};

/* Destroys the first source before the second, if there is one, starts. */
struct error *session_record(const struct session_options *options, struct run_sources *sources,
			     struct notes *notes, struct session_result *result);
