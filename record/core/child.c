#include "record/core/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/destination.h"
#include "base/file.h"
#include "base/parse.h"

#define SEE_OUT "--see-out-command"

static _Atomic pid_t running; /* the command, from its release to its end */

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

static const char *stream_kind(int fd)
{
	struct stat status;
	if (fstat(fd, &status) < 0 || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY)
		return NULL;
	return S_ISFIFO(status.st_mode) ? "pipe" : S_ISSOCK(status.st_mode) ? "socket" : NULL;
}

struct error *child_check_repeatable(const str_vec *command)
{
	const char *kind = stream_kind(STDIN_FILENO);
	if (kind)
		return error_new(ERR_USAGE,
				 "stdin is a %s, which only the first of the two runs could read: "
				 "give the command its input with `< FILE`, or none with "
				 "`< /dev/null`",
				 kind);
	/* As a shell's <(...) makes them. */
	vec_for_each(word, command) {
		const char *name = strstr(*word, "/dev/fd/") ?: strstr(*word, "/proc/self/fd/");
		int fd = name ? destination_descriptor(name) : -1;
		if (fd > STDERR_FILENO && (kind = stream_kind(fd)))
			return error_new(ERR_USAGE,
					 "%s is a %s, which only the first of the two runs could "
					 "read: put that input in a file",
					 name, kind);
	}
	return NULL;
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

/* Under nohup, a hang-up must not end the recording. */
static bool asks_to_end(int number)
{
	struct sigaction action;
	return number == SIGINT || number == SIGTERM ||
	       (number == SIGHUP && sigaction(SIGHUP, NULL, &action) == 0 &&
		action.sa_handler != SIG_IGN);
}

/* What a process is to start with. */
struct inheritance {
	sigset_t mask;
	bool follows_a_run;
	off_t input; /* the position in stdin; -1 if it has none */
};

/* What was sent to the process group meanwhile was meant for the earlier run. A request to end
 * stays: the next run starts only if it came too late for memrec to see. */
static void undo_earlier_run(const struct inheritance *inheritance)
{
	sigset_t stale = relayed_signals();
	for (int number = 1; number < NSIG; number++)
		if (asks_to_end(number))
			sigdelset(&stale, number);
	while (sigtimedwait(&stale, NULL, &(struct timespec){ 0 }) > 0)
		continue;
	if (inheritance->input >= 0)
		lseek(STDIN_FILENO, inheritance->input, SEEK_SET);
}

static _Noreturn void wait_then_exec(int gate, const struct inheritance *inheritance,
				     const struct child_program *program)
{
	char go;
	if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) == 1) {
		if (inheritance->follows_a_run)
			undo_earlier_run(inheritance);
		for (const int *fd = program->passed_fds; fd && *fd; fd++)
			fcntl(*fd, F_SETFD, 0);
		sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
		execvpe(program->argv[0], program->argv, program->envp ?: environ);
		int errnum = errno;
		send(gate, &errnum, sizeof(errnum), MSG_NOSIGNAL);
	}
	_exit(EXIT_RECORDER_FAILED);
}

static struct error *fork_held(struct child *child, struct child_process *process,
			       const struct inheritance *inheritance,
			       const struct child_program *program)
{
	process->program = program->argv[0];
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_system(errno, "cannot prepare a process for the command");
	process->gate = ends[0];
	SCOPED(close_fd) int childs_end = ends[1];

	pid_t pid = fork();
	if (pid < 0)
		return error_system(errno, "cannot make a process for the command");
	if (pid == 0) {
		close_fd(&child->now.gate);
		close_fd(&child->next.gate);
		wait_then_exec(childs_end, inheritance, program);
	}
	process->pid = pid;
	return NULL;
}

struct error *child_fork(struct child *child, const struct child_program *first,
			 const struct child_program *next)
{
	sigset_t relayed = relayed_signals();
	struct inheritance inheritance = { .input = lseek(STDIN_FILENO, 0, SEEK_CUR) };
	sigprocmask(SIG_BLOCK, &relayed, &inheritance.mask);
	child->signals = signalfd(-1, &relayed, SFD_CLOEXEC | SFD_NONBLOCK);
	if (child->signals < 0)
		return error_system(errno, "cannot prepare a process for the command");
	TRY(fork_held(child, &child->now, &inheritance, first));
	inheritance.follows_a_run = true;
	if (next)
		TRY(fork_held(child, &child->next, &inheritance, next));
	/* Had we inherited SIG_IGN, the kernel would discard the command's status. */
	signal(SIGCHLD, SIG_DFL);
	return NULL;
}

void child_advance(struct child *child)
{
	child->now = child->next;
	child->next = CHILD_NONE.next;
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
	if (send(child->now.gate, "", 1, MSG_NOSIGNAL) == 1 &&
	    TEMP_FAILURE_RETRY(read(child->now.gate, &errnum, sizeof(errnum))) == sizeof(errnum))
		return error_system(errnum, "cannot run '%s'", child->now.program);
	close_fd(&child->now.gate);
	running = child->now.pid;
	let_go_of_streams();
	return NULL;
}

static bool should_forward(const struct child *child, const struct signalfd_siginfo *info)
{
	if (info->ssi_signo == SIGCHLD)
		return false;
	/* Our own failed writes, and what the command sends to its group or its parent. */
	if (info->ssi_code != SI_KERNEL)
		return (pid_t)info->ssi_pid != getpid() && (pid_t)info->ssi_pid != child->now.pid;
	/* A terminal signals the whole foreground group, but tells only the leader of a hang-up. */
	bool to_group = info->ssi_signo == SIGINT || info->ssi_signo == SIGQUIT ||
			info->ssi_signo == SIGWINCH ||
			(info->ssi_signo == SIGHUP && getsid(0) != getpid());
	return !to_group || getpgid(child->now.pid) != getpgrp();
}

void child_take_signals(struct child *child)
{
	struct signalfd_siginfo info;
	while (read(child->signals, &info, sizeof(info)) == sizeof(info)) {
		if (asks_to_end((int)info.ssi_signo))
			child->interrupted = (int)info.ssi_signo;
		if (child->now.pid && should_forward(child, &info))
			kill(child->now.pid, (int)info.ssi_signo);
	}
	int status;
	for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
		struct child_process *process =
			ended == child->now.pid ? &child->now : &child->next;
		if (ended == process->pid) {
			process->status = status;
			process->pid = 0;
		}
		if (ended == running)
			running = 0;
	}
}

static void process_deinit(struct child_process *process)
{
	close_fd(&process->gate);
	if (process->pid)
		TEMP_FAILURE_RETRY(waitpid(process->pid, &process->status, 0));
	process->pid = 0;
}

void child_deinit(struct child *child)
{
	close_fd(&child->signals);
	process_deinit(&child->next);
	process_deinit(&child->now);
	running = 0;
}

void child_stand_down(void)
{
	char number[16];
	pid_t pid = running;
	snprintf(number, sizeof(number), "%d", pid);
	if (pid)
		execl("/proc/self/exe", program_invocation_name, SEE_OUT, number, (char *)NULL);
}

bool child_see_out(int argc, char **argv)
{
	uint64_t pid;
	if (argc != 3 || !str_eq(argv[1], SEE_OUT) || !parse_u64(argv[2], &pid))
		return false;
	if (!pid || pid > INT32_MAX || waitpid((pid_t)pid, NULL, WNOHANG) != 0)
		return true;
	prctl(PR_SET_NAME, program_invocation_short_name);
	fprintf(stderr,
		"memrec: the recording has ended early, and keeps what was written: waiting for "
		"the "
		"command (PID %s)\n",
		argv[2]);
	sigset_t relayed = relayed_signals();
	SCOPED(child_deinit) struct child child = CHILD_NONE;
	child.now.pid = (pid_t)pid;
	child.signals = signalfd(-1, &relayed, SFD_CLOEXEC | SFD_NONBLOCK);
	while (child.now.pid && child.signals >= 0) {
		poll(&(struct pollfd){ .fd = child.signals, .events = POLLIN }, 1, -1);
		child_take_signals(&child);
	}
	return true;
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
