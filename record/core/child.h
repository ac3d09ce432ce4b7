/* The recorded command's process.
 *
 * It is forked early and held before exec, so that events can be attached to it, and so that it
 * inherits memrec's own signal mask, dispositions, limits and descriptors before memrec changes
 * any. From then on memrec takes no signal itself: it reads them from a descriptor and passes them
 * on. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* As env(1) has them. */
enum { EXIT_RECORDER_FAILED = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

struct child {
	pid_t pid; /* 0 when there is none, or no longer */
	const char *program;
	int gate;    /* a socket: one byte lets the child go, and a failed exec answers its errno */
	int signals; /* readable when child_take_signals() has work */
	bool interrupted; /* a signal has asked for the end; a command may disregard that */
	int status;	  /* from waitpid(), once it has ended */
};

#define CHILD_NONE ((struct child){ .gate = -1, .signals = -1 })

/* Call it before anything is opened, so that no file of ours can take the number of a closed
 * standard stream. The command still finds those closed. */
void child_reserve_streams(void);

/* Fails as execvp() would if the program or its #! interpreter is missing or not executable. Under
 * the simulator it is Valgrind that we execute, so the exec itself would not tell. */
struct error *child_check_program(const char *program);
/* The file that execvp() would run, or else `program` itself; for the caller to free. */
char *child_find_program(const char *program);
/* Reads up to `size` of a program's first bytes. False if it cannot be read. */
bool child_read_head(const char *path, char *head, size_t size);
/* The exit status for a failure of child_check_program() or child_release(). */
int child_failure_status(const struct error *err);

/* Call it while there is one thread. A NULL `envp` is this process's environment. */
struct error *child_fork(struct child *child, char *const *argv, char *const *envp);
/* Instead of child_fork(), where there is no command: only the signals that end a recording are
 * read from the descriptor. */
struct error *child_do_without(struct child *child);
/* Returns once the exec has succeeded or failed. */
struct error *child_release(struct child *child);
/* Passes on the signals that have come, and reaps the child and any orphan that has ended. Does not
 * block. */
void child_take_signals(struct child *child);
/* A child that was never released ends here, without having run the command. */
void child_deinit(struct child *child);

/* Ends this process by the signal that `status` tells of, if any; else returns its exit code. */
int child_imitate(int status);
