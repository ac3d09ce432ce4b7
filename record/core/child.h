/* The recorded command's process.
 *
 * It is forked early and held before exec, so that events can be attached to it, and so that it
 * inherits memrec's own signal mask, dispositions, limits and descriptors before memrec changes
 * any. For that reason the process of a second run is forked then too, and waits through the first.
 * From then on memrec takes no signal itself: it reads them from a descriptor and passes them on.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"

/* As env(1) has them. */
enum { EXIT_RECORDER_FAILED = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

struct child_program {
	char *const *argv;
	char *const *envp;     /* NULL is this process's environment */
	const int *passed_fds; /* are left open for it in spite of O_CLOEXEC, up to a 0; or NULL */
};

struct child_process {
	pid_t pid; /* 0 when there is none, or no longer */
	const char *program;
	int gate; /* a socket: one byte lets the process go, and a failed exec answers its errno */
	int status; /* from waitpid(), once it has ended */
};

struct child {
	struct child_process now, next;
	int signals;	 /* readable when child_take_signals() has work */
	int interrupted; /* the signal that has asked for the end, or 0; a command may disregard it
			  */
};

#define CHILD_NONE ((struct child){ .now.gate = -1, .next.gate = -1, .signals = -1 })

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

/* Fails if a first run would use up the command's input, as it does a pipe's. */
struct error *child_check_repeatable(const str_vec *command);

/* Call it while there is one thread. `next` may be NULL. It will find a file on stdin where the
 * first found it. */
struct error *child_fork(struct child *child, const struct child_program *first,
			 const struct child_program *next);
/* Once the first process has ended, puts the next in its place. */
void child_advance(struct child *child);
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

/* For when memory has run out; any thread may call it. If a command is running, this executes
 * memrec anew, which ends our threads and closes and unmaps all that the command might wait on. */
void child_stand_down(void);
/* In that memrec, passes signals on until the command has ended. False in any other. */
bool child_see_out(int argc, char **argv);

/* Ends this process by the signal that `status` tells of, if any; else returns its exit code. */
int child_imitate(int status);
