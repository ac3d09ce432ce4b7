/* A memrec that memrep runs, which writes its trace to a pipe. It has no terminal, and is told to
 * end when the thread that started it does, in whatever way. */
#pragma once

#include <sys/types.h>

#include "report/app/settings.h"

struct recorder {
	pid_t pid;    /* 0 if there is none */
	int messages; /* its stderr, which its command's output shares; -1 once that has ended */
	struct buffer line; /* not yet whole */
	/* The last lines, in the order of their coming: memrec's own, and its command's. */
	struct buffer notes, output;
	size_t note_count;
};

#define RECORDER_NONE ((struct recorder){ .messages = -1 })

/* Whether the settings ask for a recording rather than for a file. */
bool recorder_is_wanted(const struct settings *settings);
struct error *recorder_check_usage(const struct settings *settings);
/* Appends whom it records, for people. */
void recorder_put_target(const struct settings *settings, struct buffer *out);

/* `trace` is the pipe, which the caller closes. */
struct error *recorder_start(struct recorder *recorder, const struct settings *settings,
			     int *trace);
/* Takes what it has said, without waiting. Returns whether there was anything. */
bool recorder_listen(struct recorder *recorder);
/* For one whose trace broke off: waits for its end, and tells why. */
ERROR_MAKER struct error *recorder_failure(struct recorder *recorder);
/* Ends it, by force if it does not do so soon. */
void recorder_deinit(struct recorder *recorder);
