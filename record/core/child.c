#include "record/core/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

void child_reserve_streams(void)
{
	int fd;
	do
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	close_fd(&fd);
}

/* 0, or the errno that executing the file would give. */
static int exec_obstacle(const char *path)
{
	struct stat status;
	if (stat(path, &status) < 0)
		return errno;
	if (!S_ISREG(status.st_mode))
		return EACCES;
	return eaccess(path, X_OK) < 0 ? errno : 0;
}

/* The same for a name that is looked up in PATH. Leaves the file that was found in `path`. */
static int search_obstacle(const char *program, struct buffer *path)
{
	if (!*program || strchr(program, '/')) {
		buffer_puts(path, program);
		return exec_obstacle(program);
	}
	int obstacle = ENOENT;
	for (const char *dir = getenv("PATH") ?: "/bin:/usr/bin";; dir++) {
		int len = (int)strcspn(dir, ":");
		path->len = 0;
		buffer_printf(path, "%.*s%s%s", len, dir, len ? "/" : "", program);
		int here = exec_obstacle(buffer_str(path));
		if (!here)
			return 0;
		/* A directory that we may not search does not mean that the program exists. */
		if (here == EACCES && eaccess(buffer_str(path), F_OK) == 0)
			obstacle = EACCES;
		dir += len;
		if (!*dir)
			return obstacle;
	}
}

bool child_read_head(const char *path, char *head, size_t size)
{
	SCOPED(close_fd) int fd = -1;
	error_free(file_open_regular(path, &fd));
	return fd >= 0 && read(fd, head, size) >= 0;
}

static struct error *check_interpreter(const char *path)
{
	char line[256] = ""; /* as much as the kernel reads */
	if (!child_read_head(path, line, sizeof(line) - 1) || !str_starts(line, "#!"))
		return NULL;
	char *name = line + 2 + strspn(line + 2, " \t");
	name[strcspn(name, " \t\n")] = 0;
	int obstacle = *name ? exec_obstacle(name) : 0;
	if (obstacle && str_ends(name, "\r"))
		return error_system(obstacle, "its #! line ends in a carriage return");
	return obstacle ? error_system(obstacle, "its interpreter %s", name) : NULL;
}

struct error *child_check_program(const char *program)
{
	SCOPED(buffer_deinit) struct buffer path = { 0 };
	int obstacle = search_obstacle(program, &path);
	if (obstacle)
		return error_system(obstacle, "cannot run '%s'", program);
	return error_wrap(check_interpreter(buffer_str(&path)), "cannot run '%s'", program);
}

char *child_find_program(const char *program)
{
	SCOPED(buffer_deinit) struct buffer path = { 0 };
	return xstrdup(search_obstacle(program, &path) ? program : buffer_str(&path));
}

int child_failure_status(const struct error *err)
{
	return err->errnum == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* All signals but those of job control, which must stop and continue memrec with its command, and
 * those that tell of a fault in memrec. With SIGPIPE and SIGXFSZ blocked, writes fail instead. */
static sigset_t relayed_signals(void)
{
	static const int own[] = { SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGSEGV,
				   SIGBUS,  SIGFPE,  SIGILL,  SIGTRAP, SIGSYS };
	sigset_t set;
	sigfillset(&set);
	for (size_t i = 0; i < ARRAY_LEN(own); i++)
		sigdelset(&set, own[i]);
	return set;
}

static _Noreturn void wait_then_exec(int gate, const sigset_t *mask, char *const *argv,
				     char *const *envp)
{
	char go;
	if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) == 1) {
		sigprocmask(SIG_SETMASK, mask, NULL);
		execvpe(argv[0], argv, envp ? envp : environ);
		int errnum = errno;
		send(gate, &errnum, sizeof(errnum), MSG_NOSIGNAL);
	}
	_exit(EXIT_RECORDER_FAILED);
}

struct error *child_fork(struct child *child, char *const *argv, char *const *envp)
{
	sigset_t relayed = relayed_signals(), inherited;
	sigprocmask(SIG_BLOCK, &relayed, &inherited);
	child->program = argv[0];
	child->signals = signalfd(-1, &relayed, SFD_CLOEXEC | SFD_NONBLOCK);
	int ends[2];
	if (child->signals < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_system(errno, "cannot prepare a process for the command");
	child->gate = ends[0];
	SCOPED(close_fd) int childs_end = ends[1];

	pid_t pid = fork();
	if (pid < 0)
		return error_system(errno, "cannot make a process for the command");
	if (pid == 0) {
		close(child->gate);
		wait_then_exec(childs_end, &inherited, argv, envp);
	}
	child->pid = pid;
	/* Had we inherited SIG_IGN, the kernel would discard the command's status. */
	signal(SIGCHLD, SIG_DFL);
	return NULL;
}

/* Under nohup, a hang-up must not end the recording. */
static bool asks_to_end(int number)
{
	struct sigaction action;
	return number == SIGINT || number == SIGTERM ||
	       (number == SIGHUP && sigaction(SIGHUP, NULL, &action) == 0 &&
		action.sa_handler != SIG_IGN);
}

struct error *child_do_without(struct child *child)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	if (asks_to_end(SIGHUP))
		sigaddset(&set, SIGHUP);
	child->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return child->signals < 0 ? error_system(errno, "cannot watch for signals") : NULL;
}

/* The other end of a pipe must see it close when the command closes it, not when memrec ends. */
static void let_go_of_streams(void)
{
	SCOPED(close_fd) int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	if (null >= 0) {
		dup2(null, STDIN_FILENO);
		dup2(null, STDOUT_FILENO);
	}
}

struct error *child_release(struct child *child)
{
	int errnum = 0;
	/* If the child was killed while it waited, its status will tell. */
	if (send(child->gate, "", 1, MSG_NOSIGNAL) == 1 &&
	    TEMP_FAILURE_RETRY(read(child->gate, &errnum, sizeof(errnum))) == sizeof(errnum))
		return error_system(errnum, "cannot run '%s'", child->program);
	close_fd(&child->gate);
	let_go_of_streams();
	return NULL;
}

static bool should_forward(const struct child *child, const struct signalfd_siginfo *info)
{
	if (info->ssi_signo == SIGCHLD)
		return false;
	/* Our own failed writes, and what the command sends to its group or its parent. */
	if (info->ssi_code != SI_KERNEL)
		return (pid_t)info->ssi_pid != getpid() && (pid_t)info->ssi_pid != child->pid;
	/* A terminal signals the whole foreground group, but tells only the leader of a hang-up. */
	bool to_group = info->ssi_signo == SIGINT || info->ssi_signo == SIGQUIT ||
			info->ssi_signo == SIGWINCH ||
			(info->ssi_signo == SIGHUP && getsid(0) != getpid());
	return !to_group || getpgid(child->pid) != getpgrp();
}

void child_take_signals(struct child *child)
{
	struct signalfd_siginfo info;
	while (read(child->signals, &info, sizeof(info)) == sizeof(info)) {
		child->interrupted |= asks_to_end((int)info.ssi_signo);
		if (child->pid && should_forward(child, &info))
			kill(child->pid, (int)info.ssi_signo);
	}
	int status;
	for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
		if (ended == child->pid) {
			child->status = status;
			child->pid = 0;
		}
	}
}

void child_deinit(struct child *child)
{
	close_fd(&child->gate);
	close_fd(&child->signals);
	if (child->pid)
		TEMP_FAILURE_RETRY(waitpid(child->pid, &child->status, 0));
	child->pid = 0;
}

int child_imitate(int status)
{
	if (!WIFSIGNALED(status))
		return WEXITSTATUS(status);
	/* A core of ours would overwrite the command's. Unlike a limit, this also stops piped ones.
	 */
	prctl(PR_SET_DUMPABLE, 0);
	int number = WTERMSIG(status);
	signal(number, SIG_DFL);
	sigset_t only;
	sigemptyset(&only);
	sigaddset(&only, number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(number);
	return 128 + number; /* process 1 survives its own signals */
}
