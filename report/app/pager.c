#include "report/app/pager.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"

#define USUAL_PAGER "command -v less >/dev/null && less -FRX"

/* Runs $1. What a missing or failing pager leaves unread is printed as it is. The shell outlasts
 * Ctrl-C, which is the pager's to interpret. The user's own $LESS follows -R, and so can undo it.
 */
static const char script[] = "trap : INT QUIT; export LESS=\"-R ${LESS--FX}\"; (eval \"$1\"); "
			     "status=$?; [ $status -eq 0 ] || [ $status -gt 127 ] || exec cat";

static const char *choose_command(void)
{
	const char *command = getenv("MEMREP_PAGER") ?: getenv("PAGER");
	if (!command)
		return str_eq(getenv("TERM") ?: "dumb", "dumb") ? NULL : USUAL_PAGER;
	command += strspn(command, " \t");
	return *command && !str_eq(command, "cat") ? command : NULL;
}

static void await(void *context)
{
	const struct pager *pager = context;
	close(STDOUT_FILENO);
	while (waitpid(pager->pid, NULL, 0) < 0 && errno == EINTR)
		;
}

void pager_start(struct pager *pager)
{
	const char *command = choose_command();
	int ends[2];
	if (pager->pid || !command || !isatty(STDOUT_FILENO) || pipe2(ends, O_CLOEXEC))
		return;
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
	const char *argv[] = { "sh", "-c", script, "memrep", command, NULL };
	if (posix_spawn(&pager->pid, "/bin/sh", &actions, NULL, (char *const *)argv, environ)) {
		pager->pid = 0;
	} else {
		dup2(ends[1], STDOUT_FILENO);
		memory_add_undo(await, pager);
		/* Ending before the pager would leave it and the shell to fight over the keys. */
		signal(SIGPIPE, SIG_IGN);
		signal(SIGINT, SIG_IGN);
		signal(SIGQUIT, SIG_IGN);
	}
	posix_spawn_file_actions_destroy(&actions);
	close(ends[0]);
	close(ends[1]);
}

struct error *pager_finish(struct pager *pager, struct error *err)
{
	if (!pager->pid)
		return err;
	memory_remove_undo(pager);
	await(pager);
	pager->pid = 0;
	if (!err || err->errnum != EPIPE)
		return err;
	error_free(err);
	return NULL;
}
